"""PNG and SVG pictures, through matplotlib."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from transformer_cli.errors import InputError, install_command
from transformer_cli.experiments.compare import Comparison
from transformer_cli.experiments.trend import Trend
from transformer_cli.system.files import write_atomically
from transformer_cli.views.comparison import describe_settings
from transformer_cli.views.console import note, visible
from transformer_cli.views.grids import label
from transformer_cli.views.scores import COLUMNS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from transformer_cli.inspection.anatomy import PositionSignal
    from transformer_cli.inspection.attention import AttentionMap

INCHES_PER_CELL = 0.2
MOST_LABELS = 80
MAPS_PER_ROW = 4


def check_can_save(path: Path) -> None:
    """Called before any work, so that a wrong name costs no wait."""
    if path.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"--save takes a name that ends in .png or .svg, not {path.name!r}.")
    if not path.parent.is_dir():
        raise InputError(f"--save: there is no folder {path.parent}.")
    if not find_spec("matplotlib"):
        raise InputError(
            "--save needs matplotlib, which is the extra `plot`. To install it:",
            install_command("matplotlib"),
        )


def save_attention(kind: str, maps: Sequence[AttentionMap], path: Path) -> None:
    from matplotlib import colormaps

    queries = [label(token) for token in maps[0].queries]
    keys = [label(token) for token in maps[0].keys]
    columns = min(len(maps), MAPS_PER_ROW if len(keys) <= 20 else 2)
    rows = math.ceil(len(maps) / columns)
    width = max(2.0, INCHES_PER_CELL * min(len(keys), MOST_LABELS))
    height = max(2.0, INCHES_PER_CELL * min(len(queries), MOST_LABELS))
    size = (columns * (width + 1.4) + 1, rows * (height + 1.2) + 0.4)  # with room for the labels
    colours = colormaps["viridis"].with_extremes(bad="lightgrey")
    with _figure(path, size, "".join(queries + keys)) as figure:
        for index, shown in enumerate(maps, start=1):
            axes = figure.add_subplot(rows, columns, index, title=shown.title)
            values = [[math.nan if w is None else w for w in row] for row in shown.weights]
            image = axes.imshow(values, cmap=colours, vmin=0, vmax=1, interpolation="nearest")
            for axis, labels in [(axes.xaxis, keys), (axes.yaxis, queries)]:
                stride = math.ceil(len(labels) / MOST_LABELS)
                axis.set_ticks(range(0, len(labels), stride), labels[::stride])
            for tick in axes.get_xticklabels():
                tick.set_rotation(90 if len(tick.get_text()) > 1 else 0)
        figure.colorbar(image, ax=figure.axes, shrink=0.7, label="weight (grey is masked)")
        figure.suptitle(f"{kind} attention: rows are queries, columns are keys")


def save_positions(signal: PositionSignal, path: Path) -> None:
    from matplotlib.ticker import MaxNLocator

    with _figure(path, (8, 4.5), "") as figure:
        axes = figure.add_subplot(
            title=signal.title, xlabel=signal.column_name, ylabel=signal.row_name
        )
        extent = max(abs(value) for row in signal.values for value in row)
        image = axes.imshow(signal.values, "RdBu_r", aspect="auto", interpolation="nearest")
        image.set_clim(-extent, extent)  # so that 0 is white
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
        figure.colorbar(image)


def save_comparison(
    comparison: Comparison,
    trend: Trend | None,
    path: Path,
    with_curves: bool,
    tell: Callable[[str], None] = note,
) -> None:
    """A panel for the score against a setting, above one for the learning curves."""
    names = [", ".join(describe_settings(group)) for group in comparison.groups]
    panels = [partial(_draw_trend, trend)] if trend else []
    panels += [partial(_draw_curves, comparison, names)] if with_curves else []
    heights = [4.5 + 0.2 * len(trend.lines | trend.levels)] if trend else []
    heights += [4.5 + 0.2 * sum(len(_wrapped(name).splitlines()) for name in names)] * with_curves
    with _figure(path, (8, sum(heights)), "".join(names), tell) as figure:
        places = figure.add_gridspec(len(panels), height_ratios=heights)
        for index, draw in enumerate(panels):
            panel = figure.add_subfigure(places[index])
            axes = panel.add_subplot(title="mean ± standard deviation over seeds")
            draw(axes)
            if axes.get_legend_handles_labels()[0]:
                panel.legend(loc="outside lower center", frameon=False)


def _draw_curves(comparison: Comparison, names: Sequence[str], axes: Axes) -> None:
    axes.set(xlabel="step", ylabel=comparison.curve_metric)
    for index, (name, group) in enumerate(zip(names, comparison.groups, strict=True)):
        if not group.curve:
            continue
        steps, points = list(group.curve), group.curve.values()
        means = [point.mean for point in points]
        [line] = axes.plot(steps, means, _style(index), markersize=3, label=_wrapped(name))
        low = [point.mean - (point.std or 0) for point in points]
        high = [point.mean + (point.std or 0) for point in points]
        axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def _draw_trend(trend: Trend, axes: Axes) -> None:
    heading, scale, _ = COLUMNS[trend.metric]
    axes.set(xlabel=trend.key, ylabel=heading, xscale="log" if trend.is_logarithmic else "linear")
    for index, (name, line) in enumerate(trend.lines.items()):
        means = [scale * mark.score.mean for mark in line.values()]
        spreads = [scale * (mark.score.std or 0) for mark in line.values()]
        axes.errorbar(
            list(line), means, spreads, fmt=_style(index), capsize=4, label=_wrapped(visible(name))
        )
    for index, (name, mark) in enumerate(trend.levels.items(), start=len(trend.lines)):
        mean, spread = scale * mark.score.mean, scale * (mark.score.std or 0)
        axes.axhline(mean, linestyle="--", color=f"C{index}", label=_wrapped(visible(name)))
        axes.axhspan(mean - spread, mean + spread, color=f"C{index}", alpha=0.2, linewidth=0)
    axes.set_xticks(trend.values, [f"{value:,g}" for value in trend.values])
    axes.set_xticks([], minor=True)


def _style(index: int) -> str:
    return ("o-", "s--", "^:")[index // 10 % 3]  # the colours repeat after ten


def _wrapped(name: str) -> str:
    return textwrap.fill(name, 100)


@contextmanager
def _figure(
    path: Path, size: tuple[float, float], text: str, tell: Callable[[str], None] = note
) -> Iterator[Figure]:
    """`text` is the user's text in the picture, which decides the fonts."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    kind = path.suffix.lower()[1:]
    families, missing = _fonts_for(text)
    # No `$x$` mathematics; and SVG keeps text as text, for the viewer's own fonts to draw.
    with rc_context(
        {"text.parse_math": False, "svg.fonttype": "none", "font.family": families, "font.size": 9}
    ):
        figure, content = Figure(figsize=size, layout="constrained"), io.BytesIO()
        yield figure
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(content, format=kind, dpi=130)
    write_atomically(path, content.getvalue())
    tell(f"Saved {path}.")
    if missing and kind == "png":
        tell(f"No installed font draws {' '.join(sorted(missing)[:5])}. Save as .svg, or add one.")


def _fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Installed font families that between them draw `text`, and the characters left over."""
    from matplotlib.font_manager import fontManager, get_font

    families, missing = ["DejaVu Sans"], set(text)
    usable = [f for f in fontManager.ttflist if f.style == "normal" and "Last Resort" not in f.name]
    # matplotlib's own font is tried first, and regular weights before bold or light ones.
    for font in sorted(usable, key=lambda font: (font.name != families[0], font.weight != 400)):
        if not missing:
            break
        drawn = {c for c in missing if get_font(font.fname).get_char_index(ord(c))}
        if drawn and font.name not in families:
            families.append(font.name)
        missing -= drawn
    return families, missing
