"""Training as it goes."""

import sys
import time
from collections.abc import Sequence
from typing import Never

from tqdm import tqdm

from transformer_cli.runs.folder import Run
from transformer_cli.runs.members import Member, MetricsRow
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.checkpoint import Progress
from transformer_cli.training.observer import Observer
from transformer_cli.views.console import counted, note, note_lost_tricks, percent
from transformer_cli.views.scores import SCORE_NAMES, score_text
from transformer_cli.views.tensorboard import EventWriter, has_events


class ProgressView(Observer):
    """A bar on a terminal, everywhere a line for each validation, and event files if wanted.

    Of an ensemble, it hears only of the members that this process trains.
    """

    def __init__(self, data: TrainingData, tensorboard: bool = False) -> None:
        self._data, self._tensorboard = data, tensorboard
        self._bar: tqdm[Never] | None = None
        self._events: EventWriter | None = None
        self._tokens, self._since, self._member = 0, 0.0, ""

    def started(self, run: Run, step: int, steps: int, parameters: int) -> None:
        setup, size = run.record.periods[-1].environment, run.config.train.ensemble_size
        what = f"Resuming {run.path} after step {step:,}" if step else f"Training {run.path}"
        members = f"{size} members of " if size > 1 else ""
        ranks = f" × {setup.ranks} ranks" if setup.ranks > 1 else ""
        note(
            f"{what}: {members}{parameters:,} parameters, {counted(steps, 'step')}, "
            f"{setup.device}{ranks}, {setup.precision}."
        )

    def member_started(self, member: Member, progress: Progress) -> None:
        self.close()
        run = member.run
        self._member = f"member {member.index}" if run.config.train.ensemble_size > 1 else ""
        if not member.index and (self._tensorboard or has_events(run)):
            self._events = EventWriter(run, self._data.validation_of(0))
            for row in progress.metrics:
                self._events.add(row, progress.outputs.get(str(row["step"]), []))
        self._bar = tqdm(
            desc=self._member,
            total=self._data.steps,
            initial=progress.step,
            unit="step",
            leave=False,
            dynamic_ncols=True,
            disable=None,
        )
        self._tokens, self._since = 0, time.perf_counter()

    def stepped(self, tokens: int, loss: float | None) -> None:
        self._tokens += tokens
        if self._bar is not None:
            if loss is not None:
                speed = self._tokens / (time.perf_counter() - self._since)
                self._bar.set_postfix_str(f"loss {loss:.3f}, {speed:,.0f} tok/s", refresh=False)
            self._bar.update()

    def validated(self, row: MetricsRow, outputs: Sequence[str]) -> None:
        best_by, steps = self._data.config.train.best_by, self._data.steps
        name = best_by if best_by in ("bleu", "wer", "cer") else "chrf"
        member = f"{self._member}, " if self._member else ""
        step = f"{row['step']:,}".rjust(len(f"{steps:,}"))
        trained = f"loss {row['train_loss']:.3f}; " if "train_loss" in row else ""
        score = f"{SCORE_NAMES[name]} {score_text(name, row[name])}, " if name in row else ""
        with tqdm.external_write_mode(file=sys.stderr):
            note(
                f"{member}step {step}: {trained}validation loss {row['loss']:.3f}, "
                f"{score}exact {percent(row['exact_match'])}"
            )
        if self._events:
            self._events.add(row, outputs)

    def lost_tricks(self, names: Sequence[str]) -> None:
        note_lost_tricks(names)

    def note(self, message: str) -> None:
        note(message)

    def close(self) -> None:
        for output in (self._bar, self._events):
            if output is not None:
                output.close()
        self._bar = self._events = None
