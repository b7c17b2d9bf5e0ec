"""A model's parts, shapes and position signal."""

import math

from rich.text import Text

from transformer_cli.inspection.anatomy import Anatomy, PositionSignal
from transformer_cli.views.console import console, show, table

SHADES = "·░▒▓█"
MOST_ROWS = 18
MARGIN = 5


def show_anatomy(anatomy: Anatomy) -> None:
    rows = table(
        "one forward pass", "shape", "axes after batch", "parameters", numbers=["parameters"]
    )
    rows.padding = (0, 0, 0, 0)
    for shape in anatomy.shapes:
        count = sum(anatomy.parts.get(part, 0) for part in shape.parts)
        sizes, axes = "×".join(map(str, shape.sizes)), ", ".join(shape.axes[1:])
        rows.add_row(shape.tensor, Text(sizes, "cyan"), axes, f"{count:,}" if count else "")
    rows.add_row("total", "", "", f"{anatomy.parameters:,}", style="bold")
    show(
        rows,
        "Parameters are summed over the layers. Q, K, V include the map that joins the",
        "heads; memory and decoder output count layer norms. See also --positions.",
    )


def show_positions(signal: PositionSignal | None) -> None:
    if not signal:
        show("model.positions is none: nothing tells the encoder the order of the words.")
        return
    room, columns = console().width - MARGIN, len(signal.values[0])
    stride = math.ceil(columns / room)  # of too many columns, some are skipped
    repeat = max(1, min(4, room // columns))  # and a few are drawn wider
    rows = [row[::stride] for row in signal.values[:MOST_ROWS]]
    lowest, highest = min(map(min, rows)), max(map(max, rows))

    def shade(value: float) -> str:
        share = (value - lowest) / (highest - lowest or 1)
        return SHADES[min(len(SHADES) - 1, int(share * len(SHADES)))] * repeat

    show(Text(signal.title, "bold"))
    for index, row in enumerate(rows):
        cells = ("".join(map(shade, row)), "yellow")
        show(Text.assemble((f"{index:>{MARGIN - 1}} ", "cyan"), cells))
    down = f"Down: {signal.row_name} 0 to {len(rows) - 1}"
    down += f" of {len(signal.values)}" if len(rows) < len(signal.values) else ""
    across = f"Across: {signal.column_name} 0 to {columns - 1}"
    across += f", one in every {stride}" if stride > 1 else ""
    show(f"{down}. {across}.", f"{SHADES} runs from {lowest:.2f} to {highest:.2f}.")
