"""Scoring a model on the validation examples, while it trains."""

import math
from collections.abc import Sequence
from functools import partial

import torch

from transformer_cli.data.batches import make_batch
from transformer_cli.data.examples import Example
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.torch_backend import TorchBackend, batches_by_length
from transformer_cli.decoding.translator import Translator
from transformer_cli.evaluation.metrics import LOWER_IS_BETTER, Metrics
from transformer_cli.runs.record import Scores
from transformer_cli.system.stopping import interruptibly
from transformer_cli.training.stepping import Learner

SHOWN_OUTPUTS = 3


class Validator:
    def __init__(self, learner: Learner, examples: Sequence[Example]) -> None:
        data = learner.data
        self.learner, self.examples = learner, examples
        backend = TorchBackend([learner.model], data.preprocessor, learner.tricks)
        self.translator = Translator(backend, data.preprocessor, data.config, data.lengths)
        self.references = [example.references for example in examples]
        self.metrics = Metrics.suiting(self.references, self.translator.task.is_tokenized)
        self.names = {*self.translator.task.validation_scores, data.config.train.best_by}

    def validate(self) -> tuple[Scores, list[str]]:
        """The scores, and the first few outputs.

        The loss is teacher-forced and unsmoothed. Every other score is from greedy decoding.
        """
        self.learner.model.eval()
        try:
            loss = self._mean_loss()
            if not math.isfinite(loss):
                return Scores(loss=loss, exact_match=0.0), []
            decoded = self.translator.search([own.source for own in self.examples], Search())
        finally:
            self.learner.model.train()
        score = partial(self.metrics.scores, decoded, self.references, self.names)
        scores = Scores(loss=loss, **interruptibly(score, self.learner.stop))
        return scores, [result.output for result in decoded[:SHOWN_OUTPUTS]]

    @torch.inference_mode()
    def _mean_loss(self) -> float:
        learner, pairs = self.learner, self.learner.data.encoded(self.examples)
        total = 0.0
        for indices in batches_by_length([pair.width for pair in pairs], Search.batch_size):
            batch = make_batch([pairs[index] for index in indices], learner.ranks.device)
            total += learner.loss(learner.model, batch).item()
        return total / sum(len(pair.target) + 1 for pair in pairs)


def is_better(new: Scores, kept: Scores | None, best_by: str) -> bool:
    """At an equal score the lower loss wins, and if that is equal too, the earlier weights."""
    if kept is None or best_by == "last":
        return True
    sign = -1 if best_by in LOWER_IS_BETTER else 1
    return (sign * getattr(new, best_by), -new.loss) > (sign * getattr(kept, best_by), -kept.loss)
