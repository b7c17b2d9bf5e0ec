"""The files of one model: its weights, checkpoint, metrics and snapshots.

An ensemble keeps each member's in a folder of its own. A lone model's lie in the run folder itself.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from transformer_cli.errors import InputError, WorkError
from transformer_cli.results import MetricsRow
from transformer_cli.runs.files import CHECKPOINT, MEMBERS, METRICS, SNAPSHOTS, WEIGHTS
from transformer_cli.runs.folder import Run
from transformer_cli.system.files import describe, write_atomically


@dataclass(frozen=True)
class MemberFiles:
    run: Run
    index: int

    @property
    def place(self) -> Path:
        """Of its folder, inside the run's."""
        return Path(MEMBERS, str(self.index)) if self.run.config.train.ensemble_size > 1 else Path()

    @property
    def folder(self) -> Path:
        return self.run.store / self.place

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def checkpoint(self) -> Path:
        return self.folder / CHECKPOINT

    def append_metrics(self, row: MetricsRow) -> None:
        """Not atomic, and need not be: a resume rewrites the log from the checkpoint."""
        try:
            with (self.folder / METRICS).open("ab") as log:
                log.write(_line(row))
        except OSError as error:
            raise WorkError(f"Cannot write {self.folder / METRICS}: {describe(error)}.") from None

    def snapshot(self, step: int) -> Path:
        return self._snapshots / f"{step}.safetensors"

    def snapshot_steps(self) -> list[int]:
        """Of a finished run, only those up to its end: later ones belong to an extension."""
        result = self.run.record.result
        return [step for step in self._stored_steps() if not result or step <= result.steps]

    def existing_snapshot(self, step: int) -> Path:
        steps = self.snapshot_steps()
        if step in steps:
            return self.snapshot(step)
        if not steps:
            raise InputError(
                f"{self.run.path} has no snapshots. Train with --set train.snapshots=5."
            )
        listed = ", ".join(map(str, steps))
        raise InputError(f"{self.run.path} has snapshots of steps {listed}, not {step}.")

    def drop_snapshots_after(self, last: int) -> None:
        for step in self._stored_steps():
            if step > last:
                self.snapshot(step).unlink()

    @property
    def _snapshots(self) -> Path:
        return self.run.path / self.place / SNAPSHOTS

    def _stored_steps(self) -> list[int]:
        names = (path.stem for path in self._snapshots.glob("*.safetensors"))
        return sorted(int(name) for name in names if name.isdecimal())


def members_of(run: Run) -> list[MemberFiles]:
    return [MemberFiles(run, index) for index in range(run.config.train.ensemble_size)]


def write_metrics(folder: Path, rows: Iterable[MetricsRow]) -> None:
    write_atomically(folder / METRICS, map(_line, rows))


def read_metrics(run: Run) -> list[MetricsRow]:
    """An ensemble's are the means over its members. Until it has finished, the first one's do."""
    path = (run.store if run.record.result else MemberFiles(run, 0).folder) / METRICS
    try:
        # A last line without its end is still being written.
        return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
    except OSError, ValueError:
        raise InputError(f"{path} is damaged. This restores it:", run.resume_command) from None


def rows_by_step(logs: Sequence[Sequence[MetricsRow]]) -> dict[int, list[MetricsRow]]:
    """A model that has stopped keeps its last row, or a mean would be of the slow learners only."""
    by_step: dict[int, list[MetricsRow]] = defaultdict(list)
    for row in chain(*logs):
        by_step[row["step"]].append(row)
    last_rows = [log[-1] for log in logs if log]
    return {
        step: rows + [last for last in last_rows if last["step"] < step]
        for step, rows in sorted(by_step.items())
    }


def _line(row: MetricsRow) -> bytes:
    return json.dumps(row).encode() + b"\n"
