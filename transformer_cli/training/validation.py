"""Scoring a model on the validation examples, while it trains."""

import math
from collections.abc import Sequence
from functools import partial

from transformer_cli.decoding.options import Search
from transformer_cli.decoding.torch_backend import TorchBackend
from transformer_cli.decoding.translator import Translator
from transformer_cli.evaluation.likelihood import mean_loss
from transformer_cli.evaluation.metrics import LOWER_IS_BETTER, Metrics
from transformer_cli.fast.optimize import Tricks
from transformer_cli.model.transformer import Transformer
from transformer_cli.results import Scores
from transformer_cli.system.stopping import interruptibly
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.trainer import Trainer

SHOWN_OUTPUTS = 3


def translator_of(data: TrainingData, models: Sequence[Transformer], tricks: Tricks) -> Translator:
    backend = TorchBackend(models, data.preprocessor, tricks)
    return Translator(backend, data.preprocessor, data.config, data.lengths, data.task)


class Validator:
    def __init__(self, trainer: Trainer) -> None:
        data = trainer.data
        self.trainer, self.examples = trainer, data.validation_of(trainer.member)
        self.translator = translator_of(data, [trainer.model], trainer.tricks)
        self.references = [example.references for example in self.examples]
        self.metrics = Metrics.suiting(self.references, data.task.is_tokenized)

    def validate(self) -> tuple[Scores, list[str]]:
        """The scores of the trainer's candidate weights, and their first few outputs.

        The loss is teacher-forced and unsmoothed. Every other score is from greedy decoding.
        """
        trainer, sources = self.trainer, [example.source for example in self.examples]
        trainer.model.eval()
        try:
            with trainer.parameters.using(trainer.candidate):
                loss = mean_loss(self.translator, self.examples)
                if not math.isfinite(loss):
                    return Scores(loss=loss, exact_match=0.0), []
                decoded = self.translator.search(sources, Search())
        finally:
            trainer.model.train()
        score = partial(self.metrics.scores, decoded, self.references, trainer.data.score_names)
        scores = Scores(loss=loss, **interruptibly(score, trainer.stop))
        return scores, [result.output for result in decoded[:SHOWN_OUTPUTS]]


def is_better(new: Scores, kept: Scores | None, best_by: str) -> bool:
    """At an equal score the lower loss wins, and if that is equal too, the earlier weights."""
    if kept is None or best_by == "last":
        return True
    sign = -1 if best_by in LOWER_IS_BETTER else 1
    return (sign * getattr(new, best_by), -new.loss) > (sign * getattr(kept, best_by), -kept.loss)
