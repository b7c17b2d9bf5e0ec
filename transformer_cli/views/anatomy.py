"""A model's parts, shapes and position signal."""

import math

from rich.text import Text

from transformer_cli.inspection.anatomy import Anatomy, PositionSignal
from transformer_cli.views.console import console, show, table

SHADES = "·░▒▓█"
MOST_ROWS = 24
BAR = 30
MARGIN = 5


def show_anatomy(anatomy: Anatomy) -> None:
    parts = table("part", "parameters", "share", "", numbers=["parameters", "share"])
    for name, count in anatomy.parts.items():
        share = count / anatomy.parameters
        parts.add_row(name, f"{count:,}", f"{share:.1%}", Text("█" * round(share * BAR), "cyan"))
    parts.add_row("total", f"{anatomy.parameters:,}", "100%", style="bold")
    shapes = table("one forward pass", "shape", "axes")
    for shape in anatomy.shapes:
        shapes.add_row(shape.tensor, str(tuple(shape.sizes)), ", ".join(shape.axes))
    shapes.padding = (0, 1, 0, 0)
    show(parts, "", shapes, "")
    if anatomy.positions:
        _show_positions(anatomy.positions)
    else:
        show("model.positions is none: nothing tells the encoder the order of the words.")


def _show_positions(signal: PositionSignal) -> None:
    room, columns = console().width - MARGIN, len(signal.values[0])
    stride, repeat = math.ceil(columns / room), max(1, min(4, room // columns))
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
