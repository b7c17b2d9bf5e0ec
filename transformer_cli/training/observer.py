"""How training tells its caller what it is doing. It prints nothing itself."""

from collections.abc import Sequence

from transformer_cli.runs.folder import Run
from transformer_cli.runs.members import Member, MetricsRow
from transformer_cli.training.checkpoint import Progress


class Observer:
    """This one takes no notice."""

    def started(self, run: Run, step: int, steps: int, parameters: int) -> None: ...

    def member_started(self, member: Member, progress: Progress) -> None: ...

    def stepped(self, tokens: int, loss: float | None) -> None: ...

    def validated(self, row: MetricsRow, outputs: Sequence[str]) -> None: ...

    def lost_tricks(self, names: Sequence[str]) -> None: ...

    def note(self, message: str) -> None: ...
