"""A TSV, CSV or JSON Lines file as rows of cells, typed by hand or saved by a program."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from transformer_cli.config.schema import Split
from transformer_cli.errors import InputError, excerpt
from transformer_cli.files import content_suffix, read_lines

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
DELIMITERS = {"tab": "\t", "comma": ",", "semicolon": ";"}
NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class Cells(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not "".join(self.cells).strip()


class Table(NamedTuple):
    rows: list[Cells]
    delimiter: str = ""  # by name
    names: list[str] | None = None  # of the columns, where the format itself gives them


def read_table(path: Path, split: Split, key: str) -> Table:
    """`key` is the split's config key, which messages name."""
    lines, suffix = list(read_lines(path)), content_suffix(path)
    if suffix in JSON_SUFFIXES:
        return _json_table(lines, path)
    delimiter: str = split.delimiter
    if delimiter == "auto":
        delimiter = _csv_delimiter(lines, path, key) if suffix == ".csv" else "tab"
    mark = DELIMITERS[delimiter]
    plain = [Cells(number, line.split(mark)) for number, line in enumerate(lines, start=1)]
    if split.quoted is False or not any('"' in line for line in lines):
        return Table(plain, delimiter)
    unquoted, misfit = _unquoted(lines, mark)
    if split.quoted == "auto" and delimiter == "tab":
        if not _spreadsheet_quoted(plain, unquoted, misfit, path, key):
            return Table(plain, delimiter)
    elif misfit:
        raise InputError(
            f"{path}, line {misfit}: this is not how a spreadsheet writes quotes. "
            f"If quotes in this file are part of the text, set {key}.quoted to false."
        )
    return Table(unquoted, delimiter)


def _unquoted(lines: Sequence[str], mark: str) -> tuple[list[Cells], int | None]:
    """The rows as a spreadsheet means them, and the first line that it cannot have written."""
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=mark, strict=True, skipinitialspace=mark != "\t")
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(Cells(line, [cell.replace("\n", " ") for cell in cells]))
            line = reader.line_num + 1
    except csv.Error:
        return rows, line
    return rows, None


def _spreadsheet_quoted(
    plain: Sequence[Cells], unquoted: Sequence[Cells], misfit: int | None, path: Path, key: str
) -> bool:
    """A spreadsheet wraps a cell in quotes and doubles those inside; other TSVs do neither."""
    cells = [(row.line, cell) for row in plain for cell in row.cells if cell]
    doubled = [n for n, cell in cells if re.fullmatch(r'"[^"]*+(""[^"]*+)++"', cell)]
    read = {cell for row in unquoted for cell in row.cells}
    could_be = not misfit and not any('"' in cell and cell in read for _, cell in cells)
    if not could_be and not doubled:
        return False
    if could_be and (doubled or all(cell.startswith('"') for _, cell in cells)):
        return True
    line = doubled[0] if doubled else next(n for n, cell in cells if cell.startswith('"'))
    raise InputError(
        f"{path}, line {line}: cannot tell whether the quotes are part of the text. Set "
        f"{key}.quoted to true if a spreadsheet added them, or to false to keep them."
    )


def _csv_delimiter(lines: Sequence[str], path: Path, key: str) -> str:
    """The one that cuts the most rows into equally many cells."""

    def fit(name: str) -> int:
        widths = (len(row.cells) for row in _unquoted(lines, DELIMITERS[name])[0])
        return max(Counter(width for width in widths if width > 1).values(), default=0)

    fits = Counter({name: fit(name) for name in ("comma", "semicolon", "tab")})
    (best, rows), (second, others), _ = fits.most_common()
    if rows and rows == others:
        raise InputError(
            f"{path}: every row has a {best} and a {second}. Say which divides the columns, "
            f"as in {key}.delimiter: {second}."
        )
    return best


def _json_table(lines: Sequence[str], path: Path) -> Table:
    records: dict[int, dict[str, str]] = {}
    for number, line in enumerate(lines, start=1):
        try:
            # Numbers stay as they are written.
            record = json.loads(line, parse_int=str, parse_float=str) if line.strip() else {}
            records[number] = dict(_json_cells(record, ""))
        except (ValueError, RecursionError):
            raise InputError(
                f"{path}, line {number}: {excerpt(line)} is not a whole JSON value. "
                "JSON Lines has one object on each line."
            ) from None
        if NOT_TEXT.search("".join(records[number].values())):
            raise InputError(f"{path}, line {number} has an escape that is no character.")
    orders = Counter(tuple(record) for record in records.values()).most_common()
    names = list(dict.fromkeys(name for order, _ in orders for name in order))
    rows = [Cells(n, [record.get(name, "") for name in names]) for n, record in records.items()]
    return Table(rows, names=names)


def _json_cells(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Nested keys are joined by dots, and a list's items are numbered from 1."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, start=1):
            yield from _json_cells(inner, f"{name}.{key}" if name else str(key))
    else:
        text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
        yield name, text.replace("\r\n", " ").replace("\n", " ")
