"""The three columns that `decode` and `fill` add, as a later round finds them in a table.

They may be replaced only while they hold just what was written. Names cannot show that, so each
group is remembered by a fingerprint of its cells.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from transformer_cli.data.headers import ADDED_NAMES, AddedColumns
from transformer_cli.data.tables.table import Cells, Shown, Table
from transformer_cli.data.tables.writing import NewCell, from_csv_text
from transformer_cli.system.outputs import is_remembered, remember

CONFIDENCE = re.compile(r"0([.,]\d+)?|1([.,]0+)?")


class Fingerprint:
    """A sum of the rows' hashes, so that sorting the rows does not change it."""

    def __init__(self) -> None:
        self.total = 0

    def add(self, output: NewCell = "", confidence: NewCell = "", unusual: NewCell = "") -> None:
        cells = [from_csv_text(str(output)).strip(), _confidence(confidence), str(unusual).strip()]
        if any(cells):
            self.total += int.from_bytes(hashlib.sha256(repr(cells).encode()).digest())

    def remember(self) -> None:
        remember(str(self.total))


def is_unedited(rows: Iterable[Cells], columns: range) -> bool:
    """Whether these columns hold what the program wrote, or nothing at all."""
    fingerprint = Fingerprint()
    for row in rows:
        fingerprint.add(*map(row.at, columns))
    return not fingerprint.total or is_remembered(str(fingerprint.total))


def unnamed_groups(table: Table, top: Sequence[Cells]) -> list[AddedColumns]:
    """In a table with no header. `top` has its first rows."""
    groups: list[AddedColumns] = []
    width = max((len(row.cells) for row in top), default=0)
    # A text file has all three cells, where a workbook's row ends at its last filled one.
    for start in range(1, width if table.sheet else width - len(ADDED_NAMES) + 1):
        columns = range(start, start + len(ADDED_NAMES))
        if (groups and start in groups[-1].columns) or not _could_be_added(top, start):
            continue
        if (answer := _repeated_column(table, start)) is not None:
            groups.append(AddedColumns(columns, prefix=f"{answer + 1}_"))
        elif is_unedited(table.rows(), columns):
            groups.append(AddedColumns(columns, prefix=""))
    return groups


def _could_be_added(rows: Sequence[Cells], start: int) -> bool:
    """Outputs, and beside them confidences or nothing."""
    confidences = filter(None, (_confidence(row.at(start + 1)) for row in rows))
    return any(row.at(start) for row in rows) and all(map(CONFIDENCE.fullmatch, confidences))


def _repeated_column(table: Table, start: int) -> int | None:
    """`fill` repeats the user's answers among its outputs, with a confidence of 1."""
    repeats: Counter[int] = Counter()
    certain = 0
    for row in table.rows():
        if row.at(start) and _confidence(row.at(start + 1)) == "1":
            certain += 1
            repeats.update(column for column in range(start) if row.at(column) == row.at(start))
    return next((column for column, count in repeats.most_common(1) if count > certain / 2), None)


def _confidence(cell: NewCell) -> str:
    """The same whether a spreadsheet saved it as 1, 1.0, 1,00 or 100%."""
    text = str(cell.value if isinstance(cell, Shown) else "" if cell is None else cell).strip()
    return f"{float(text.replace(',', '.')):g}" if CONFIDENCE.fullmatch(text) else text
