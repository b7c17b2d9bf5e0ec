"""What the reader of every format gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from transformer_cli.system.files import content_suffix, read_lines

if TYPE_CHECKING:
    from transformer_cli.data.tables.number_formats import NumberFormat


class Cells(NamedTuple):
    line: int
    cells: list[str]
    original: Any = None  # of JSON, which knows more than text

    @property
    def is_blank(self) -> bool:
        return not "".join(self.cells).strip()

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    def at(self, column: int) -> str:
        """A row that ends early has empty cells."""
        return self.cells[column] if column < len(self.cells) else ""


class Unreadable(str):
    """A cell that holds no usable text, such as #DIV/0!. It knows why, in case it is asked for."""

    cause: str

    @classmethod
    def of(cls, shown: str, cause: str) -> Unreadable:
        cell = cls(shown)
        cell.cause = cause
        return cell


class Shown(str):
    """A workbook's number or date as text. It remembers the value, which may have more digits."""

    __slots__ = ("number_format", "value")
    number_format: NumberFormat
    value: float


@dataclass(frozen=True)
class Table:
    path: Path
    rows: Callable[[], Iterator[Cells]]  # each call reads a text file afresh, so memory stays flat
    delimiter: str = ""  # by name; only a file that has one can have its cells shifted by a stray
    names: list[str] | None = None  # of the columns, where the format itself gives them
    sheet: str | None = None  # of a workbook
    is_quoted: bool = True  # False where quotes are text like any other
    hint: str = ""  # a first line such as `sep=;`, which tells Excel the delimiter

    @property
    def is_csv(self) -> bool:
        return content_suffix(self.path) == ".csv"


Lines = Callable[[], Iterator[str]]


def lines_of(path: Path) -> Lines:
    """A pipe can be read only once, so its lines are kept."""
    if path.is_file():
        return lambda: read_lines(path)
    kept: Sequence[str] = list(read_lines(path))
    return lambda: iter(kept)
