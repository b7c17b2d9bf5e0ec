"""The checkpoint: one file with everything that a resume needs."""

from pydantic import Field, ValidationError
from torch import Tensor

from transformer_cli.decoding.weights import copy_tensors, load_tensors, save_tensors
from transformer_cli.errors import InputError
from transformer_cli.runs.folder import CHECKPOINT, MetricsRow, Run
from transformer_cli.runs.record import Scores, Stored
from transformer_cli.training.learner import Learner


class Progress(Stored):
    step: int = 0
    seconds: float = 0.0
    loss_sum: float = 0.0  # since the last validation
    loss_tokens: int = 0  # likewise
    kept_step: int = 0
    kept_scores: Scores | None = None
    stale_validations: int = 0
    metrics: list[MetricsRow] = Field(default_factory=list)


def save_checkpoint(run: Run, learner: Learner, progress: Progress) -> None:
    note = {"run": run.fingerprint, "progress": progress.model_dump()}
    save_tensors(run.path / CHECKPOINT, _named_state(learner), note)


def load_checkpoint(run: Run, learner: Learner) -> Progress:
    """A run that was stopped before its first checkpoint starts again from step 0."""
    path = run.path / CHECKPOINT
    if not path.exists() and not run.record.result:
        return Progress()
    tensors, note = load_tensors(path)
    run.check_owns(path, note)
    copy_tensors(tensors, _named_state(learner), path)
    try:
        return Progress.model_validate(note.get("progress"))
    except ValidationError:
        raise InputError(f"{path} is not a checkpoint.") from None


def _named_state(learner: Learner) -> dict[str, Tensor]:
    """Stored by parameter name, so the file does not depend on the layout in memory."""
    return {
        f"{group}/{name}": tensor
        for group, flat in learner.state.items()
        for name, tensor in learner.parameters.by_name(flat).items()
    }
