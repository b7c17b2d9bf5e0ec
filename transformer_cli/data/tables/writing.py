"""Writing a table back with further columns. Text stays text, whatever a spreadsheet would run."""

import codecs
import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import IO

from transformer_cli.data.tables.delimited import DELIMITERS
from transformer_cli.data.tables.json_lines import with_values
from transformer_cli.data.tables.table import Cells, Shown, Table

WRITTEN_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")
FORMULA_START = re.compile(r"'*\s*[=+\-@]")  # even behind apostrophes, so that ours can be undone
PLAIN_NUMBER = re.compile(r"-\d[\d.,]*([eE][+-]?\d+)?")

NewCell = str | float | None
NewCells = Mapping[int, NewCell]  # by column, counting from 0


def as_csv_text(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would run it as a formula."""
    return f"'{text}" if FORMULA_START.match(text) and not PLAIN_NUMBER.fullmatch(text) else text


def from_csv_text(text: str) -> str:
    return text[1:] if text.startswith("'") and as_csv_text(text[1:]) == text else text


class TableWriter(ABC):
    def __init__(self, stream: IO[bytes], source: Table, names: Sequence[str], length: int) -> None:
        """`names` are those of all the columns to be written, and `length` counts the rows."""
        self.stream, self.source, self.names, self.length = stream, source, names, length
        self.guarded = 0  # cells that were given an apostrophe
        self.notes: list[str] = []
        self.start()

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def add(self, row: Cells, new: NewCells) -> None:
        """The `new` cells go beside the row's, or in their place."""

    def add_header(self, row: Cells, new: NewCells) -> None:
        self.add(row, new)

    def colour(self, row: Cells, column: int) -> None:  # noqa: B027 (most formats have no colours)
        """Marks a new cell of the row that is added next."""

    @abstractmethod
    def finish(self) -> None: ...

    def _joined(self, cells: Sequence[str], new: NewCells) -> list[NewCell]:
        padding = [""] * (len(self.names) - len(cells)) if new else []
        joined: list[NewCell] = [*cells, *padding]
        for column, cell in new.items():
            joined[column] = cell
        return joined

    def _in_full(self, row: Cells) -> list[str]:
        """A text file has no number formats, so a digit that is not written is lost."""
        if not self.source.sheet:
            return row.cells
        return [c.number_format.in_full(c.value) if isinstance(c, Shown) else c for c in row.cells]


class TsvWriter(TableWriter):
    def start(self) -> None:
        self.text = io.TextIOWrapper(self.stream, self._encoding(), newline="")
        self.quoting = csv.writer(self.text, delimiter="\t", lineterminator="\n")

    def add(self, row: Cells, new: NewCells) -> None:
        cells = self._joined(self._in_full(row), new)
        if self.source.delimiter == "tab" and not self.source.is_quoted:
            self.text.write("\t".join(["" if cell is None else str(cell) for cell in cells]) + "\n")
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
        self.delimiter = DELIMITERS[self.source.delimiter] if self.source.is_csv else ","
        self.quoting = csv.writer(self.text, delimiter=self.delimiter)
        if self.source.is_csv and self.source.hint:
            self.text.write(f"{self.source.hint}\r\n")

    def add(self, row: Cells, new: NewCells) -> None:
        cells = self._in_full(row)
        if not self.source.delimiter:  # in a workbook or in JSON, no spreadsheet ran this text
            cells = [self._guard(cell) for cell in cells]
        joined = self._joined(cells, new)
        for column, cell in new.items():
            if cell and isinstance(cell, str):
                joined[column] = self._guard(cell)
            elif isinstance(cell, float) and self.delimiter == ";":
                # Semicolons divide the cells where the comma is the decimal sign.
                joined[column] = str(cell).replace(".", ",")
        self.quoting.writerow(joined)

    def _guard(self, text: str) -> str:
        if not FORMULA_START.match(text):
            return text
        safe = as_csv_text(text)
        self.guarded += safe != text
        return safe

    def _encoding(self) -> str:
        return "utf-8-sig" if self.source.sheet else super()._encoding()


class JsonLinesWriter(TableWriter):
    def start(self) -> None:
        self.encoder = json.JSONEncoder(ensure_ascii=False)

    def add(self, row: Cells, new: NewCells) -> None:
        if row.original and row.original.startswith("{"):
            values = {self.names[column]: cell for column, cell in new.items()}
            line = with_values(row.original, values)
        elif row.is_blank:
            line = ""
        else:
            cells = self._joined(self._in_full(row), new)
            line = self.encoder.encode(dict(zip(self.names, cells, strict=False)))
        self.stream.write(f"{line}\n".encode())

    def add_header(self, row: Cells, new: NewCells) -> None:
        """Each line has the names."""

    def finish(self) -> None: ...


def writer_for(suffix: str) -> type[TableWriter]:
    if suffix == ".xlsx":
        from transformer_cli.data.tables.workbook_writing import WorkbookWriter  # slow to import

        return WorkbookWriter
    return {".csv": CsvWriter, ".tsv": TsvWriter, ".jsonl": JsonLinesWriter}[suffix]
