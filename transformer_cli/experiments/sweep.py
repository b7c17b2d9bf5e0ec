"""Trains a sweep's points, each in a `train` process of its own."""

import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from transformer_cli.errors import Interrupted
from transformer_cli.experiments.grid import Point
from transformer_cli.runs.claiming import BUSY, is_locked
from transformer_cli.signals import deferred_signals

POLL_SECONDS = 0.1


class Outcome(NamedTuple):
    point: Point
    failure: str | None


class _Job:
    def __init__(self, point: Point) -> None:
        self.point = point
        self.log = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "transformer_cli", *point.arguments],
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


def run_points(points: Sequence[Point], jobs: int) -> Iterator[Outcome]:
    waiting = deque(points)
    running: list[_Job] = []
    with deferred_signals() as signals:
        try:
            while (waiting or running) and not signals:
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
                        waiting.rotate(-1)
                    else:
                        running.append(_Job(waiting.popleft()))
                time.sleep(POLL_SECONDS)
        finally:
            for job in running:
                job.process.terminate()
            for job in running:
                job.outcome()
    if signals:
        raise Interrupted(signals[0], "The sweep is stopped and saved. The same command goes on.")
