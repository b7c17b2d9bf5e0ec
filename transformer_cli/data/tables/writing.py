"""Writing a table back with further columns. Text stays text, whatever a spreadsheet would run."""

import codecs
import csv
import io
import json
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import IO, Any

from transformer_cli.data.tables.delimited import DELIMITERS
from transformer_cli.data.tables.table import Cells, Table, Unreadable
from transformer_cli.errors import InputError
from transformer_cli.system.files import content_suffix

FORMULA_START = re.compile(r"\s*[=+\-@]")
PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?")
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f]")
EXCEL_ROWS, EXCEL_CELL_CHARACTERS = 1_048_576, 32_767

NewCells = Sequence[str | float | None]


def as_csv_text(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run it as a formula."""
    return f"'{text}" if FORMULA_START.match(text) and not PLAIN_NUMBER.fullmatch(text) else text


class TableWriter(ABC):
    guarded = 0  # new cells that were given an apostrophe

    def __init__(self, stream: IO[bytes], source: Table, names: Sequence[str]) -> None:
        """`names` are those of the source's columns, and then of the new ones."""
        self.stream, self.source, self.names = stream, source, names
        self.start()

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def add(self, row: Cells, new: NewCells) -> None:
        """`row` has a cell for each of the source's columns, unless `new` is empty."""

    def add_header(self, row: Cells, new: NewCells) -> None:
        self.add(row, new)

    @abstractmethod
    def finish(self) -> None: ...


class TsvWriter(TableWriter):
    def start(self) -> None:
        self.text = io.TextIOWrapper(self.stream, self._encoding(), newline="")
        self.quoting = csv.writer(self.text, delimiter="\t", lineterminator="\n")

    def add(self, row: Cells, new: NewCells) -> None:
        cells = [*row.cells, *("" if cell is None else str(cell) for cell in new)]
        if self.source.delimiter == "tab" and not self.source.is_quoted:
            self.text.write("\t".join(cells) + "\n")
        else:
            self.quoting.writerow(cells)

    def finish(self) -> None:
        self.text.detach()

    def _encoding(self) -> str:
        """Excel reads UTF-8 only after a byte-order mark, so a file that had one keeps it."""
        if not self.source.path.is_file():
            return "utf-8"
        with self.source.path.open("rb") as stream:
            return "utf-8-sig" if stream.read(3) == codecs.BOM_UTF8 else "utf-8"


class CsvWriter(TsvWriter):
    def start(self) -> None:
        super().start()
        is_from_csv = content_suffix(self.source.path) == ".csv"
        delimiter = DELIMITERS[self.source.delimiter] if is_from_csv else ","
        self.quoting = csv.writer(self.text, delimiter=delimiter)

    def add(self, row: Cells, new: NewCells) -> None:
        safe = [as_csv_text(cell) if isinstance(cell, str) else cell for cell in new]
        self.guarded += sum(map(operator.ne, safe, new))
        self.quoting.writerow([*row.cells, *safe])


class JsonLinesWriter(TableWriter):
    def start(self) -> None: ...

    def add(self, row: Cells, new: NewCells) -> None:
        line = row.original.strip() if isinstance(row.original, str) else ""
        if line.startswith("{") and not row.is_blank:
            # The line itself is kept, with its nesting and its way of writing numbers.
            added = self._as_json(self.names[len(self.names) - len(new) :], new)
            line = f"{line[:-1]}, {added[1:]}" if new else line
        elif not row.is_blank:
            line = self._as_json(self.names, [*row.cells, *new])
        self.stream.write(f"{line}\n".encode())

    def add_header(self, row: Cells, new: NewCells) -> None:
        """Each line has the names."""

    def finish(self) -> None: ...

    def _as_json(self, names: Sequence[str], cells: NewCells) -> str:
        return json.dumps(dict(zip(names, cells, strict=False)), ensure_ascii=False)


class ExcelWriter(TableWriter):
    def start(self) -> None:
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

        self.workbook, self.make_cell = Workbook(write_only=True), WriteOnlyCell
        self.sheet, self.rows = self.workbook.create_sheet(), 0

    def add(self, row: Cells, new: NewCells) -> None:
        self.rows += 1
        if self.rows > EXCEL_ROWS:
            raise InputError(f"A sheet holds {EXCEL_ROWS:,} rows. Write a .csv or .tsv file.")
        cells = [self._cell(value, row.line) for value in (*row.cells, *new)]
        originals = row.original if isinstance(row.original, tuple) else ()
        for column, original in enumerate(originals[: len(row.cells)]):
            # Numbers and dates stay what they were, so that they still sort and add up.
            if original.data_type in "nbd" and not isinstance(row.cells[column], Unreadable):
                cells[column] = self.make_cell(self.sheet, original.value)
                cells[column].number_format = original.number_format or "General"
        self.sheet.append(cells)

    def finish(self) -> None:
        self.workbook.save(self.stream)

    def _cell(self, value: str | float | None, line: int) -> Any:
        if not value or not isinstance(value, str):
            return None if value == "" else value
        if len(value) > EXCEL_CELL_CHARACTERS:
            raise InputError(
                f"{self.source.path}, line {line}: a cell is longer than Excel's limit of "
                f"{EXCEL_CELL_CHARACTERS:,} characters. Write a .csv or .tsv file."
            )
        text = CONTROL_CHARACTER.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
        if not text.startswith(("=", "#")):
            return text
        cell = self.make_cell(self.sheet, text)
        cell.data_type = "s"  # openpyxl would take it for a formula or an error
        return cell


WRITERS: dict[str, type[TableWriter]] = {
    ".csv": CsvWriter,
    ".tsv": TsvWriter,
    ".jsonl": JsonLinesWriter,
    ".xlsx": ExcelWriter,
}
