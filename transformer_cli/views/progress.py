"""Training as it goes."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Never

from tqdm import tqdm

from transformer_cli.results import Environment, MetricsRow
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.progress import Observer, Progress
from transformer_cli.training.schedule import is_learned
from transformer_cli.views.console import counted, note, percent
from transformer_cli.views.scores import SCORE_NAMES, score_text
from transformer_cli.views.tensorboard import EventWriter, drop_events, has_events


class ProgressView(Observer):
    """A bar on a terminal, everywhere a line for each validation, and event files if wanted."""

    def __init__(self, data: TrainingData, tensorboard: bool = False) -> None:
        self._data, self._tensorboard = data, tensorboard
        self._members = data.config.train.ensemble_size
        self._is_rival = False
        self._folder: Path | None = None
        self._bar: tqdm[Never] | None = None
        self._events: EventWriter | None = None
        self._tokens, self._since = 0, 0.0

    def storing_in(self, folder: Path) -> None:
        self._folder = folder

    def trying(self, rival: TrainingData) -> None:
        """A rival gets only a bar. The summary tells how it did."""
        self.close()
        self._data, self._members, self._is_rival = rival, rival.config.train.ensemble_size, True

    def replaced_by(self, rival: TrainingData, first_member: Progress) -> None:
        self.close()
        if self._folder and has_events(self._folder):
            drop_events(self._folder)
            EventWriter(self._folder, rival.validation_of(0), first_member.metrics).close()

    def started(self, environment: Environment, parameters: int, steps: Sequence[int]) -> None:
        what = f"Training {self._folder or 'in memory'}"
        if self._is_rival:
            what = f"Trying {self._data.candidate} too"
        if any(steps):
            what = f"Resuming {self._folder} after step {max(steps):,}"
        members = f"{self._members} members of " if self._members > 1 else ""
        ranks = f" × {environment.ranks} ranks" if environment.ranks > 1 else ""
        note(
            f"{what}: {members}{parameters:,} parameters, {counted(self._data.steps, 'step')}, "
            f"{environment.device}{ranks}, {environment.precision}."
        )
        self._bar = tqdm(
            total=self._data.steps * self._members,
            initial=sum(steps),
            unit="step",
            leave=False,
            dynamic_ncols=True,
            disable=None,
        )
        self._tokens, self._since = 0, time.perf_counter()

    def member_started(self, member: int, progress: Progress) -> None:
        is_shown = member == 0 and not self._is_rival
        if is_shown and self._folder and (self._tensorboard or has_events(self._folder)):
            self._events = EventWriter(self._folder, self._data.validation_of(0), progress.metrics)

    def stepped(self, tokens: int, loss: float | None) -> None:
        self._tokens += tokens
        if self._bar is not None:
            if loss is not None:
                speed = self._tokens / (time.perf_counter() - self._since)
                self._bar.set_postfix_str(f"loss {loss:.3f}, {speed:,.0f} tok/s", refresh=False)
            self._bar.update()

    def validated(self, member: int, row: MetricsRow, outputs: Sequence[str]) -> None:
        train, steps = self._data.config.train, self._data.steps
        best_by = train.best_by
        may_be_kept = best_by != "last" or row["step"] == steps or is_learned(row, train)
        if self._is_rival or (member and not may_be_kept):  # the first member shows the way
            return
        name = best_by if best_by in ("bleu", "wer", "cer") else "chrf"
        who = f"member {member}, " if self._members > 1 else ""
        step = f"{row['step']:,}".rjust(len(f"{steps:,}"))
        trained = f"loss {row['train_loss']:.3f}; " if "train_loss" in row else ""
        score = f"{SCORE_NAMES[name]} {score_text(name, row[name])}, " if name in row else ""
        self.note(
            f"{who}step {step}: {trained}validation loss {row['loss']:.3f}, "
            f"{score}exact {percent(row['exact_match'])}"
        )
        if self._events and member == 0:
            self._events.add(row, outputs)

    def note(self, message: str) -> None:
        with tqdm.external_write_mode(file=sys.stderr):
            note(message)

    def close(self) -> None:
        for output in (self._bar, self._events):
            if output is not None:
                output.close()
        self._bar = self._events = None
