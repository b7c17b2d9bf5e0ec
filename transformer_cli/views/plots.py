"""A comparison's plots in the terminal. Letters tell the groups apart where there is no colour."""

import math
from string import ascii_letters
from typing import Any

from rich.text import Text

from transformer_cli.experiments.compare import Comparison
from transformer_cli.experiments.trend import Mark, Trend
from transformer_cli.views.console import console, show, visible
from transformer_cli.views.scores import COLUMNS

COLOURS = ("cyan", "magenta", "green", "orange", "blue", "red")
MOST_CURVES = 12
MOST_TICKS = 7
PLOT_HEIGHT = 16


def letter_of(group: int) -> str:
    return ascii_letters[group] if group < len(ascii_letters) else "•"


def show_curves(comparison: Comparison) -> None:
    figure = _new_figure()
    for index, group in enumerate(comparison.groups[:MOST_CURVES]):
        if group.curve:
            means = [statistic.mean for statistic in group.curve.values()]
            marker = _marker(letter_of(index), index)
            figure.draw(figure.signal(list(group.curve), means, marker=marker).lines())
    steps = sorted({step for group in comparison.groups for step in group.curve})
    figure.ruler("x").ticks(_ticks(steps))
    _show(f"{comparison.curve_metric} by step, mean over seeds", figure)
    if len(comparison.groups) > MOST_CURVES:
        show(f"Only the first {MOST_CURVES} groups are drawn. --save draws them all.")


def show_trend(trend: Trend) -> None:
    figure, column = _new_figure(), COLUMNS[trend.metric]

    def place(value: float) -> float:
        return math.log(value) if trend.is_logarithmic else value

    def draw(xs: list[float], scores: list[float], symbol: str, colour: int) -> None:
        ys = [column.scale * score for score in scores]
        figure.draw(figure.signal(xs, ys, marker=_marker(symbol, colour)).lines())

    marks: list[tuple[float, Mark, int]] = []  # each with its place and its colour
    for colour, line in enumerate(trend.lines.values()):
        draw([*map(place, line)], [mark.score.mean for mark in line.values()], "·", colour)
        marks += [(place(value), mark, colour) for value, mark in line.items()]
    left, right = place(trend.values[0]), place(trend.values[-1])
    for colour, mark in enumerate(trend.levels.values(), start=len(trend.lines)):
        draw([left, right], [mark.score.mean] * 2, "-", colour)
        marks.append((left + 0.4 * (right - left), mark, colour))  # clear of a middle value
    for x, (_, score), colour in marks:
        if score.std:
            draw([x, x], [score.mean - score.std, score.mean + score.std], "│", colour)
    for x, (group, score), colour in marks:  # last, so that nothing covers them
        draw([x], [score.mean], letter_of(group), colour)

    ticks = _ticks(trend.values)
    figure.ruler("x").ticks([*map(place, ticks)], [f"{value:,g}" for value in ticks])
    scale = ", on a log scale" if trend.is_logarithmic else ""
    _show(f"{column.heading} by {visible(trend.key)}{scale}; │ is ± one deviation", figure)


def _new_figure() -> Any:
    import plotext

    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.theme("simple")
    figure.plot_size(console().width, PLOT_HEIGHT)
    return figure


def _marker(symbol: str, colour: int) -> Any:
    import plotext

    return plotext.marker(symbol, plotext.pixel(foreground=COLOURS[colour % len(COLOURS)]))


def _ticks(values: list[Any]) -> list[Any]:
    """Counted back, so that the last value has one."""
    stride = math.ceil(len(values) / MOST_TICKS)
    return sorted(values[::-stride])


def _show(title: str, figure: Any) -> None:
    plot = Text.from_ansi(figure.build().string().rstrip("\n"), no_wrap=True)
    show("", Text(title, "bold"), plot)
