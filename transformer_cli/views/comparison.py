"""Groups of runs side by side, with their learning curves."""

import math
import sys
from string import ascii_letters

from rich.text import Text

from transformer_cli.experiments.compare import Comparison, Group
from transformer_cli.views.comparison_tables import (
    COLUMNS,
    as_csv,
    as_latex,
    as_markdown,
    describe_settings,
    p_value_text,
    spread_text,
)
from transformer_cli.views.console import console, note, show, show_json, table

TEXT_FORMATS = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}
COLOURS = ("cyan", "magenta", "green", "orange", "blue", "red")
MOST_CURVES = 12
MOST_TICKS = 7
PLOT_HEIGHT = 16


def show_comparison(comparison: Comparison, format: str) -> None:
    groups = comparison.groups
    for folder, first in comparison.repeats.items():
        note(f"{folder} has the settings and seed of {first}, so it is not counted again.")
    for names, cause in comparison.incomparable:
        columns = ", ".join(COLUMNS[name][0].removesuffix(" %") for name in names)
        note(f"Do not compare these columns between groups: {columns}. {cause}.")
    if format == "json":
        for group in groups:
            if group.scores:
                show_json(_record(group, comparison))
    elif format in TEXT_FORMATS:
        sys.stdout.write(TEXT_FORMATS[format](comparison))
    else:
        _show_table(comparison)
        if any(group.curve for group in groups):
            show("")
            _show_curves(comparison)


def _record(group: Group, comparison: Comparison) -> dict[str, object]:
    record = {
        "settings": group.settings,
        "runs": len(group.folders),
        "folders": group.folders,
        "seeds": group.seeds,
        "split": comparison.split or "valid",
        "beam": comparison.beam,
        **group.scores,
    }
    tests = {"p_value": group.p_values, "tested_against": group.tested_against}
    return record | tests if group.p_values else record


def _show_table(comparison: Comparison) -> None:
    groups, names = comparison.groups, comparison.columns
    headings = ["runs", *(COLUMNS[name][0] for name in names)]
    rows = table("", "settings", *headings, numbers=headings)
    rows.padding = (0, 1, 0, 0)
    widest = max(len(label) for group in groups for label in describe_settings(group))
    rows.columns[1].min_width = min(24, widest)
    for index, group in enumerate(groups):
        letter = ascii_letters[index] if index < MOST_CURVES else ""
        cells = [letter, "\n".join(describe_settings(group)), str(len(group.folders))]
        for name in names:
            lines = (
                spread_text(name, group.scores.get(name)),
                p_value_text(group.p_values.get(name)),
            )
            cells.append("\n".join(filter(None, lines)))
        rows.add_row(*cells)
    whose = f"Scores on the {comparison.split} split" if comparison.split else "Validation scores"
    show(rows, f"{whose}: mean ± standard deviation over seeds.")
    if any(group.p_values for group in groups):
        show("p is from a paired test against the first group with the same examples.")


def _show_curves(comparison: Comparison) -> None:
    import plotext

    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.theme("simple")
    figure.plot_size(console().width, PLOT_HEIGHT)
    for index, group in enumerate(comparison.groups[:MOST_CURVES]):
        if group.curve:
            # Letters tell the curves apart where there is no colour.
            pixel = plotext.pixel(foreground=COLOURS[index % len(COLOURS)])
            means = [statistic.mean for statistic in group.curve.values()]
            marker = plotext.marker(ascii_letters[index], pixel)
            figure.draw(figure.signal(list(group.curve), means, marker=marker).lines())
    steps = sorted({step for group in comparison.groups for step in group.curve})
    figure.ruler("x").ticks(steps[:: -math.ceil(len(steps) / MOST_TICKS)][::-1])
    show(Text(f"{comparison.curve_metric} by step, mean over seeds", "bold"))
    show(Text.from_ansi(figure.build().string().rstrip("\n"), no_wrap=True))
    if len(comparison.groups) > MOST_CURVES:
        show(f"Only the first {MOST_CURVES} groups are drawn. --save draws them all.")
