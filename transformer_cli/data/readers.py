"""Sentence pairs from two columns of a table, or from aligned files."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from transformer_cli.config.schema import Split
from transformer_cli.data.examples import Row
from transformer_cli.data.tables import Cells, Table, read_table
from transformer_cli.errors import InputError, excerpt
from transformer_cli.files import read_lines

ATTRIBUTION = re.compile(r"CC[- ]BY|CC0|attribution|tatoeba|licen[cs]e", re.IGNORECASE)
SOURCE_NAMES = "source|src|input|question|prompt|original"
TARGET_NAMES = "target|tgt|trg|output|answer|response|completion|translation"
COLUMN_NAME = re.compile(
    rf"({SOURCE_NAMES}|{TARGET_NAMES}|text|sentence|column)([ _]?(text|sentence|\d))?",
    re.IGNORECASE,
)


def read_aligned(source: Path, targets: Sequence[Path]) -> list[Row]:
    """A row for each line of each target."""
    sources, columns = list(read_lines(source)), [list(read_lines(path)) for path in targets]
    for path, column in zip(targets, columns, strict=True):
        check_aligned(source, len(sources), path, len(column))
    name = str(source)
    return [Row(text, c[n], n + 1, name) for n, text in enumerate(sources) for c in columns]


def check_aligned(source: Path, sources: int, target: Path, targets: int) -> None:
    if sources != targets:
        raise InputError(
            f"{source} has {sources:,} lines and {target} has {targets:,}. "
            "Each line of one must translate the same line of the other."
        )


def read_columns(path: Path, split: Split, key: str) -> list[Row]:
    """`key` is the split's config key, which messages name."""
    table = read_table(path, split, key)
    filled = [row for row in table.rows if not row.is_blank]
    if not filled:
        return []
    names, header_line = table.names, 0
    if names is None:
        if header := _header(filled, split):
            names, header_line = [cell.strip() for cell in header.cells], header.line
            filled = [row for row in filled if row.line >= header_line]
        _check_widths(filled, table, path)
    body = [row for row in filled if row.line > header_line]
    first, second = _columns(body or filled, names, path, split, key, bool(table.names))
    if not table.names and body:
        _check_top(filled[0] if header_line else None, body[0], (first, second), path, split, key)
    pairs = {row.line: (row.cells[first], row.cells[second]) for row in body}
    name = str(path)
    rows = (row for row in table.rows if row.line > header_line)
    return [Row(*pairs.get(row.line, ("", "")), row.line, name) for row in rows]


def _header(rows: Sequence[Cells], split: Split) -> Cells | None:
    """With named columns, it is the first row that has the names, below whatever title."""
    if split.columns != "auto" and (names := {c for c in split.columns if isinstance(c, str)}):
        return next((row for row in rows if names <= set(map(str.strip, row.cells))), rows[0])
    return rows[0] if split.header is True else None


def _check_widths(rows: Sequence[Cells], table: Table, path: Path) -> None:
    """Columns at the end that are empty throughout, as from a stray delimiter, do not count."""
    used = max(n for row in rows for n, cell in enumerate(row.cells, start=1) if cell.strip())
    widths = [min(len(row.cells), max(used, 2)) for row in rows]
    [(usual, _)] = Counter(widths).most_common(1)
    for row, width in zip(rows, widths, strict=True):
        if width == 1:
            raise InputError(
                f"{path}, line {row.line}: no {table.delimiter} in {excerpt(row.cells[0])}. Each "
                f"line needs a source, a {table.delimiter} and a target."
                + (" CSV must be named .csv, and JSON Lines .jsonl." if usual == 1 else "")
            )
        if width != usual:
            raise InputError(
                f"{path}, line {row.line}: {width} {table.delimiter}-separated columns, "
                f"where most lines have {usual}."
            )


def _columns(
    rows: Sequence[Cells], names: list[str] | None, path: Path, split: Split, key: str, keyed: bool
) -> tuple[int, int]:
    """The source's and the target's column, counting from 0. JSON's are `keyed`, not ordered."""
    width = min(len(row.cells) for row in rows)
    listed = f"the columns {', '.join(map(excerpt, names[:12]))}" if names else f"{width} columns"
    if split.columns != "auto":
        found = []
        for column in split.columns:
            labels = range(1, width + 1) if isinstance(column, int) else (names or [])[:width]
            matches = [index for index, label in enumerate(labels) if label == column]
            if len(matches) != 1:
                raise InputError(
                    f"{key}.columns asks for column {column}, but {path} has {listed}."
                )
            found += matches
        return found[0], found[1]
    for row in rows:
        if width < 2 or any(c.strip() and not ATTRIBUTION.search(c) for c in row.cells[2:]):
            raise InputError(
                f"{path}, line {row.line} has {listed}. Say which hold the source and the "
                f"target, by name or counting from 1, as in {key}.columns: [1, 2]."
            )
    if (
        keyed
        and names
        and re.match(f"({TARGET_NAMES}).*\t({SOURCE_NAMES})", "\t".join(names[:2]).lower())
    ):
        return 1, 0
    return 0, 1


def _check_top(
    header: Cells | None, top: Cells, columns: tuple[int, int], path: Path, split: Split, key: str
) -> None:
    """A header must not be taken for a pair, nor a title for the header."""
    is_names = all(COLUMN_NAME.fullmatch(top.cells[column].strip()) for column in columns)
    if header and (is_names or not any(header.cells[1:])):
        raise InputError(
            f"{path}, line {header.line} looks like a title above the header. Remove it, or give "
            f"{key}.columns by name."
        )
    if is_names and not header and split.header == "auto":
        raise InputError(
            f"{path}, line {top.line} looks like a header. Set {key}.header to true, "
            "or to false if it is a sentence pair."
        )
