"""Groups of runs side by side, with their learning curves."""

import math
from string import ascii_letters

from rich.text import Text

from transformer_cli.experiments.compare import Comparison, Group, Statistic
from transformer_cli.views.console import console, note, show, show_json, table, visible

# Each score's heading, scale and decimals.
COLUMNS = {
    "exact_match": ("exact %", 100, 1),
    "bleu": ("BLEU", 1, 1),
    "chrf": ("chrF", 1, 1),
    "wer": ("WER %", 100, 1),
    "cer": ("CER %", 100, 1),
    "loss": ("loss", 1, 3),
    "train_seconds": ("seconds", 1, 1),
}
COLOURS = ("cyan", "magenta", "green", "orange", "blue", "red")
MOST_CURVES = 12
MOST_TICKS = 7
PLOT_HEIGHT = 16


def show_comparison(comparison: Comparison, format: str) -> None:
    groups = comparison.groups
    for group in groups:
        if len(set(group.seeds)) < len(group.seeds):
            note(f"A seed is repeated in {', '.join(group.folders)}, which narrows the spread.")
    for names, cause in comparison.incomparable:
        columns = ", ".join(COLUMNS[name][0].removesuffix(" %") for name in names)
        note(f"Do not compare these columns between groups: {columns}. {cause}.")
    if format == "json":
        for group in (group for group in groups if group.scores):
            tests = {"p_value": group.p_values} if group.p_values else {}
            counts = {"runs": len(group.folders), "folders": group.folders, "seeds": group.seeds}
            show_json({"settings": group.settings, **counts, **group.scores, **tests})
        return
    names = comparison.columns
    headings = ["runs", *(COLUMNS[name][0] for name in names)]
    rows = table("", "settings", *headings, numbers=headings)
    rows.padding = (0, 1, 0, 0)
    rows.columns[1].min_width = min(24, max(len(s) for g in groups for s in describe_settings(g)))
    for index, group in enumerate(groups):
        rows.add_row(
            ascii_letters[index] if index < MOST_CURVES else "",
            "\n".join(describe_settings(group)),
            str(len(group.folders)),
            *(_spread(name, group.scores.get(name)) + _p_value(name, group) for name in names),
        )
    whose = f"Scores on the {comparison.split} split" if comparison.split else "Validation scores"
    show(rows, f"{whose}: mean ± standard deviation over seeds.")
    if any(group.p_values for group in groups):
        show("p is from a paired test against the first group; with seeds, the largest of them.")
    if any(group.curve for group in groups):
        show("")
        _show_curves(comparison)


def describe_settings(group: Group) -> list[str]:
    state = [] if group.scores else [f"{group.folders[0]}, unfinished"]
    return [visible(label) for label in [*group.labels, *state]] or ["(as configured)"]


def _p_value(name: str, group: Group) -> str:
    if (value := group.p_values.get(name)) is None:
        return ""
    return "\np<0.001" if value < 0.001 else f"\np={value:.3f}"


def _spread(name: str, statistic: Statistic | None) -> str:
    if statistic is None:
        return ""
    _, scale, decimals = COLUMNS[name]
    mean = f"{statistic.mean * scale:.{decimals}f}"
    return mean if statistic.std is None else f"{mean} ±{statistic.std * scale:.{decimals}f}"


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
