"""Which row of a table, if any, names its columns."""

import re
from collections.abc import Callable, Sequence
from itertools import permutations
from typing import NamedTuple

from transformer_cli.data.tables.table import Cells, Table
from transformer_cli.errors import InputError
from transformer_cli.text.relations import copied_share

SOURCE_NAMES = "source|src|input|question|prompt|original|before|raw"
TARGET_NAMES = "target|tgt|trg|output|answer|response|completion|translation|after|result"
GENERAL_NAME = re.compile(
    rf"({SOURCE_NAMES}|{TARGET_NAMES}|text|sentence|column|label|id)([ _]?(text|sentence|\d))?",
    re.IGNORECASE,
)
POSSIBLE_NAME = re.compile(r"#|[^\W\d]+([ _-][^\W\d]+){0,3}( ?\d)?( \(.*\))?")
YEAR = re.compile(r"(19|20)\d\d")
FEWEST_ROWS = 4  # below a header, to tell it from them
TITLE_ROWS = 10  # at most, above a header
ADDED_NAMES = ("output", "confidence", "unusual")  # the columns that `decode` and `fill` add


def folded(name: str) -> str:
    return name.strip().casefold()


class AddedColumns(NamedTuple):
    columns: range
    prefix: str  # such as `city_`, in a table with several answer columns


def added_columns(names: Sequence[str]) -> list[AddedColumns]:
    """Each group that `decode` or `fill` added. A name that was taken has a number."""
    stems = [re.sub(r"_\d+$", "", name.strip()) for name in names]
    groups = []
    for start, stem in enumerate(stems):
        prefix, end = stem.removesuffix(ADDED_NAMES[0]), start + len(ADDED_NAMES)
        if stems[start:end] == [prefix + name for name in ADDED_NAMES]:
            groups.append(AddedColumns(range(start, end), prefix))
    return groups


def _has_index(top: Cells, below: Sequence[Cells]) -> bool:
    """pandas numbers its rows in a first column that has no name."""
    is_unnamed = top.at(0) in ("", "Unnamed: 0")  # the second, once pandas has read it back
    others_are_named = len(top.cells) > 2 and all(top.cells[1:])
    is_numbered = bool(below) and all(row.at(0).isdecimal() for row in below)
    return is_unnamed and others_are_named and is_numbered


def row_with_names(rows: Sequence[Cells], names: Sequence[str]) -> Cells | None:
    """The first that has them all, unless it is a row of data that happens to hold a name."""
    wanted = set(map(folded, names))
    for index, row in enumerate(rows):
        if wanted <= set(map(folded, row.cells)):
            return row if len(wanted) > 1 or _is_title(rows[:index], row) else None
    return None


def _is_title(above: Sequence[Cells], header: Cells) -> bool:
    """A title is a few rows that are narrower than the header, or have a gap below them."""
    if not above:
        return True
    is_narrower = all(row.filled < header.filled for row in above)
    has_gap = above[-1].line + 1 < header.line and not any("\n" in c for c in above[-1].cells)
    return len(above) <= TITLE_ROWS and (is_narrower or has_gap)


def guessed_header(
    table: Table, rows: Sequence[Cells], is_certain: bool, key: str | None, is_likely: bool
) -> Cells | None:
    """Where no names are known. `is_certain` says that there is a header.

    Where one `is_likely`, a row is taken for it unless something speaks against that.
    """
    # A title fills one cell, where a header fills several.
    first = next((n for n, row in enumerate(rows[: TITLE_ROWS + 1]) if row.filled > 1), 0)
    if table.delimiter and sum(len(row.cells) == 1 for row in rows) > len(rows) / 2:
        first = 0  # there is only one column
    elif not is_header(rows[first], rows[first + 1 :]):
        first = _below_labelled_values(rows) or first
    top, below = rows[first], rows[first + 1 :]
    if not is_certain:
        is_found = is_header(top, below) or (is_likely and _could_be_header(top, below))
        return top if is_found else None
    if key and below and is_header(below[0], []):
        raise InputError(
            f"{table.path}, line {top.line} looks like a title above the header. Remove it, or "
            f"give {key}.columns by name."
        )
    return top


