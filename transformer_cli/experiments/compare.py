"""Groups runs that differ only in seed, and summarises each group."""

import json
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from transformer_cli.config.schema import DATA_KEYS
from transformer_cli.config.settings import Settings, only_files, without_files
from transformer_cli.errors import InputError
from transformer_cli.evaluation.metrics import SCORES
from transformer_cli.experiments.labels import differing_keys, varied_settings
from transformer_cli.pretrained.hub import hint_for
from transformer_cli.provenance.edits import describe_edits
from transformer_cli.results import Result
from transformer_cli.runs.files import is_run
from transformer_cli.runs.folder import MECHANICAL_KEYS, Run
from transformer_cli.runs.members import read_metrics, rows_by_step


@dataclass(frozen=True)
class Statistic:
    mean: float
    std: float | None  # the sample standard deviation, which one run does not have
    values: list[float]  # one for each seed


@dataclass(frozen=True)
class Group:
    settings: Settings  # those that differ between groups; None where a key does not apply
    varied: Settings  # those of them that the user varied, and perhaps the config's name
    folders: list[str]
    seeds: list[int]
    scores: dict[str, Statistic]  # empty for runs that are unfinished
    curve: dict[int, Statistic]  # by step
    p_values: dict[str, float] = field(default_factory=dict)
    tested_against: int | None = None  # the first group that has the same examples

    @property
    def labels(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.varied.items()]


@dataclass(frozen=True)
class Comparison:
    groups: list[Group]
    curve_metric: str
    columns: list[str]  # the scores that are worth a place in a table
    incomparable: list[tuple[list[str], str]]  # columns, and the reason
    repeats: dict[str, str]  # each folder that is left out, and the one that it repeats
    split: str | None = None  # None for the scores that training recorded
    beam: int = 1

    @property
    def finished(self) -> list[Group]:
        return [group for group in self.groups if group.scores]

    @property
    def unlabelled(self) -> list[str]:
        """Settings that have different values too, such as those that `auto` chose."""
        labelled = {key for group in self.groups for key in group.varied} | {"data", *DATA_KEYS}
        values: dict[str, set[str]] = defaultdict(set)
        for group in self.groups:
            for key, value in group.settings.items():
                if value is not None and key not in labelled:
                    values[key].add(str(value))
        return [key for key, found in values.items() if len(found) > 1]


def gather_runs(paths: Sequence[Path]) -> list[Run]:
    """Each path is a run, or a folder with runs directly inside it."""
    folders: dict[Path, Path] = {}
    for path in paths:
        found = [path] if is_run(path) else sorted(filter(is_run, path.glob("*/")), key=_in_order)
        if not found:
            hint = "" if path.exists() else hint_for(path.as_posix())
            raise InputError(f"{path} is neither a run nor a folder of runs.{hint}")
        folders |= {folder.resolve(): folder for folder in found}
    return [Run.open(folder) for folder in folders.values()]


