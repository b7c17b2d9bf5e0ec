"""Grids labelled with tokens, laid out to fit the terminal without losing a cell in silence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from transformer_cli.views.console import visible

LONGEST_ROW_LABEL = 24
TALLEST_COLUMN_LABEL = 8
LONGEST_NUMBERS_LABEL = 10
MOST_CELLS_A_SIDE = 128
CELL = 2
GAP = 3
WORD = 3  # characters; labels that are longer on average are words

Cell = tuple[str, str]  # one or two characters, and their style

OPEN: Cell = ("■", "green")
MASKED: Cell = ("×", "dim red")


@dataclass(frozen=True)
class Grid:
    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[Cell]]
    row_notes: Sequence[str] = ()


@dataclass(frozen=True)
class Numbers:
    """A grid whose cells are numbers, already written out."""

    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[str]]


def mask_cells(mask: Sequence[Sequence[int | str]]) -> list[list[Cell]]:
    return [[OPEN if int(value) else MASKED for value in row] for row in mask]


def label(token: str) -> str:
    return "␣" if token == " " else visible(token)


def last_tokens(tokens: Sequence[str], width: int) -> str:
    """Of a prefix that grows at each step: as many as fit, and at least the newest."""
    shown = [label(token) for token in tokens[-width:]]
    while len(shown) > 1 and cell_len(" ".join(shown)) > width:
        del shown[0]
    return " ".join(shown if len(shown) == len(tokens) else ["…", *shown])


class Grids:
    """Side by side where they fit. A wide grid turns its labels upright, then splits."""

    def __init__(self, grids: Sequence[Grid | Numbers]) -> None:
        self.grids = grids

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, blocks = options.max_width, list[list[Text]]()
        for grid in self.grids:
            blocks += (
                _blocks(grid, width) if isinstance(grid, Grid) else _number_blocks(grid, width)
            )
        for number, shelf in enumerate(_shelves(blocks, width)):
            if number:
                yield Text()
            yield from _side_by_side(shelf)
        side = max(max(len(grid.rows), len(grid.columns)) for grid in self.grids)
        if side > MOST_CELLS_A_SIDE:
            yield Text(
                f"Only the first {MOST_CELLS_A_SIDE} of {side} positions are drawn. "
                "--format json has them all."
            )


def _blocks(grid: Grid, width: int) -> Iterator[list[Text]]:
    """A block is the lines of a grid, or of as many of its columns as fit in `width`."""
    rows = _row_labels(grid, width)
    columns = [label(column) for column in grid.columns[:MOST_CELLS_A_SIDE]]
    margin = max(map(cell_len, rows))
    room = width - margin - 1 - max((len(note) + 1 for note in grid.row_notes), default=0)

    def block(title: str, header: list[list[str]], sizes: list[int], first: int) -> list[Text]:
        lines = [Text(visible(title), "bold")]
        for labels in header:
            lines.append(
                Text(
                    " " * (margin + 1) + "".join(map(_padded, labels, sizes, strict=False)), "cyan"
                )
            )
        for index, row in enumerate(rows):
            line = Text.assemble(" " * (margin - cell_len(row)), (row, "cyan"), " ")
            for (glyph, style), size in zip(grid.cells[index][first:], sizes, strict=False):
                line.append(glyph, style).append(" " * (size - len(glyph)))
            if grid.row_notes:
                line.append(f" {grid.row_notes[index]}", "dim")
            lines.append(line)
        return lines

    # Among the wide columns of words, a narrow one would seem to be part of the next.
    are_words = sum(map(cell_len, columns)) > WORD * len(columns)
    sizes = [max(CELL + are_words, cell_len(column) + 1) for column in columns]
    if sum(sizes) <= room:
        yield block(grid.title, [columns], sizes, 0)
        return
    size = CELL + 1 if (CELL + 1) * len(columns) <= room else CELL
    parts = math.ceil(len(columns) / max(1, room // size))
    each = math.ceil(len(columns) / parts)  # so that the parts are about equally wide
    for first in range(0, len(columns), each):
        part = columns[first : first + each]
        title = grid.title
        if parts > 1:
            title += f" (keys {first}–{first + len(part) - 1} of {len(grid.columns)})"
        yield block(title, _upright(part), [size] * len(part), first)


def _number_blocks(grid: Numbers, width: int) -> Iterator[list[Text]]:
    """Likewise. Numbers stand to the right of their columns, which are wide enough for words."""
    rows = _row_labels(grid, width)
    cells = [row[:MOST_CELLS_A_SIDE] for row in grid.cells[:MOST_CELLS_A_SIDE]]
    columns = [_shortened(label(column), LONGEST_NUMBERS_LABEL) for column in grid.columns]
    margin = max(map(cell_len, rows))
    sizes = [max(map(cell_len, column)) + 2 for column in zip(columns, *cells, strict=False)]

    parts: list[list[int]] = [[]]
    for index, size in enumerate(sizes):
        if parts[-1] and margin + sum(sizes[n] for n in parts[-1]) + size > width:
            parts.append([])
        parts[-1].append(index)

    def line(texts: Sequence[str], part: list[int]) -> str:
        return "".join(_padded_left(texts[index], sizes[index]) for index in part)

    for part in parts:
        title = Text(grid.title + (", continued" if part[0] else ""), "bold")
        lines = [title, Text(" " * margin + line(columns, part), "cyan")]
        for row, numbers in zip(rows, cells, strict=True):
            lines.append(Text.assemble((_padded_left(row, margin), "cyan"), line(numbers, part)))
        yield lines


def _row_labels(grid: Grid | Numbers, width: int) -> list[str]:
    longest = min(LONGEST_ROW_LABEL, width // 3)
    return [_shortened(label(row), longest) for row in grid.rows[:MOST_CELLS_A_SIDE]]


def _upright(labels: Sequence[str]) -> list[list[str]]:
    """Header lines in which each label reads downwards and ends just above its column."""
    stacks = []
    for text in labels:
        letters: list[str] = []
        for character in text:
            if letters and not cell_len(character):  # an accent stays with its letter
                letters[-1] += character
            else:
                letters.append(character)
        too_tall = len(letters) > TALLEST_COLUMN_LABEL
        stacks.append([*letters[: TALLEST_COLUMN_LABEL - 1], "…"] if too_tall else letters)
    height = max(map(len, stacks))
    aligned = [[" "] * (height - len(stack)) + stack for stack in stacks]
    return [list(line) for line in zip(*aligned, strict=True)]


def _shelves(blocks: Sequence[list[Text]], width: int) -> Iterator[list[list[Text]]]:
    """A shelf is the blocks that stand side by side."""
    shelf: list[list[Text]] = []
    for block in blocks:
        if shelf and sum(_width(b) + GAP for b in shelf) + _width(block) > width:
            yield shelf
            shelf = []
        shelf.append(block)
    yield shelf


def _side_by_side(blocks: Sequence[list[Text]]) -> Iterator[Text]:
    widths = [_width(block) + GAP for block in blocks]
    for index in range(max(map(len, blocks))):
        line = Text()
        for block, width in zip(blocks, widths, strict=True):
            part = block[index] if index < len(block) else Text()
            line.append_text(part).append(" " * (width - part.cell_len))
        line.rstrip()
        yield line


def _width(block: Sequence[Text]) -> int:
    return max(line.cell_len for line in block)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _padded_left(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text


def _shortened(text: str, width: int) -> str:
    line = Text(text)
    line.truncate(width, overflow="ellipsis")
    return line.plain
