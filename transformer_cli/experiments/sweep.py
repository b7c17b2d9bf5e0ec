"""A sweep: its runs are all checked first, and then each is trained by a `train` process."""

import hashlib
import math
import re
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from transformer_cli import limits
from transformer_cli.config.recipe import Recipe
from transformer_cli.errors import InputError, Interrupted, WorkError, command_line
from transformer_cli.experiments.grid import Axis, Variant, grid_variants, key_of
from transformer_cli.runs.claiming import BUSY, Busy, check_out_folder, is_locked
from transformer_cli.runs.files import RUNS, is_run
from transformer_cli.runs.folder import Run
from transformer_cli.runs.lookup import set_options
from transformer_cli.runs.matching import WantedRun
from transformer_cli.runs.parents import ParentModel
from transformer_cli.system.machine import python_command
from transformer_cli.system.stopping import Stop
from transformer_cli.tasks.preparing import settings_for

LONGEST_FOLDER_NAME = 120
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Point:
    folder: Path
    config: Recipe  # as it was read when the sweep began
    arguments: list[str]  # those of the `train` command that makes it
    finished: bool


def default_folder(configs: Sequence[str]) -> Path:
    stems = "-".join(Path(config).stem for config in configs)
    return RUNS / f"{stems[:LONGEST_FOLDER_NAME]}-sweep"


class Sweep:
    """All is checked and planned when this is made, before any training."""

    def __init__(
        self,
        configs: Sequence[Recipe],
        axes: Sequence[Axis],
        seeds: int,
        out: Path,
        options: Sequence[str],  # passed on to each `train`
        parent: str | None,  # as --from names it, which wins over any config's
        tell: Callable[[str], None],
    ) -> None:
        size = len(configs) * seeds * math.prod(map(len, axes))
        if size > limits.SWEEP_RUNS:
            raise InputError(f"That makes {size:,} runs, above the limit of {limits.SWEEP_RUNS:,}.")
        if is_run(out) or out.is_file():
            raise InputError(f"{out} is a run or a file. A sweep needs a folder of its own.")
        if parent and any(key_of(axis[0]) == "from" for axis in axes):
            raise InputError("The grid varies `from`, so give no other parent.")
        self.out, self.options, self.parent, self.tell = out, options, parent, tell
        self.config_names = [config.name for config in configs]
        self.parents: dict[str | None, ParentModel | None] = {}
        self.earlier_runs = _runs_in(out)
        self.failed: list[Point] = []

        variants = grid_variants(configs, axes, self._parent_of)
        for key in (key_of(axis[0]) for axis in axes):
            if idle := sum(key not in map(key_of, variant.choice) for variant in variants):
                tell(f"{key} is left out where it has no effect: {idle} of {len(variants)} points.")
        points = (point for variant in variants for point in self._points(variant, seeds))
        self.points = list({point.folder: point for point in points}.values())

    def train(self, jobs: int, stop: Stop) -> None:
        """Those that are not finished. One that fails does not stop the others."""
        missing = [point for point in self.points if not point.finished]
        self.tell(f"{self._runs_in_all} in {self.out}, {len(missing)} still to train.")
        for number, (point, failure) in enumerate(_run(missing, jobs, stop, self.tell), start=1):
            state = f"failed: {' '.join(failure.split())}" if failure else "done"
            self.tell(f"[{number}/{len(missing)}] {point.folder.name} {state}")
            if failure:
                self.failed.append(point)

    def runs(self) -> list[Run]:
        return [Run.open(point.folder) for point in self.points if point not in self.failed]

    def check_none_failed(self) -> None:
        if self.failed:
            commands = [command_line(*point.arguments) for point in self.failed]
            raise WorkError(f"{len(self.failed)} of {self._runs_in_all} failed:", *commands)

    @property
    def _runs_in_all(self) -> str:
        return "1 run" if len(self.points) == 1 else f"{len(self.points):,} runs"

    def _parent_of(self, recipe: Recipe) -> ParentModel | None:
        """Each is found once, since that reads its weights."""
        written = recipe.written.get("from")
        name = self.parent or (written.value if written else None)
        if name not in self.parents:
            self.parents[name] = parent = ParentModel.of(recipe, name)
            if parent:
                self.tell(parent.announcement)
        return self.parents[name]

    def _points(self, variant: Variant, seeds: int) -> Iterator[Point]:
        recipe, parent = variant.recipe, variant.parent
        parent_record = parent.record if parent else None
        parent_options = ["--from", parent.path.as_posix()] if parent and parent.path else []
        settings = settings_for(recipe)
        if settings["train.threads"] == "auto":  # rounding follows the threads, so fix them
            recipe = recipe.with_overrides(["train.threads=1"])
        for seed in range(settings["seed"], settings["seed"] + seeds):
            seeded = recipe.with_overrides([f"seed={seed}"])
            folder = self.out / _folder_name([*self._names(variant), f"seed={seed}"])
            if not is_run(folder):  # another grid may have trained it, under another name
                wanted = WantedRun.of(seeded, parent_record)
                folder = _folder_of(wanted, self.earlier_runs) or folder
            wanted = WantedRun.of(seeded, parent_record, checks_files=False)
            if run := check_out_folder(folder, wanted):
                run.task.check_unchanged()
            arguments = ["train", recipe.name, *set_options(seeded.overrides), "--out", str(folder)]
            arguments += [*self.options, *parent_options]
            yield Point(folder, variant.config, arguments, bool(run and run.record.result))

    def _names(self, variant: Variant) -> list[str]:
        """What sets it apart: its choice, after its config if there are several."""
        stems = [Path(name).stem for name in self.config_names]
        if len(stems) == 1:
            return [*variant.choice]
        name = variant.config.name
        return [Path(name).stem if len(set(stems)) == len(stems) else name, *variant.choice]


def _runs_in(folder: Path) -> list[Run]:
    runs = []
    for path in sorted(folder.glob("*/")):
        with suppress(InputError):  # a damaged run matters only if a point needs its folder
            runs.append(Run.open(path))
    return runs


def _folder_of(wanted: WantedRun, runs: Sequence[Run]) -> Path | None:
    same_seed = (run for run in runs if run.config.seed == wanted.settings["seed"])
    return next((run.path for run in same_seed if not wanted.mismatch(run)), None)


def _folder_name(settings: Sequence[str]) -> str:
    """One that any file system takes. If that meant changing it, a hash keeps it distinct."""
    name = ",".join(settings)
    safe = re.sub(r"[^a-z0-9_=,.+-]", "_", name.lower())[-LONGEST_FOLDER_NAME:]
    if safe == name:
        return name
    return f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class _Job:
    def __init__(self, point: Point, scratch: Path) -> None:
        self.point = point
        # It gets the config as the sweep read it, whatever has become of its files since.
        frozen = scratch / f"{point.folder.name}.json"
        frozen.write_text(replace(point.config, overrides=[]).to_json(), "utf-8")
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


def _run(
    points: Sequence[Point], jobs: int, stop: Stop, tell: Callable[[str], None]
) -> Iterator[tuple[Point, str | None]]:
    """Gives each point as it ends, and why it failed, if it did."""
    waiting = deque(points)
    running: list[_Job] = []
    awaited: list[Point] = []  # those of which the user has been told that they are busy
    with tempfile.TemporaryDirectory() as folder:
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
                        running.append(_Job(point, Path(folder)))
                time.sleep(POLL_SECONDS)
        finally:
            for job in running:
                job.process.terminate()
            for job in running:
                job.wait()
    if stop.signal:
        raise Interrupted(stop.signal, "The sweep is stopped. The same command goes on with it.")
