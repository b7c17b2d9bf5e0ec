"""Sentence pairs from a tab-separated file, typed by hand or saved by a spreadsheet."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from transformer_cli.config.schema import Split
from transformer_cli.errors import InputError, excerpt
from transformer_cli.files import read_lines
from transformer_cli.tasks.examples import Example

QUOTED = r'"(?P<quoted>(?:[^"]|"")*+)"'
SPREADSHEET_CELL = re.compile(rf'(?:{QUOTED}|(?P<bare>[^"\t\n]*+))(?P<end>[\t\n])')
ATTRIBUTION = re.compile(r"CC[- ]BY|CC0|attribution|tatoeba|licen[cs]e", re.IGNORECASE)
COLUMN_NAME = re.compile(
    r"(source|target|src|tgt|trg|input|output|question|answer|prompt|response|text|sentence"
    r"|original|translation|en|de|fr|es|it|pt|nl|ru|zh|ja|ko|ar|english|german|french|spanish"
    r"|italian|portuguese|dutch|russian|chinese|japanese|korean|arabic|hindi)"
    r"([ _](text|sentence))?",
    re.IGNORECASE,
)


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_tsv(path: Path, split: Split, key: str) -> list[Example]:
    """`key` is the split's config key, which messages name."""
    rows = _rows(list(read_lines(path)), path, split, key)
    filled = [row for row in rows if any(cell.strip() for cell in row.cells)]
    if not filled:
        return []
    _check_widths(filled, path)
    first, second = _columns(filled, path, split, key)
    top = filled[0]
    if split.header == "auto" and all(
        COLUMN_NAME.fullmatch(top.cells[column].strip()) for column in (first, second)
    ):
        raise InputError(
            f"{path}, line {top.line} looks like a header. Set {key}.header to true, "
            "or to false if it is a sentence pair."
        )
    pairs = {row.line: (row.cells[first], row.cells[second]) for row in filled}
    return [
        Example(*pairs.get(row.line, ("", "")), row.line)
        for row in rows
        if not (split.header is True and row is top)
    ]


def _rows(lines: Sequence[str], path: Path, split: Split, key: str) -> list[Row]:
    """A spreadsheet wraps a cell in quotes and doubles those inside; other files do neither."""
    plain = [Row(number, line.split("\t")) for number, line in enumerate(lines, start=1)]
    if split.quoted is False or not any('"' in line for line in lines):
        return plain
    unquoted, misfit = _spreadsheet_rows(lines)
    if split.quoted is True:
        if misfit:
            raise InputError(
                f"{path}, line {misfit}: this is not how a spreadsheet writes quotes. "
                f"If quotes in this file are part of the text, set {key}.quoted to false."
            )
        return unquoted
    cells = [(row.line, cell) for row in plain for cell in row.cells]
    doubled = [n for n, cell in cells if '""' in cell[1:-1] and re.fullmatch(QUOTED, cell)]
    if misfit and not doubled:
        return plain
    if not misfit and (doubled or all(cell.startswith('"') for _, cell in cells if cell)):
        return unquoted
    line = doubled[0] if doubled else next(n for n, cell in cells if cell.startswith('"'))
    raise InputError(
        f"{path}, line {line}: cannot tell whether the quotes are part of the text. Set "
        f"{key}.quoted to true if a spreadsheet added them, or to false to keep them."
    )


def _spreadsheet_rows(lines: Sequence[str]) -> tuple[list[Row], int | None]:
    """The rows as a spreadsheet means them, and the first line that it cannot have written."""
    text = "\n".join(lines) + "\n"
    rows: list[Row] = []
    position, line, row_ended = 0, 1, True
    while position < len(text):
        cell = SPREADSHEET_CELL.match(text, position)
        if not cell:
            return rows, line
        if row_ended:
            rows.append(Row(line, []))
        content = cell["bare"] or cell["quoted"] or ""
        rows[-1].cells.append(content.replace('""', '"').replace("\n", " "))
        position, line, row_ended = cell.end(), line + cell[0].count("\n"), cell["end"] == "\n"
    return rows, None


def _check_widths(rows: Sequence[Row], path: Path) -> None:
    [(width, _)] = Counter(len(row.cells) for row in rows).most_common(1)
    if width == 1:
        line = next(row for row in rows if len(row.cells) == 1)
        raise InputError(
            f"{path}, line {line.line}: no tab in {excerpt(line.cells[0])}. "
            "Each line needs a source, a tab and a target."
        )
    for row in rows:
        if len(row.cells) != width:
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} tab-separated columns, "
                f"where most lines have {width}."
            )


def _columns(rows: Sequence[Row], path: Path, split: Split, key: str) -> tuple[int, int]:
    """The source's and the target's column, counting from 0."""
    width = len(rows[0].cells)
    if split.columns != "auto":
        if max(split.columns) > width:
            raise InputError(
                f"{key}.columns asks for column {max(split.columns)}, but {path} has {width}."
            )
        return split.columns[0] - 1, split.columns[1] - 1
    for row in rows[split.header is True :]:
        if any(cell.strip() and not ATTRIBUTION.search(cell) for cell in row.cells[2:]):
            raise InputError(
                f"{path}, line {row.line} has {width} columns. Say which hold the source and "
                f"the target, counting from 1, as in {key}.columns: [1, 2]."
            )
    return 0, 1