def _below_labelled_values(rows: Sequence[Cells]) -> int | None:
    """The place of a header that has narrower rows above it, such as `Rate` beside `0.19`."""
    widths = [row.filled for row in rows[: TITLE_ROWS + 1]]
    widest = widths.index(max(widths))
    return widest if is_header(rows[widest], rows[widest + 1 :]) else None


class _FirstRow:
    """The cells of a row that may be the header, by kind. Each kind is keyed by column."""

    def __init__(self, top: Cells, below: Sequence[Cells]) -> None:
        self.below = below
        self.names: dict[int, str] = {}
        self.years: dict[int, str] = {}
        self.others: dict[int, str] = {}
        for column, cell in enumerate(map(str.strip, top.cells)):
            under = self.under(column)
            is_beside_the_table = len(under) < FEWEST_ROWS <= len(below) / 2
            if POSSIBLE_NAME.fullmatch(cell):
                self.names[column] = cell
            elif _is_year(cell) and sum(map(_is_year, under)) < len(under) / 2:
                self.years[column] = cell
            elif cell and not (is_beside_the_table and top.filled > 2):
                self.others[column] = cell

    def under(self, column: int) -> list[str]:
        return [row.at(column).strip() for row in self.below if row.at(column).strip()]

    @property
    def has_data(self) -> bool:
        """Whether a cell is no name, and is made like one in its column."""
        others = self.others.items()
        return any(_kinds(cell) in map(_kinds, self.under(column)) for column, cell in others)

    @property
    def is_mostly_names(self) -> bool:
        most = len(self.names) + len(self.years) > len(self.others)
        return bool(self.names) and most and not self.has_data

    @property
    def standing_out(self) -> int:
        return sum(_stands_out(name, self.under(column)) for column, name in self.names.items())


def is_header(top: Cells, below: Sequence[Cells]) -> bool:
    """Its cells are general names, or could be names and are unlike the rows below."""
    if added_columns(top.cells) or _has_index(top, below):
        return True
    first = _FirstRow(top, below)
    if not first.is_mostly_names:
        return False
    if all(map(GENERAL_NAME.fullmatch, first.names.values())):
        return True
    # In a workbook, a row ends at its last filled cell.
    rows = [row.cells + [""] * (len(top.cells) - len(row.cells)) for row in below]
    if len(rows) < FEWEST_ROWS:
        return False
    return bool(first.standing_out) or _breaks_the_rewrite(top.cells, rows)


def _could_be_header(top: Cells, below: Sequence[Cells]) -> bool:
    """Its cells could be names, none recurs in its column, and none is a part of another."""
    first = _FirstRow(top, below)
    names = {column: folded(name) for column, name in first.names.items()}
    recurs = any(name in map(folded, first.under(column)) for column, name in names.items())
    is_copied = any(part in whole for part, whole in permutations(names.values(), 2))
    are_names = first.is_mostly_names and top.filled > 1
    # Two names that stand out outweigh such as `10` and `20`, which look like their columns.
    is_unlike_the_rows = first.standing_out >= (2 if first.has_data else 1)
    return is_unlike_the_rows or (are_names and not recurs and not is_copied)


def _is_year(text: str) -> bool:
    return bool(YEAR.fullmatch(text))


def _kinds(text: str) -> set[str]:
    """Its signs, with `a` for any letters and `9` for any digits."""
    return {"a" if c.isalpha() else "9" if c.isdigit() else c for c in text}


def _stands_out(name: str, filled: Sequence[str]) -> bool:
    """Whether every other cell of its column has something that the name lacks."""
    traits: list[Callable[[str], bool]] = [
        lambda text: any(map(str.isdigit, text)),
        lambda text: bool(re.search(r"[^\w\s]", text)),
        lambda text: " " in text,
        str.isupper,
        str.islower,
    ]
    is_long_enough = len(filled) >= FEWEST_ROWS
    return is_long_enough and any(all(map(trait, filled)) and not trait(name) for trait in traits)


def _breaks_the_rewrite(top: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether each last cell is made from the cells before it, but the first row's is not."""

    def share(cells: Sequence[str]) -> float:
        return copied_share(" ".join(cells[:-1]), cells[-1])

    shares = [share(row) for row in rows if row[-1].strip()]
    return len(shares) >= FEWEST_ROWS and share(top) < min(shares) - 0.2
