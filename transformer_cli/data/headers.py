"""Whether the first row of a table names its columns."""

import re
from collections.abc import Callable, Sequence

from transformer_cli.data.tables.table import Cells
from transformer_cli.text.relations import copied_share

SOURCE_NAMES = "source|src|input|question|prompt|original|before|raw"
TARGET_NAMES = "target|tgt|trg|output|answer|response|completion|translation|after|result"
GENERAL_NAME = re.compile(
    rf"({SOURCE_NAMES}|{TARGET_NAMES}|text|sentence|column|label|id)([ _]?(text|sentence|\d))?",
    re.IGNORECASE,
)
POSSIBLE_NAME = re.compile(r"#|[^\W\d]+([ _-][^\W\d]+){0,3}( ?\d)?( \(.*\))?")
FEWEST_ROWS = 4  # below a header, to tell it from them
COMPARED_ROWS = 200


def is_header(top: Cells, below: Sequence[Cells]) -> bool:
    """Its cells are general names, or could be names and are unlike the rows below."""
    names = {column: cell.strip() for column, cell in enumerate(top.cells) if cell.strip()}
    if not names or not all(map(POSSIBLE_NAME.fullmatch, names.values())):
        return False
    if all(map(GENERAL_NAME.fullmatch, names.values())):
        return True
    # In a workbook, a row ends at its last filled cell.
    rows = [row.cells + [""] * (len(top.cells) - len(row.cells)) for row in below[:COMPARED_ROWS]]
    if len(rows) < FEWEST_ROWS:
        return False
    columns = ((name, [row[column] for row in rows]) for column, name in names.items())
    return any(_stands_out(*column) for column in columns) or _breaks_the_rewrite(top.cells, rows)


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
