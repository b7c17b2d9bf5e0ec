"""How training tells its caller what it is doing. It prints nothing itself."""

from collections.abc import Sequence

from transformer_cli.runs.folder import MetricsRow, Run
from transformer_cli.training.checkpoint import Progress


class Observer:
    """This one takes no notice."""

    def started(self, run: Run, progress: Progress, steps: int, parameters: int) -> None: ...

    def stepped(self, tokens: int, loss: float | None) -> None: ...

    def validated(self, row: MetricsRow, outputs: Sequence[str]) -> None: ...

    def lost_tricks(self, names: Sequence[str]) -> None: ...

    def note(self, message: str) -> None: ...
