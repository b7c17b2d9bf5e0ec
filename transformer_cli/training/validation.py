"""Scoring the model on the validation examples."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import torch
from torch import Tensor

from transformer_cli.data.batches import make_batch
from transformer_cli.data.task import TrainingData
from transformer_cli.decoding.frontend import Decoded
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.searcher import batches_by_length
from transformer_cli.decoding.translator import Translator
from transformer_cli.evaluation.metrics import LOWER_IS_BETTER, Metrics
from transformer_cli.model.transformer import Transformer
from transformer_cli.runs.record import Scores
from transformer_cli.stopping import Stop, interruptibly

SHOWN_OUTPUTS = 3
PENALTY_BEAM, PENALTY_STEP, HIGHEST_PENALTY = 5, 0.25, 3.0
FEWEST_FOR_PENALTY, MOST_FOR_PENALTY = 200, 2000  # examples
LEAST_BLEU_FOR_PENALTY = 5
PENALTY_BATCH = 40  # a larger one would set the peak memory of the whole training


class Validator:
    def __init__(
        self, model: Transformer, data: TrainingData, loss: Callable[..., Tensor], stop: Stop
    ) -> None:
        self.model, self.data, self.loss, self.stop = model, data, loss, stop
        self.translator = Translator(model, data.codec, data.config, data.lengths)
        task, self.references = self.translator.task, [e.references for e in data.validation]
        self.metrics = Metrics.suiting(self.references, task.is_tokenized)
        self.names = {*task.validation_scores, data.config.train.best_by} - {"last", "loss"}
        self.first_outputs: list[str] = []  # of the last validation

    def scores(self) -> Scores:
        """The loss is teacher-forced and unsmoothed. Every other score is from greedy decoding."""
        with self._evaluating():
            loss = self._mean_loss()
        if not math.isfinite(loss):
            return Scores(loss=loss, exact_match=0.0)
        outputs = self._outputs(Search())
        self.first_outputs = [output.output for output in outputs[:SHOWN_OUTPUTS]]
        return Scores(loss=loss, **self._scored(outputs, self.names))

    def can_choose_penalty(self, scores: Scores) -> bool:
        """`scores` are the model's. One that is mostly exact knows how long to make its outputs."""
        return (
            "bleu" in self.metrics.telling
            and len(self.references) >= FEWEST_FOR_PENALTY
            and (scores.bleu or 0) >= LEAST_BLEU_FOR_PENALTY
            and scores.exact_match <= 0.5
        )

    def length_penalty(self, start: float) -> float:
        """Steps up from `start`, or else down, while beam search gains BLEU."""
        best = start

        @cache
        def bleu(penalty: float) -> float:
            search = Search(PENALTY_BEAM, length_penalty=penalty, batch_size=PENALTY_BATCH)
            outputs = self._outputs(search, MOST_FOR_PENALTY)
            return self._scored(outputs, {"bleu"})["bleu"]

        for step in (PENALTY_STEP, -PENALTY_STEP):
            while 0 <= best + step <= HIGHEST_PENALTY and bleu(best + step) > bleu(best):
                best += step
        return best

    def _outputs(self, search: Search, most: int | None = None) -> list[Decoded]:
        with self._evaluating():
            return self.translator.search([e.source for e in self.data.validation[:most]], search)

    def _scored(self, outputs: list[Decoded], names: set[str]) -> dict[str, float]:
        score = partial(self.metrics.scores, outputs, self.references[: len(outputs)], names)
        return interruptibly(score, self.stop)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        self.model.eval()
        try:
            yield
        finally:
            self.model.train()

    @torch.inference_mode()
    def _mean_loss(self) -> float:
        pairs, total = self.data.validation_pairs(), 0.0
        for indices in batches_by_length([pair.width for pair in pairs], Search()):
            batch = make_batch([pairs[index] for index in indices], self.translator.device)
            total += self.loss(self.model, batch).item()
        return total / sum(len(pair.target) + 1 for pair in pairs)


def merit(scores: Scores, best_by: str) -> tuple[float, float]:
    """Higher is better. At an equal score, a lower loss still counts as progress."""
    return getattr(scores, best_by) * (-1 if best_by in LOWER_IS_BETTER else 1), -scores.loss
