"""A sweep: its runs are all checked first, and then each is trained by a `train` process."""

import hashlib
import json
import math
import re
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from transformer_cli import limits
from transformer_cli.config.recipe import Recipe
from transformer_cli.errors import InputError, Interrupted, excerpt
from transformer_cli.runs.claiming import BUSY, Busy, check_out_folder, is_locked
from transformer_cli.runs.files import is_run
from transformer_cli.runs.folder import Run
from transformer_cli.runs.lookup import set_options
from transformer_cli.runs.matching import WantedRun
from transformer_cli.runs.parents import ParentModel
from transformer_cli.system.machine import python_command
from transformer_cli.system.stopping import stop_on_signals
from transformer_cli.tasks.preparing import prepare, settings_for

COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[{]*[\]}])")
LONGEST_FOLDER_NAME = 120
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Point:
    folder: Path
    arguments: list[str]  # those of the `train` command that makes it
    finished: bool


def plan_sweep(
    recipe: Recipe,
    grid: Sequence[str],
    seeds: int,
    out: Path,
    options: Sequence[str],
    parent: ParentModel | None,
) -> list[Point]:
    """`options` are passed on to each `train`."""
    axes = _axes(grid, recipe.overrides)
    size = seeds * math.prod(map(len, axes))
    if size > limits.SWEEP_RUNS:
        raise InputError(f"That makes {size:,} runs, above the limit of {limits.SWEEP_RUNS:,}.")
    if is_run(out) or out.is_file():
        raise InputError(f"{out} is a run or a file. A sweep needs a folder of its own.")
    options = [*options, *(["--from", parent.path.as_posix()] if parent and parent.path else [])]
    parent_record = parent.record if parent else None
    earlier_runs = _runs_in(out)
    points: dict[Path, Point] = {}
    spellings: dict[str, str] = {}
    for choice in product(*axes):
        variant = recipe.with_overrides(choice)
        settings = settings_for(variant)
        meaning = json.dumps(settings, sort_keys=True)
        if meaning in spellings:
            raise InputError(f"--grid: {' '.join(choice)} is the same as {spellings[meaning]}.")
        spellings[meaning] = " ".join(choice)
        prepare(variant, parent.inheritance if parent else None)  # only to check its data
        if settings["train.threads"] == "auto":  # rounding follows the threads, so fix them
            variant = variant.with_overrides(["train.threads=1"])
        for seed in range(settings["seed"], settings["seed"] + seeds):
            seeded = variant.with_overrides([f"seed={seed}"])
            folder = out / _folder_name([*choice, f"seed={seed}"])
            if not is_run(folder):  # another grid may have trained it, under another name
                folder = _folder_of(WantedRun.of(seeded, parent_record), earlier_runs) or folder
            wanted = WantedRun.of(seeded, parent_record, checks_files=False)
            if run := check_out_folder(folder, wanted):
                run.task.check_unchanged()
            arguments = ["train", recipe.name, *set_options(seeded.overrides), "--out", str(folder)]
            points[folder] = Point(folder, [*arguments, *options], bool(run and run.record.result))
    return list(points.values())


def _runs_in(folder: Path) -> list[Run]:
    runs = []
    for path in sorted(folder.glob("*/")):
        with suppress(InputError):  # a damaged run matters only if a point needs its folder
            runs.append(Run.open(path))
    return runs


def _folder_of(wanted: WantedRun, runs: Sequence[Run]) -> Path | None:
    same_seed = (run for run in runs if run.config.seed == wanted.settings["seed"])
    return next((run.path for run in same_seed if not wanted.mismatch(run)), None)


def _axes(grid: Sequence[str], overrides: Sequence[str]) -> list[list[str]]:
    """For each key, its `key=value` settings. Sorted, so the options' order names no folder."""
    axes: dict[str, list[str]] = {}
    fixed = {override.partition("=")[0].strip() for override in overrides}
    for option in grid:
        key, _, text = (part.strip() for part in option.partition("="))
        values = [value.strip() for value in COMMA_OUTSIDE_BRACKETS.split(text)]
        if not key or not all(values):
            raise InputError(f"--grid {excerpt(option)}: expected key=a,b as in model.heads=2,4.")
        if key == "seed":
            raise InputError("--grid cannot vary the seed. Use --seeds N.")
        if key in axes or key in fixed:
            raise InputError(f"{excerpt(key)} is given twice in --grid and --set.")
        axes[key] = [f"{key}={value}" for value in values]
    return [axes[key] for key in sorted(axes)]


def _folder_name(settings: Sequence[str]) -> str:
    """One that any file system takes. If that meant changing it, a hash keeps it distinct."""
    name = ",".join(settings)
    safe = re.sub(r"[^a-z0-9_=,.+-]", "_", name.lower())[-LONGEST_FOLDER_NAME:]
    if safe == name:
        return name
    return f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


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

    def wait(self) -> str | None:
        """Why it failed, if it did."""
        with self.log:
            status = self.process.wait()
            self.log.seek(0)
            _, _, error = self.log.read().partition("Error: ")
        if status == 0:
            return None
        return error.strip() or f"exit status {status}"


def run_points(
    points: Sequence[Point], recipe: Recipe, jobs: int, tell: Callable[[str], None]
) -> Iterator[tuple[Point, str | None]]:
    """Gives each point as it ends, and why it failed, if it did."""
    waiting = deque(points)
    running: list[_Job] = []
    awaited: list[Point] = []  # those of which the user has been told that they are busy
    with tempfile.TemporaryDirectory() as folder, stop_on_signals() as stop:
        # Each job gets the config as it is now, whatever becomes of its files meanwhile.
        frozen = Path(folder, "recipe.json")
        frozen.write_text(replace(recipe, overrides=[]).to_json(), "utf-8")
        try:
            while (waiting or running) and not stop.signal:
                for job in [job for job in running if job.process.poll() is not None]:
                    running.remove(job)
                    failure = job.wait()
                    # A run that outlived a killed sweep may hold the folder: wait for it.
                    if failure and BUSY in failure:
                        waiting.append(job.point)
                    else:
                        yield job.point, failure
                if waiting and len(running) < jobs:
                    point = waiting.popleft()
                    if is_locked(point.folder):
                        waiting.append(point)
                        if point not in awaited:
                            awaited.append(point)
                            tell(f"Waiting: {Busy(point.folder).message}")
                    else:
                        running.append(_Job(point, frozen))
                time.sleep(POLL_SECONDS)
        finally:
            for job in running:
                job.process.terminate()
            for job in running:
                job.wait()
    if stop.signal:
        raise Interrupted(stop.signal, "The sweep is stopped. The same command goes on with it.")
