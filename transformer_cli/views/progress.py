"""Training as it goes."""

import sys
import time
from collections.abc import Sequence
from typing import Never

from tqdm import tqdm

from transformer_cli.data.examples import Example
from transformer_cli.runs.folder import MetricsRow, Run
from transformer_cli.training.checkpoint import Progress
from transformer_cli.training.observer import Observer
from transformer_cli.views.console import counted, note, note_lost_tricks, percent
from transformer_cli.views.scores import SCORE_NAMES, score_text
from transformer_cli.views.tensorboard import EventWriter, has_events


class ProgressView(Observer):
    """A bar on a terminal, everywhere a line for each validation, and event files if wanted."""

    def __init__(self, examples: Sequence[Example], tensorboard: bool = False) -> None:
        self._examples, self._tensorboard = examples, tensorboard
        self._bar: tqdm[Never] | None = None
        self._events: EventWriter | None = None
        self._tokens, self._steps, self._since, self._best_by = 0, 0, 0.0, ""

    def started(self, run: Run, progress: Progress, steps: int, parameters: int) -> None:
        setup, step = run.record.stretches[-1].environment, progress.step
        ranks = f" × {setup.ranks} ranks" if setup.ranks > 1 else ""
        note(
            f"{f'Resuming {run.path} after step {step:,}' if step else f'Training {run.path}'}: "
            f"{parameters:,} parameters, {counted(steps, 'step')}, "
            f"{setup.device}{ranks}, {setup.precision}."
        )
        if self._tensorboard or has_events(run):
            self._events = EventWriter(run, self._examples)
            for row in progress.metrics:
                self._events.add(row, progress.outputs.get(str(row["step"]), []))
        self._bar = tqdm(
            total=steps, initial=step, unit="step", leave=False, dynamic_ncols=True, disable=None
        )
        self._steps, self._since = steps, time.perf_counter()
        self._best_by = run.config.train.best_by

    def stepped(self, tokens: int, loss: float | None) -> None:
        self._tokens += tokens
        if self._bar is not None:
            if loss is not None:
                speed = self._tokens / (time.perf_counter() - self._since)
                self._bar.set_postfix_str(f"loss {loss:.3f}, {speed:,.0f} tok/s", refresh=False)
            self._bar.update()

    def validated(self, row: MetricsRow, outputs: Sequence[str]) -> None:
        name = self._best_by if self._best_by in ("bleu", "wer", "cer") else "chrf"
        score = f"{SCORE_NAMES[name]} {score_text(name, row[name])}, " if name in row else ""
        trained = f"loss {row['train_loss']:.3f}; " if "train_loss" in row else ""
        with tqdm.external_write_mode(file=sys.stderr):
            note(
                f"step {row['step']:>{len(f'{self._steps:,}')},}: {trained}"
                f"validation loss {row['loss']:.3f}, {score}exact {percent(row['exact_match'])}"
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
