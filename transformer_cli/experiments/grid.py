"""The runs that make up a sweep, all checked before any starts."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from transformer_cli import limits
from transformer_cli.config.loading import load_config
from transformer_cli.config.schema import Config
from transformer_cli.errors import InputError, excerpt
from transformer_cli.runs.claiming import check_out_folder
from transformer_cli.runs.folder import is_run
from transformer_cli.runs.lookup import set_options
from transformer_cli.tasks.data import check_same_data, training_data

COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[{]*[\]}])")
LONGEST_FOLDER_NAME = 120


@dataclass(frozen=True)
class Point:
    folder: Path
    arguments: list[str]  # those of the `train` command that makes it
    finished: bool


def plan_sweep(
    config_name: str,
    overrides: Sequence[str],
    grid: Sequence[str],
    seeds: int,
    out: Path,
    device: str,
) -> list[Point]:
    axes = _axes(grid, overrides)
    if (size := seeds * math.prod(map(len, axes))) > limits.SWEEP_RUNS:
        raise InputError(f"That makes {size:,} runs, above the limit of {limits.SWEEP_RUNS:,}.")
    if is_run(out) or out.is_file():
        raise InputError(f"{out} is a run or a file. A sweep needs a folder of its own.")
    points: list[Point] = []
    seen: dict[Config, Sequence[str]] = {}
    digests = {}
    for choice in product(*axes):
        settings = [*overrides, *choice]
        config = load_config(config_name, settings)
        if config in seen:
            raise InputError(f"--grid: {' '.join(choice)} is the same as {' '.join(seen[config])}.")
        if config.task not in digests:
            digests[config.task] = training_data(config).digests
        seen[config] = choice
        if config.train.threads == "auto":
            settings.append("train.threads=1")  # rounding follows the threads, so fix them
        for seed in range(config.seed, config.seed + seeds):
            own = [*settings, f"seed={seed}"]
            folder = out / _folder_name([*choice, f"seed={seed}"])
            run = check_out_folder(folder, load_config(config_name, own))
            if run:
                check_same_data(config, digests[config.task], run.record.data_digests)
            arguments = ["train", config_name, *set_options(own), "--out", str(folder)]
            arguments += [] if device == "auto" else ["--device", device]
            points.append(Point(folder, arguments, bool(run and run.record.result)))
    return points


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
    name = ",".join(settings)
    safe = re.sub(r"[^a-z0-9_=,.+-]", "_", name.lower())[-LONGEST_FOLDER_NAME:]
    if safe == name:
        return name
    return f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
