"""Trains a sweep's points, each in a `train` process of its own."""

import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from transformer_cli.config.recipe import Recipe
from transformer_cli.errors import Interrupted
from transformer_cli.experiments.grid import Point
from transformer_cli.runs.claiming import BUSY, Busy, is_locked
from transformer_cli.system.machine import python_command
from transformer_cli.system.stopping import stop_on_signals

POLL_SECONDS = 0.1


class Outcome(NamedTuple):
    point: Point
    failure: str | None


class _Job:
    def __init__(self, point: Point, frozen: Path) -> None:
        self.point = point
        self.log = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*python_command("transformer_cli"), *point.arguments, "--frozen", frozen],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self.log,
        )

    def outcome(self) -> Outcome:
        with self.log:
            status = self.process.wait()
            self.log.seek(0)
            _, _, error = self.log.read().partition("Error: ")
        return Outcome(self.point, (error.strip() or f"exit status {status}") if status else None)


def run_points(
    points: Sequence[Point], recipe: Recipe, jobs: int, tell: Callable[[str], None]
) -> Iterator[Outcome]:
    """Each gets the config as it is now, whatever becomes of its files meanwhile."""
    with tempfile.TemporaryDirectory() as folder:
        frozen = Path(folder, "recipe.json")
        frozen.write_text(replace(recipe, overrides=[]).to_json(), "utf-8")
        yield from _run(points, frozen, jobs, tell)


def _run(
    points: Sequence[Point], frozen: Path, jobs: int, tell: Callable[[str], None]
) -> Iterator[Outcome]:
    waiting = deque(points)
    running: list[_Job] = []
    awaited: list[Point] = []
    with stop_on_signals() as stop:
        try:
            while (waiting or running) and not stop.signal:
                for job in [job for job in running if job.process.poll() is not None]:
                    running.remove(job)
                    outcome = job.outcome()
                    # A run that outlived a killed sweep may hold the folder: wait for it.
                    if outcome.failure and BUSY in outcome.failure:
                        waiting.append(job.point)
                    else:
                        yield outcome
                if waiting and len(running) < jobs:
                    if is_locked(waiting[0].folder):
                        if waiting[0] not in awaited:
                            awaited.append(waiting[0])
                            tell(f"Waiting: {Busy(waiting[0].folder).message}")
                        waiting.rotate(-1)
                    else:
                        running.append(_Job(waiting.popleft(), frozen))
                time.sleep(POLL_SECONDS)
        finally:
            for job in running:
                job.process.terminate()
            for job in running:
                job.outcome()
    if stop.signal:
        raise Interrupted(stop.signal, "The sweep is stopped. The same command goes on with it.")
