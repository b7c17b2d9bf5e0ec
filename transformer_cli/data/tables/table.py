"""What the reader of every format gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from transformer_cli.system.files import read_lines

ANSWER_COLUMNS = ("output", "confidence", "unusual")  # what `decode` adds to a table


class Cells(NamedTuple):
    line: int
    cells: list[str]
    original: Any = None  # where the format knows more than text: a line of JSON, or Excel's cells

    @property
    def is_blank(self) -> bool:
        return not "".join(self.cells).strip()


class Unreadable(str):
    """A cell that holds no usable text, such as #DIV/0!. It knows why, in case it is asked for."""

    cause: str

    @classmethod
    def of(cls, shown: str, cause: str) -> "Unreadable":
        cell = cls(shown)
        cell.cause = cause
        return cell


@dataclass(frozen=True)
class Table:
    path: Path
    rows: Callable[[], Iterator[Cells]]  # each call reads the file afresh, so memory stays flat
    delimiter: str = ""  # by name
    names: list[str] | None = None  # of the columns, where the format itself gives them
    is_quoted: bool = True  # False where quotes are text like any other
    cells_can_shift: bool = True  # False where a stray delimiter cannot move a cell


Lines = Callable[[], Iterator[str]]


def lines_of(path: Path) -> Lines:
    """A pipe can be read only once, so its lines are kept."""
    if path.is_file():
        return lambda: read_lines(path)
    kept: Sequence[str] = list(read_lines(path))
    return lambda: iter(kept)
