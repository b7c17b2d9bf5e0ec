"""A final score against a numeric setting, such as chrF against the number of training pairs."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from transformer_cli.errors import InputError, excerpt
from transformer_cli.experiments.compare import Comparison, Statistic

FEWEST_VALUES = 3  # for a plot that nobody asked for; two are clear from the table
LOGARITHMIC_FROM = 8  # the largest value over the smallest


class Mark(NamedTuple):
    group: int  # its place in the comparison
    score: Statistic


@dataclass(frozen=True)
class Trend:
    key: str
    metric: str
    lines: dict[str, dict[float, Mark]]  # by what else was varied, and then by rising value
    levels: dict[str, Mark]  # groups that lack the setting, such as an untuned model

    @property
    def values(self) -> list[float]:
        return sorted({value for line in self.lines.values() for value in line})

    @property
    def is_logarithmic(self) -> bool:
        smallest, largest = self.values[0], self.values[-1]
        return smallest > 0 and largest >= LOGARITHMIC_FROM * smallest


def trend_of(comparison: Comparison, against: str | None) -> Trend | None:
    """Without `against`, it takes the varied setting that has the most values, if there is one."""
    metric, groups = comparison.curve_metric, comparison.finished
    has_scores = bool(groups) and all(metric in group.scores for group in groups)
    if against and not has_scores:
        raise InputError(f"`against` draws a final score, and these runs have none for {metric}.")

    def count(key: str) -> int:
        return len({_number(group.settings.get(key)) for group in groups} - {None})

    varied = dict.fromkeys(key for group in groups for key in group.varied)
    key = against or max(varied, key=count, default="")
    if against and not count(against):
        numeric = ", ".join(filter(count, varied)) or "none"
        raise InputError(
            f"`against` is {excerpt(against)}, but takes a setting whose number differs between "
            f"the runs. Of what was varied, that is: {numeric}."
        )
    if not against and not (has_scores and count(key) >= FEWEST_VALUES):
        return None

    lines: dict[str, dict[float, Mark]] = defaultdict(dict)
    levels = {}
    for index, group in enumerate(comparison.groups):
        if not group.scores:
            continue
        mark, value = Mark(index, group.scores[metric]), _number(group.settings.get(key))
        if value is None:
            levels[", ".join(group.labels) or f"without {key}"] = mark
        else:
            others = [label for label in group.labels if not label.startswith(f"{key}=")]
            lines[", ".join(others)][value] = mark
    in_order = {name: dict(sorted(line.items())) for name, line in lines.items()}
    return Trend(key, metric, in_order, levels)


def _number(value: object) -> float | None:
    """Through its text, since a variable's value is text, and True is no number."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