def _in_order(folder: Path) -> list[str | float]:
    """Numbers count by value, so that task.limit=400 comes before task.limit=1600."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", folder.name)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def compare_runs(runs: Sequence[Run], metric: str | None = None) -> Comparison:
    """`metric` is the one that the learning curves follow."""
    finished = [run for run in runs if run.record.result]
    telling = [run.record.result.telling_scores for run in runs if run.record.result]
    columns = [name for name in SCORES if any(name in names for names in telling)]
    suits_chrf = finished and all("chrf" in names for names in telling)
    metric = metric or ("chrf" if suits_chrf else "exact_match")

    grouped_runs, repeats = _grouped(runs)
    treatments = [_treatment(group[0]) for group in grouped_runs]
    if "data" in differing_keys(treatments):  # the paths then help to tell which is which
        files = [only_files(group[0].settings) for group in grouped_runs]
        treatments = [paths | rest for paths, rest in zip(files, treatments, strict=True)]
    differing = differing_keys(treatments)
    labels = varied_settings(treatments, [group[0].record.origin for group in grouped_runs])

    groups = [
        Group(
            settings={key: treatment.get(key) for key in differing},
            varied=varied,
            folders=[str(run.path) for run in group],
            seeds=[run.config.seed for run in group],
            scores=_scores(group),
            curve=_curve(group, metric),
        )
        for treatment, varied, group in zip(treatments, labels, grouped_runs, strict=True)
    ]
    if finished and not any(group.curve for group in groups):
        raise InputError(f"None of these runs recorded {metric}.")
    incomparable = list(_incomparable(finished, columns))
    return Comparison(groups, metric, [*columns, "loss", "train_seconds"], incomparable, repeats)


def with_untuned(comparison: Comparison, names: Sequence[str]) -> Comparison:
    """Pretrained models come first, so that the runs are tested against one of them."""
    untrained = {"train_seconds": statistic([0.0])}
    groups = [
        Group({}, {"model": f"{name}, untuned"}, [name], [0], untrained, curve={}) for name in names
    ]
    return replace(comparison, groups=groups + comparison.groups)


def _grouped(runs: Sequence[Run]) -> tuple[list[list[Run]], dict[str, str]]:
    """The runs of each treatment, in order of seed, and those that only repeat another."""
    by_treatment: dict[str, dict[int, Run]] = defaultdict(dict)
    repeats = {}
    for run in runs:
        state = "" if run.record.result else str(run.path)  # an unfinished run stands alone
        by_seed = by_treatment[json.dumps(_treatment(run), sort_keys=True) + state]
        if run.config.seed in by_seed:  # counting it again would narrow the spread
            repeats[str(run.path)] = str(by_seed[run.config.seed].path)
        else:
            by_seed[run.config.seed] = run
    groups = [[by_seed[seed] for seed in sorted(by_seed)] for by_seed in by_treatment.values()]
    return groups, repeats


def _treatment(run: Run) -> Settings:
    """All that shaped what a run learned, apart from its seed. Data counts by its content."""
    record, ignored = run.record, ("seed", "train.snapshots", *MECHANICAL_KEYS)
    settings: Settings = {f"vars.{name}": value for name, value in record.origin.vars.items()}
    settings |= {k: value for k, value in without_files(run.settings).items() if k not in ignored}
    precisions = {period.environment.precision for period in record.periods}
    settings["train.precision"] = "+".join(sorted(precisions))
    settings["model_code"] = describe_edits(record.model_edits)
    if parent := record.parent:
        digest = parent.weights_digest[:6]
        settings["from"] = f"{parent.folder} ({digest})" if parent.revision else digest
    if record.plugins:
        settings["plugins"] = ", ".join(f"{p.part} ({p.digest[:6]})" for p in record.plugins)
    if digests := record.data_digests:
        settings["data"] = "/".join(digest[:6] for digest in digests.values())
    if changes := run.history:
        settings["changed"] = ", ".join(
            f"{c.key} from {c.old} after step {c.after_step}" for c in changes
        )
    return settings


def _incomparable(runs: Sequence[Run], scores: list[str]) -> Iterator[tuple[list[str], str]]:
    """Columns that do not measure the same thing in all of these finished runs, and why."""

    def vary(trait: Callable[[Run], object]) -> bool:
        return any(trait(run) != trait(runs[0]) for run in runs)

    def examples(run: Run) -> object:
        result = run.record.result
        assert result
        data = run.record.data_digests.get("valid") or run.config.task
        count = result.valid.examples if result.valid else result.validation_examples
        is_by_fold = run.config.train.folds > 1 and not result.valid
        return data, count, is_by_fold

    if vary(examples):
        yield [*scores, "loss"], "The runs were validated on different examples"
        return
    if vary(lambda run: run.record.vocabulary_digest):
        yield ["loss"], "It is per token, and the vocabularies differ"
    if vary(lambda run: run.settings.get("task.tokenized")):
        yield ["bleu"], "The references were tokenised in different ways"


def _scores(runs: Sequence[Run]) -> dict[str, Statistic]:
    results = [run.record.result for run in runs if run.record.result]
    if not results:
        return {}
    rows = [_recorded_scores(result) for result in results]
    names = [name for name in rows[0] if all(name in row for row in rows)]
    return {name: statistic([row[name] for row in rows]) for name in names}


def _recorded_scores(result: Result) -> dict[str, float]:
    """The `valid` split's where there is one, so that runs with and without folds compare."""
    scores = result.valid.scores if result.valid else result.scores
    return scores.model_dump(exclude_none=True) | {"train_seconds": result.train_seconds}


def _curve(runs: Sequence[Run], metric: str) -> dict[int, Statistic]:
    logs = [[row for row in read_metrics(run) if metric in row] for run in runs]
    by_step = rows_by_step(logs)
    return {step: statistic([row[metric] for row in rows]) for step, rows in by_step.items()}


def statistic(values: Sequence[float]) -> Statistic:
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return Statistic(statistics.fmean(values), deviation, list(values))
