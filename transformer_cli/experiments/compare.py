"""Groups runs that differ only in seed, and summarises each group."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from transformer_cli.config.schema import SPLITS
from transformer_cli.config.settings import Settings, only_files, without_files
from transformer_cli.errors import InputError
from transformer_cli.evaluation.metrics import SCORES
from transformer_cli.provenance.edits import describe_edits
from transformer_cli.results import Result
from transformer_cli.runs.files import is_run
from transformer_cli.runs.folder import MECHANICAL_KEYS, Run
from transformer_cli.runs.members import read_metrics


@dataclass(frozen=True)
class Statistic:
    mean: float
    std: float | None  # the sample standard deviation, which one run does not have
    values: list[float]  # one for each seed


@dataclass(frozen=True)
class Group:
    settings: Settings  # those that differ between groups; None where a key does not apply
    labels: list[str]  # the same, in brief
    folders: list[str]
    seeds: list[int]
    scores: dict[str, Statistic]  # empty for runs that are unfinished
    curve: dict[int, Statistic]  # by step
    p_values: dict[str, float] = field(default_factory=dict)
    tested_against: int | None = None  # the first group that has the same examples


@dataclass(frozen=True)
class Comparison:
    groups: list[Group]
    curve_metric: str
    columns: list[str]  # the scores that are worth a place in a table
    incomparable: list[tuple[list[str], str]]  # columns, and the reason
    repeats: dict[str, str]  # each folder that is left out, and the one that it repeats
    split: str | None = None  # None for the scores that training recorded
    beam: int = 1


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
    """`metric` is the one that the learning curves follow."""
    results = [run.record.result for run in runs if run.record.result]
    columns = [name for name in SCORES if any(name in own.telling_scores for own in results)]
    suits_chrf = results and all("chrf" in own.telling_scores for own in results)
    metric = metric or ("chrf" if suits_chrf else "exact_match")

    by_treatment: dict[str, dict[int, Run]] = defaultdict(dict)  # and then by seed
    repeats = {}
    for run in runs:
        state = "" if run.record.result else str(run.path)  # an unfinished run stands alone
        by_seed = by_treatment[json.dumps(_treatment(run), sort_keys=True) + state]
        if run.config.seed in by_seed:  # counting it again would narrow the spread
            repeats[str(run.path)] = str(by_seed[run.config.seed].path)
        else:
            by_seed[run.config.seed] = run
    alike = [[by_seed[seed] for seed in sorted(by_seed)] for by_seed in by_treatment.values()]
    treatments = [_treatment(own[0]) for own in alike]
    if _differs("data", treatments):  # the paths then help to tell which is which
        files = [only_files(own[0].settings) for own in alike]
        treatments = [paths | rest for paths, rest in zip(files, treatments, strict=True)]
    keys = dict.fromkeys(key for treatment in treatments for key in treatment)
    differing = [key for key in keys if _differs(key, treatments)]
    telling = _telling_keys(differing, treatments, runs)

    groups = [
        Group(
            settings={key: treatment.get(key) for key in differing},
            labels=[f"{k}={_brief(k, treatment, treatments)}" for k in telling if k in treatment],
            folders=[str(run.path) for run in own],
            seeds=[run.config.seed for run in own],
            scores=_scores(own),
            curve=_curve(own, metric),
        )
        for treatment, own in zip(treatments, alike, strict=True)
    ]
    if results and not any(group.curve for group in groups):
        raise InputError(f"None of these runs recorded {metric}.")
    incomparable = [*_incomparable([run for run in runs if run.record.result], columns)]
    return Comparison(groups, metric, [*columns, "loss", "train_seconds"], incomparable, repeats)


def _treatment(run: Run) -> Settings:
    """All that shaped what a run learned, apart from its seed. Data counts by its content."""
    record, ignored = run.record, ("seed", "train.snapshots", *MECHANICAL_KEYS)
    settings: Settings = {f"vars.{name}": value for name, value in record.origin.vars.items()}
    settings |= {k: value for k, value in without_files(run.settings).items() if k not in ignored}
    precisions = {period.environment.precision for period in record.periods}
    settings["train.precision"] = "+".join(sorted(precisions))
    settings["model_code"] = describe_edits(record.model_edits)
    if record.parent:
        settings["from"] = record.parent.weights_digest[:6]
    if record.plugins:
        settings["plugins"] = ", ".join(f"{p.part} ({p.digest[:6]})" for p in record.plugins)
    if digests := record.data_digests:
        settings["data"] = "/".join(digest[:6] for digest in digests.values())
    if changes := run.history:
        settings["changed"] = ", ".join(
            f"{c.key} from {c.old} after step {c.after_step}" for c in changes
        )
    return settings


def _telling_keys(
    keys: list[str], treatments: Sequence[Settings], runs: Sequence[Run]
) -> list[str]:
    """With `vars`, the data and what `auto` made of it follow from them, and need no label."""
    given = {key for run in runs for key in run.record.origin.given or {}}
    short = [key for key in keys if key.startswith("vars.") or key in given]
    labels = {json.dumps([treatment.get(key) for key in short]) for treatment in treatments}
    has_vars = any(key.startswith("vars.") for key in keys)
    return short if has_vars and len(labels) == len(treatments) else keys


def _incomparable(runs: Sequence[Run], scores: list[str]) -> Iterator[tuple[list[str], str]]:
    def vary(trait: Callable[[Run], object]) -> bool:
        return any(trait(run) != trait(runs[0]) for run in runs)

    def examples(run: Run) -> object:
        result = run.record.result
        count = result and (result.valid.examples if result.valid else result.validation_examples)
        is_by_fold = run.config.train.folds > 1 and not (result and result.valid)
        return run.record.data_digests.get("valid") or run.config.task, count, is_by_fold

    if vary(examples):
        yield [*scores, "loss"], "The runs were validated on different examples"
        return
    if vary(lambda run: run.record.vocabulary_digest):
        yield ["loss"], "It is per token, and the vocabularies differ"
    if vary(lambda run: run.settings.get("task.tokenized")):
        yield ["bleu"], "The references were tokenised in different ways"


def _brief(key: str, treatment: Settings, treatments: Sequence[Settings]) -> object:
    """Of a path, only the part in which it differs from the others."""
    if not key.startswith(tuple(f"task.{split}." for split in SPLITS)):
        return treatment[key]
    values = [leaf for other in treatments if key in other for leaf in _leaves(other[key])]
    folders = [Path(value).parent.parts for value in values]
    shared = sum(
        1 for _ in takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False))
    )
    return " ".join(str(Path(*Path(leaf).parts[shared:])) for leaf in _leaves(treatment[key]))


def _leaves(value: object) -> list[str]:
    if isinstance(value, dict):
        value = [value.get(name) or [] for name in ("file", "source", "target", "files")]
    return (
        [leaf for item in value for leaf in _leaves(item)]
        if isinstance(value, list)
        else [str(value)]
    )


def _differs(key: str, treatments: Sequence[Settings]) -> bool:
    return any(treatment.get(key) != treatments[0].get(key) for treatment in treatments)


def _scores(runs: Sequence[Run]) -> dict[str, Statistic]:
    results = [run.record.result for run in runs if run.record.result]
    rows = list(map(_recorded_scores, results))
    names = [name for name in rows[0] if all(name in row for row in rows)] if rows else []
    return {name: statistic([row[name] for row in rows]) for name in names}


def _recorded_scores(result: Result) -> dict[str, float]:
    """The `valid` split's where there is one, so that runs with and without folds compare."""
    scores = result.valid.scores if result.valid else result.scores
    return scores.model_dump(exclude_none=True) | {"train_seconds": result.train_seconds}


def _curve(runs: Sequence[Run], metric: str) -> dict[int, Statistic]:
    by_step: dict[int, list[float]] = defaultdict(list)
    for run in runs:
        for row in read_metrics(run):
            if metric in row:
                by_step[row["step"]].append(row[metric])
    return {step: statistic(by_step[step]) for step in sorted(by_step)}


def statistic(values: Sequence[float]) -> Statistic:
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return Statistic(statistics.fmean(values), deviation, list(values))
