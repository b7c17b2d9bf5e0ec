"""The checkpoint: one file with everything that a resume needs."""

from pydantic import Field, ValidationError

from transformer_cli.errors import InputError
from transformer_cli.runs.members import Member, MetricsRow
from transformer_cli.runs.record import Scores, Stored
from transformer_cli.runs.tensors import Tensors, copy_tensors, load_tensors, save_tensors


class Progress(Stored):
    step: int = 0
    seconds: float = 0.0
    loss_sum: float = 0.0  # since the last validation
    loss_tokens: int = 0  # likewise
    kept_step: int = 0
    kept_scores: Scores | None = None
    stale_validations: int = 0  # in a row, with no new best
    extensions: int = 0  # how many it knows of, since each gets its full patience
    metrics: list[MetricsRow] = Field(default_factory=list)
    outputs: dict[str, list[str]] = Field(default_factory=dict)  # a few of each validation's
    is_pretrained: bool = False  # whether the weights of step 0 are worth validating

    @property
    def is_validated(self) -> bool:
        return bool(self.metrics) and self.metrics[-1]["step"] == self.step


def save_checkpoint(member: Member, state: Tensors, progress: Progress) -> None:
    save_tensors(member.checkpoint, state, member.note | {"progress": progress.model_dump()})


def load_checkpoint(member: Member, state: Tensors | None = None) -> Progress:
    """Fills `state`, if given. A model that stopped before its first checkpoint starts again."""
    path, record = member.checkpoint, member.run.record
    if not path.exists():
        if record.result or member.weights.exists():
            raise InputError(
                f"{path} is missing, so the run cannot be trained further. Its finished weights "
                "still decode."
            )
        if record.parent:
            raise InputError(f"{path} is missing, and the parent's weights with it. Start anew.")
        return Progress()
    tensors, note = load_tensors(path)
    member.check_owns(path, note)
    if state is not None:
        copy_tensors(tensors, state, path)
    try:
        return Progress.model_validate(note.get("progress"))
    except ValidationError:
        raise InputError(f"{path} is not a checkpoint.") from None
