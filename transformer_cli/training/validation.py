"""Scoring the model on the validation examples."""

import math

import torch

from transformer_cli.config.schema import TextConfig
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.scores import bleu_tokenizer, exact_match, text_scores
from transformer_cli.decoding.translator import Translator, batches_by_length
from transformer_cli.runs.record import Scores
from transformer_cli.tasks.batches import make_batch
from transformer_cli.tasks.examples import encode_example
from transformer_cli.training.learner import Learner
from transformer_cli.training.loss import summed_loss

LOSS_BATCH = 128


def validate(learner: Learner) -> Scores:
    """The loss is teacher-forced and unsmoothed. Every other score is from greedy decoding."""
    config, data = learner.config, learner.data
    with learner.evaluating():
        loss = _mean_loss(learner)
        if not math.isfinite(loss):
            return Scores(loss=loss, exact_match=0.0)
        translator = Translator(learner.model, data.vocabulary, config, data.lengths)
        outputs = translator.search([example.source for example in data.validation], Search())
    references = [example.target for example in data.validation]
    scores = Scores(loss=loss, exact_match=exact_match(outputs, references))
    if isinstance(config.task, TextConfig) or config.train.best_by == "chrf":
        scores.bleu, scores.chrf, *_ = text_scores(
            outputs, references, bleu_tokenizer(config, references)
        )
    return scores


def merit(scores: Scores, best_by: str) -> tuple[float, float]:
    """Higher is better. The loss breaks ties, such as two perfect scores."""
    return -scores.loss if best_by == "loss" else getattr(scores, best_by), -scores.loss


@torch.inference_mode()
def _mean_loss(learner: Learner) -> float:
    pairs = [encode_example(learner.data.vocabulary, e) for e in learner.data.validation]
    widths = dict(enumerate(pair.width for pair in pairs))
    total = 0.0
    for indices in batches_by_length(widths, Search(batch_size=LOSS_BATCH)):
        batch = make_batch([pairs[index] for index in indices], learner.processes.device)
        total += summed_loss(learner.model, batch).item()
    return total / sum(len(pair.target) + 1 for pair in pairs)
