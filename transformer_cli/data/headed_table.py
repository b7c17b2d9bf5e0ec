"""A table with its sheet, header and columns found. Training and decoding both read this."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from transformer_cli.config.schema import Layout
from transformer_cli.data.earlier_rounds import unnamed_groups
from transformer_cli.data.headers import (
    TITLE_ROWS,
    AddedColumns,
    added_columns,
    folded,
    guessed_header,
    row_with_names,
)
from transformer_cli.data.tables.opening import open_tables
from transformer_cli.data.tables.table import Cells, Shown, Table, Unreadable
from transformer_cli.data.tables.writing import from_csv_text
from transformer_cli.errors import InputError, excerpt
from transformer_cli.text.pairs import tidy

TOP_ROWS = 200  # enough to find the header
ATTRIBUTION = re.compile(r"CC[- ]BY|CC0|attribution|tatoeba|licen[cs]e", re.IGNORECASE)
ID_NAME = re.compile(r"id|#|no\.?|nr\.?|row|index|unnamed: \d+", re.IGNORECASE)
LINE_BREAK = re.compile(r"\r?\n")

Label = str | int  # a column's name, or its number counting from 1


@dataclass
class HeadedTable:
    """Columns count from 0 here."""

    table: Table
    top: list[Cells]  # the first rows that are not blank
    header: Cells | None = None
    notes: list[str] = field(default_factory=list)  # what was taken, for the user
    _formats_named: set[str | None] = field(default_factory=set)

    @cached_property
    def names(self) -> list[str]:
        return [cell.strip() for cell in self.header.cells] if self.header else []

    @cached_property
    def header_line(self) -> int:
        """The data is below it."""
        return self.header.line if self.header else 0

    @cached_property
    def added(self) -> list[AddedColumns]:
        """The columns that an earlier round of `decode` or `fill` seems to have added."""
        return added_columns(self.names) if self.header else unnamed_groups(self.table, self.top)

    @property
    def header_remark(self) -> str:
        shown = excerpt(", ".join(filter(None, self.names)), 60)
        return f"{self.table.path.name}, line {self.header_line} is taken as the header ({shown})."

    def body(self) -> Iterator[Cells]:
        return (row for row in self.table.rows() if row.line > self.header_line)

    def name(self, column: int) -> str:
        return self.names[column] if column < len(self.names) else ""

    def describe(self, column: int) -> str:
        return excerpt(self.name(column)) if self.name(column) else str(column + 1)

    def label(self, column: int) -> Label:
        """Its name, unless that would be taken for a number or for another column."""
        name = self.name(column)
        return name if re.search(r"\D", name) and self.names.count(name) == 1 else column + 1

    def prefix(self, column: int) -> str:
        """For the names of the columns that are added for this one."""
        return f"{self.name(column) or column + 1}_"

    def column(self, label: Label, width: int) -> int | None:
        """A name in other capitals will do. A number past the last column is a name, as 2025."""
        if isinstance(label, int) and 1 <= label <= width:
            return label - 1
        label = str(label)
        exact = [column for column, name in enumerate(self.names) if name == label]
        alike = [column for column, name in enumerate(self.names) if folded(name) == folded(label)]
        matches = exact or alike
        if len(matches) > 1:
            raise InputError(
                f"{self.table.path} has {len(matches)} columns named {excerpt(label)}. Give the "
                "number of one in place of its name."
            )
        return matches[0] if matches else None

    def columns_with_data(self, rows: Sequence[Cells], width: int) -> list[int]:
        """Not the empty ones, ids, attributions, or those that `decode` added."""
        idle = {column for group in self.added for column in group.columns}
        if self.header and width > 2:
            idle |= {column for column, name in enumerate(self.names) if ID_NAME.fullmatch(name)}
            idle |= (
                {0} if not self.names[0] and all(row.at(0).isdecimal() for row in rows) else set()
            )

        def has_text(column: int) -> bool:
            cells = (row.at(column) for row in rows if row.at(column).strip())
            return any(column < 2 or not ATTRIBUTION.search(cell) for cell in cells)

        return [column for column in range(width) if column not in idle and has_text(column)]

    def texts(self, row: Cells, columns: Sequence[int]) -> list[str]:
        """Each of those cells on one line."""
        texts = []
        for column in columns:
            cell = row.at(column)
            if type(cell) is not str:
                self._check(cell, row.line)
            if "\n" in cell:
                cell = LINE_BREAK.sub(" ", cell)
            if cell.startswith("'") and self.table.is_csv:
                cell = from_csv_text(cell)
            texts.append(tidy(cell))
        return texts

    def describe_columns(self) -> str:
        first = self.header or self.top[0]
        numbered = enumerate(first.cells[:12], start=1)
        cells = ", ".join(f"{number}: {excerpt(cell, 24)}" for number, cell in numbered)
        sheet = f"the sheet {excerpt(self.table.sheet)} of " if self.table.sheet else ""
        return f"{sheet}{self.table.path} {'has the columns' if self.header else 'starts'} {cells}"

    def _check(self, cell: str, line: int) -> None:
        path = self.table.path
        if isinstance(cell, Unreadable):
            raise InputError(f"{path}: {cell.cause}.")
        if not isinstance(cell, Shown) or cell.number_format.is_followed:
            return
        if (code := cell.number_format.code) not in self._formats_named:
            self._formats_named.add(code)
            cause = f"{excerpt(code)} cannot be followed" if code else "is known only in an .xlsx"
            self.notes.append(
                f"{path.name}, line {line}: the number format {cause}, so such cells are read as "
                f"plain numbers, like {cell}."
            )


def open_headed(
    path: Path,
    layout: Layout,
    key: str | None,
    known: Sequence[Sequence[Label]],
    fewest: int,
    expects_header: bool = False,
) -> HeadedTable:
    """`known` are sets of labels that the header may have. A table has `fewest` columns or more.

    `key` is how messages name the settings of `layout`, such as `task.train`, if it has any.
    """
    names = [[label for label in labels if isinstance(label, str)] for labels in known]
    names = list(filter(None, names))
    found = _choose_sheet(path, layout, key, names, fewest)
    if found.table.sheet:
        found.notes.append(f"Reading the sheet {excerpt(found.table.sheet)} of {path.name}.")
    is_guess = bool(found.top) and not found.header and layout.header is not False
    if is_guess:
        found.header = guessed_header(
            found.table, found.top, layout.header is True, key, expects_header
        )
    if not found.header:
        return found

    has_title = found.header.line > found.top[0].line
    for row in found.top if found.table.sheet else ():
        if row.line == found.header.line + 1 and row.cells == found.header.cells:
            found.header = row  # its cells are merged over several rows
    remarks = ["What is above it is passed over."] if has_title else []
    if is_guess and layout.header == "auto":
        remedy = f"set {key}.header to false" if key else "give `header=False`"
        remarks.append(f"If it is data, {remedy}.")
    if remarks:
        found.notes.append(" ".join([found.header_remark, *remarks]))
    return found


def _choose_sheet(
    path: Path, layout: Layout, key: str | None, names: Sequence[Sequence[str]], fewest: int
) -> HeadedTable:
    """The first that has the names; or else the first that has a table; or the fullest."""
    fullest = first_with_table = None
    for table in open_tables(path, layout, key):
        top = list(islice((row for row in table.rows() if not row.is_blank), TOP_ROWS))
        sheet = HeadedTable(table, top)
        if table.names and top:
            sheet.header = Cells(0, table.names)
        else:
            sheet.header = next(filter(None, (row_with_names(top, n) for n in names)), None)
        has_table = _has_table(table, top, fewest)
        if sheet.header or (has_table and not names):
            return sheet
        fullest = max(fullest or sheet, sheet, key=lambda each: sum(r.filled for r in each.top))
        first_with_table = first_with_table or (sheet if has_table else None)
    assert fullest
    return first_with_table or fullest


def _has_table(table: Table, top: Sequence[Cells], fewest: int) -> bool:
    """A cover has a few lines, and no header above them."""
    if sum(row.filled >= fewest for row in top) < 2:
        return False
    if len(top) > TITLE_ROWS:
        return True
    header = guessed_header(table, top, is_certain=False, key=None, is_likely=False)
    return header is not None and header.filled > 1
