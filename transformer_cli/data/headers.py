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


def is_header(top: Cells, below: Sequence[Cells]) -> bool:
    """Its cells are general names, or could be names and are unlike the rows below."""
    if added_columns(top.cells) or _has_index(top, below):
        return True
    names = {column: cell.strip() for column, cell in enumerate(top.cells) if cell.strip()}
    if not names or not all(map(POSSIBLE_NAME.fullmatch, names.values())):
        return False
    if all(map(GENERAL_NAME.fullmatch, names.values())):
        return True
    # In a workbook, a row ends at its last filled cell.
    rows = [row.cells + [""] * (len(top.cells) - len(row.cells)) for row in below]
    if len(rows) < FEWEST_ROWS:
        return False
    columns = ((name, [row[column] for row in rows]) for column, name in names.items())
    return any(_stands_out(*column) for column in columns) or _breaks_the_rewrite(top.cells, rows)


def _could_be_header(top: Cells, below: Sequence[Cells]) -> bool:
    """Its cells could be names, none recurs in its column, and none is a part of another."""
    names = {column: folded(cell) for column, cell in enumerate(top.cells) if cell.strip()}
    recurs = any(folded(row.at(column)) == name for column, name in names.items() for row in below)
    is_copied = any(part in whole for part, whole in permutations(names.values(), 2))
    are_names = len(names) > 1 and all(map(POSSIBLE_NAME.fullmatch, names.values()))
    return are_names and not recurs and not is_copied


def _stands_out(name: str, cells: Sequence[str]) -> bool:
    """Whether every other cell of its column has something that the name lacks."""
    filled = [cell.strip() for cell in cells if cell.strip()]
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
