"""Groups runs that differ only in seed, and summarises each group."""

import json
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from transformer_cli.config.schema import TextConfig
from transformer_cli.config.settings import Settings, settings_of
from transformer_cli.errors import InputError
from transformer_cli.runs.folder import Run, is_run

SCORES = ("exact_match", "bleu", "chrf", "loss", "train_seconds")


@dataclass(frozen=True)
class Statistic:
    mean: float
    std: float | None  # the sample standard deviation, which one run does not have


@dataclass(frozen=True)
class Group:
    settings: Settings  # those that differ between groups; None where a key does not apply
    folders: list[str]
    seeds: list[int]
    scores: dict[str, Statistic]
    curve: dict[int, Statistic]  # by step


@dataclass(frozen=True)
class Comparison:
    groups: list[Group]
    curve_metric: str


def gather_runs(paths: Sequence[Path]) -> list[Run]:
    """Each path is a run, or a folder with runs directly inside it."""
    folders: dict[Path, Path] = {}
    for path in paths:
        found = [path] if is_run(path) else sorted(filter(is_run, path.glob("*/")))
        if not found:
            raise InputError(f"{path} is neither a run nor a folder of runs.")
        folders |= {folder.resolve(): folder for folder in found}
    return [Run.open(folder) for folder in folders.values()]


def compare_runs(runs: Sequence[Run], metric: str | None = None) -> Comparison:
    """`runs` must be finished. `metric` is the one that the learning curves follow."""
    all_text = all(isinstance(run.config.task, TextConfig) for run in runs)
    metric = metric or ("chrf" if all_text else "exact_match")
    members: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        members[json.dumps(_treatment(run), sort_keys=True)].append(run)
    treatments = [_treatment(group[0]) for group in members.values()]
    keys = dict.fromkeys(key for treatment in treatments for key in treatment)
    differing = [key for key in keys if _differs(key, treatments)]
    groups = [
        Group(
            settings={key: treatment.get(key) for key in differing},
            folders=[str(run.path) for run in group],
            seeds=[run.config.seed for run in group],
            scores=_scores(group),
            curve=_curve(group, metric),
        )
        for treatment, group in zip(treatments, members.values(), strict=True)
    ]
    if not any(group.curve for group in groups):
        raise InputError(f"None of these runs recorded {metric}.")
    return Comparison(groups, metric)


def _treatment(run: Run) -> Settings:
    """All that shaped a run, apart from its seed."""
    settings = settings_of(run.config)
    del settings["seed"]
    if digests := run.record.data_digests:
        settings["data"] = "/".join(digest[:6] for digest in digests.values())
    if changes := run.record.changes:
        settings["changed"] = ", ".join(f"{c.key} after step {c.after_step}" for c in changes)
    return settings


def _differs(key: str, treatments: Sequence[Settings]) -> bool:
    return any(treatment.get(key) != treatments[0].get(key) for treatment in treatments)


def _scores(runs: Sequence[Run]) -> dict[str, Statistic]:
    results = [run.record.result for run in runs if run.record.result]
    rows = [r.scores.model_dump() | {"train_seconds": r.train_seconds} for r in results]
    recorded = [name for name in SCORES if rows[0][name] is not None]
    return {name: _statistic([row[name] for row in rows]) for name in recorded}


def _curve(runs: Sequence[Run], metric: str) -> dict[int, Statistic]:
    by_step: dict[int, list[float]] = defaultdict(list)
    for run in runs:
        for row in run.read_metrics():
            if metric in row:
                by_step[row["step"]].append(row[metric])
    return {step: _statistic(by_step[step]) for step in sorted(by_step)}


def _statistic(values: Sequence[float]) -> Statistic:
    return Statistic(statistics.fmean(values), statistics.stdev(values) if values[1:] else None)
