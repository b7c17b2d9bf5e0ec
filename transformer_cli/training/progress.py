"""How far a model has got, and how training tells of that. It needs no torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from transformer_cli.results import Environment, MetricsRow, Scores, Stored
from transformer_cli.tasks.task import TrainingData

if TYPE_CHECKING:
    from torch import Tensor


class Progress(Stored):
    step: int = 0
    seconds: float = 0.0
    loss_sum: float = 0.0  # since the last validation
    loss_tokens: int = 0  # likewise
    kept_step: int = 0
    kept_scores: Scores | None = None
    stale_validations: int = 0  # in a row, with no new best
    is_learned: bool = False  # whether the training loss has come below `train.stop_below`
    extensions: int = 0  # how many it knows of, since each gets its full patience
    metrics: list[MetricsRow] = Field(default_factory=list)
    is_pretrained: bool = False  # whether the weights of step 0 are worth validating

    @property
    def is_validated(self) -> bool:
        return bool(self.metrics) and self.metrics[-1]["step"] == self.step


@dataclass
class Checkpoint:
    """All that one model needs to go on. Batches and dropout follow from the step alone."""

    progress: Progress
    tensors: dict[str, Tensor]  # weights/NAME, momentum/NAME, and so on

    @property
    def latest_weights(self) -> dict[str, Tensor]:
        """Those that a validation would score."""
        return self._group("average") or self._group("weights")

    @property
    def kept_weights(self) -> dict[str, Tensor]:
        return (self.progress.kept_scores and self._group("best")) or self.latest_weights

    def copy(self) -> Checkpoint:
        """A trainer's checkpoint is a view of its live state. This one stays as it is."""
        tensors = {name: tensor.to("cpu", copy=True) for name, tensor in self.tensors.items()}
        return Checkpoint(self.progress.model_copy(deep=True), tensors)

    def __reduce__(self) -> tuple[Any, ...]:
        # To another process, each view would take along the whole tensor that it is part of.
        copy = self.copy()
        return Checkpoint, (copy.progress, copy.tensors)

    def _group(self, group: str) -> dict[str, Tensor]:
        prefix = f"{group}/"
        return {
            name.removeprefix(prefix): tensor
            for name, tensor in self.tensors.items()
            if name.startswith(prefix)
        }


@dataclass(frozen=True)
class Job:
    """One member to train. This process, a worker and each rank of torchrun get the same."""

    data: TrainingData
    member: int
    precision: str
    start: Checkpoint | None = None  # None for fresh weights
    until: int | None = None  # a step at which to pause


class Observer:
    """Training prints and writes nothing itself. It tells a subclass of this what happens."""

    def storing_in(self, folder: Path) -> None: ...
    def trying(self, rival: TrainingData) -> None:
        """What follows is of another candidate."""

    def replaced_by(self, rival: TrainingData, first_member: Progress) -> None:
        """The folder now holds that candidate."""

    def started(self, environment: Environment, parameters: int, steps: Sequence[int]) -> None:
        """`steps` has how many each member has made so far."""

    def member_started(self, member: int, progress: Progress) -> None: ...
    def stepped(self, tokens: int, loss: float | None) -> None: ...
    def validated(self, member: int, row: MetricsRow, outputs: Sequence[str]) -> None: ...
    def snapshot(self, member: int, checkpoint: Checkpoint) -> None: ...
    def checkpoint(self, member: int, checkpoint: Checkpoint) -> None: ...
    def note(self, message: str) -> None: ...


class Relay(Observer):
    """Turns each method of `Observer` into `send`, as in `send("stepped", tokens, loss)`."""

    def __init__(self, send: Callable[..., None]) -> None:
        for event in vars(Observer):
            if not event.startswith("_"):
                setattr(self, event, partial(send, event))


def all_of(*observers: Observer) -> Observer:
    def tell_each(event: str, *arguments: object) -> None:
        for observer in observers:
            getattr(observer, event)(*arguments)

    return Relay(tell_each)
