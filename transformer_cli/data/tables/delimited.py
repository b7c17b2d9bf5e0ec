"""TSV and CSV files as tables, typed by hand or saved by a program."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, tee
from pathlib import Path

from transformer_cli.config.schema import Layout
from transformer_cli.data.tables.dictionary import dictionary_rows, is_dictionary
from transformer_cli.data.tables.table import Cells, Lines, Table, lines_of
from transformer_cli.errors import InputError
from transformer_cli.system.files import content_suffix

DELIMITERS = {"tab": "\t", "comma": ",", "semicolon": ";"}
EXCEL_HINTS = {f"sep={mark}": name for name, mark in DELIMITERS.items()}  # as a first line
SAVE_AGAIN = "Open it in a spreadsheet and save it as .xlsx, or put each input on a line of a .txt."
TOP_LINES = 1000  # enough to tell the delimiter
CONFIDENCE_WITH_COMMA = re.compile(r";[01],\d+;")
WITH_DOUBLED_QUOTES = re.compile(r'"[^"]*+(""[^"]*+)++"')


def open_delimited(path: Path, layout: Layout, key: str | None) -> Table:
    lines = lines_of(path)
    top = list(islice(lines(), TOP_LINES))
    hinted = EXCEL_HINTS.get(top[0].strip('"')) if top else None
    is_csv = content_suffix(path) == ".csv"
    delimiter: str = layout.delimiter
    if delimiter == "auto" and is_csv:
        delimiter = hinted or _likeliest_delimiter(top, layout.quoted is not False, path, key)
    elif delimiter == "auto":
        delimiter = hinted or ("space" if is_dictionary(top) else "tab")
    if delimiter == "space":
        return Table(path, lambda: dictionary_rows(lines()), delimiter)

    mark, skipped = DELIMITERS[delimiter], 1 if hinted else 0
    quoted = layout.quoted
    if quoted == "auto":
        quoted = delimiter != "tab" or _has_spreadsheet_quotes(lines, path, key)
    read = partial(_unquoted, path=path, key=key) if quoted else _split

    def rows() -> Iterator[Cells]:
        return islice(read(lines(), mark), skipped, None)

    return Table(path, rows, delimiter, is_quoted=quoted, hint=top[0] if hinted else "")


def _split(lines: Iterable[str], mark: str) -> Iterator[Cells]:
    for number, line in enumerate(lines, start=1):
        yield Cells(number, line.split(mark))


def _unquoted(lines: Iterable[str], mark: str, path: Path, key: str | None) -> Iterator[Cells]:
    """The rows as a spreadsheet means them. A quoted cell may go on over several lines."""
    ended, written = tee(line + "\n" for line in lines)
    # People type a space after the comma, even before a quote.
    reader = csv.reader(ended, delimiter=mark, strict=True, skipinitialspace=mark != "\t")
    line = 1
    try:
        for cells in reader:
            row_lines = list(islice(written, reader.line_num + 1 - line))
            yield Cells(line, _with_leading_spaces(cells, row_lines, mark))
            line = reader.line_num + 1
    except csv.Error as error:
        raise _NotQuoted(f"{path}, line {line}: {_cause(error, key)}") from None


def _with_leading_spaces(cells: list[str], lines: list[str], mark: str) -> list[str]:
    """So that a table can be written back with every cell as it was."""
    if not any(f"{mark} " in line or line.startswith(" ") for line in lines):
        return cells
    exact = next(csv.reader(lines, delimiter=mark))
    is_same = [cell.lstrip(" ") for cell in exact] == [cell.lstrip(" ") for cell in cells]
    return exact if is_same else cells


class _NotQuoted(InputError):
    pass


def _cause(error: csv.Error, key: str | None) -> str:
    if "new-line character" in str(error):
        return "a carriage return (CR) stands inside the line. Remove it, or quote its cell."
    if "field limit" in str(error):
        return (
            f"a cell is longer than the limit of {csv.field_size_limit():,} characters, or its "
            "opening quote is never closed."
        )
    remedy = f"If quotes in this file are part of the text, set {key}.quoted to false."
    return f"this is not how a spreadsheet writes quotes. {remedy if key else SAVE_AGAIN}"


def _likeliest_delimiter(top: list[str], quoted: bool, path: Path, key: str | None) -> str:
    """The one that cuts the most rows into equally many cells."""
    top = [CONFIDENCE_WITH_COMMA.sub(";;", line) for line in top]  # that comma divides nothing
    fits: Counter[str] = Counter()
    for name in ("comma", "semicolon", "tab"):
        mark, widths = DELIMITERS[name], list[int]()
        with suppress(_NotQuoted):  # the rows before a fault still count
            for row in _unquoted(top, mark, path, key) if quoted else _split(top, mark):
                if not row.is_blank:
                    widths.append(len(row.cells))
        cut = Counter(width for width in widths if width > 1)
        # In a file of one column, a mark here and there is part of the text.
        is_stray = cut.total() <= len(widths) / 2 and (cut.total() < 2 or widths[0] == 1)
        fits[name] = 0 if is_stray else max(cut.values())
    (best, rows), (second, other_rows), _ = fits.most_common()
    if rows and rows == other_rows:
        remedy = f"Say which divides the columns, as in {key}.delimiter: {second}."
        raise InputError(
            f"{path}: every row has a {best} and a {second}. {remedy if key else SAVE_AGAIN}"
        )
    return best


def _has_spreadsheet_quotes(lines: Lines, path: Path, key: str | None) -> bool:
    """A spreadsheet wraps a TSV's cell in quotes and doubles those inside. Others do neither."""
    if not any('"' in line for line in lines()):
        return False

    def cells() -> Iterator[tuple[int, str]]:
        return ((row.line, cell) for row in _split(lines(), "\t") for cell in row.cells if cell)

    doubled = next((line for line, cell in cells() if WITH_DOUBLED_QUOTES.fullmatch(cell)), None)
    could_be = _could_be_quoted(lines, path, key)
    if not could_be and not doubled:
        return False
    if could_be and (doubled or all(cell.startswith('"') for _, cell in cells())):
        return True
    if could_be and _misfits(_unquoted(lines(), "\t", path, key)) < _misfits(_split(lines(), "\t")):
        return True  # the quotes hold together a cell that has a line break or a tab
    line = doubled or next(line for line, cell in cells() if cell.startswith('"'))
    remedy = f"Set {key}.quoted to true if a spreadsheet added them, or to false to keep them."
    raise InputError(
        f"{path}, line {line}: cannot tell whether the quotes are part of the text. "
        f"{remedy if key else SAVE_AGAIN}"
    )


def _misfits(rows: Iterable[Cells]) -> int:
    """How many rows have more or fewer cells than most."""
    widths = Counter(len(row.cells) for row in rows if not row.is_blank)
    return widths.total() - max(widths.values(), default=0)


def _could_be_quoted(lines: Lines, path: Path, key: str | None) -> bool:
    """No spreadsheet leaves a quote in a cell that it did not wrap."""
    as_written = _split(lines(), "\t")
    try:
        for row in _unquoted(lines(), "\t", path, key):
            written = next(raw for raw in as_written if raw.line == row.line)
            if any('"' in cell and cell in written.cells for cell in row.cells):
                return False
    except _NotQuoted:
        return False
    return True
