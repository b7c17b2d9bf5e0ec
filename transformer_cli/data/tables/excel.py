"""The first sheet of an Excel workbook as a table. A cell is read as the sheet shows it."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from itertools import repeat
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from transformer_cli.data.tables.table import Cells, Table, Unreadable
from transformer_cli.errors import InputError
from transformer_cli.system.files import describe

# Such as 00000 for a postal code, #,##0.00 or 0%.
PLAIN_NUMBER_FORMAT = re.compile(
    r"(?P<commas>#,##)?(?P<whole>0+)(\.(?P<decimals>0+))?(?P<percent>%)?"
)
GROUPED_DIGITS = re.compile(r"0+(\\?[- ]0+)+")  # such as 000-00-0000
ESCAPED_CHARACTER = re.compile(r"_x(00[01][0-9A-F])_")  # how a workbook stores control characters


def open_workbook(path: Path) -> Table:
    return Table(path, lambda: _rows(path), "column", cells_can_shift=False)


def _rows(path: Path) -> Iterator[Cells]:
    # openpyxl gives either formulas or their stored results. The formulas are read only as far as
    # it takes to tell an empty cell from a formula that has no result.
    with closing(_sheet_rows(path, results=False)) as sheet:
        formula_rows = enumerate(sheet, start=1)
        for number, row in enumerate(_sheet_rows(path, results=True), start=1):
            formulas: Any = repeat(None)
            if any(map(_may_lack_its_result, row)):
                formulas = next(own for line, own in formula_rows if line == number)
            yield Cells(number, list(map(_text, row, formulas)), row)


def _may_lack_its_result(cell: Any) -> bool:
    is_stored = hasattr(cell, "coordinate")
    return is_stored and cell.value is None and cell.data_type == "n"


def _sheet_rows(path: Path, results: bool) -> Any:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            workbook = load_workbook(path, read_only=True, data_only=results)
        with closing(workbook):
            sheet = next(own for own in workbook.worksheets if own.sheet_state == "visible")
            sheet.reset_dimensions()  # some programs store a wrong size
            yield from sheet.iter_rows()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {describe(error)}.") from None
    except (BadZipFile, KeyError, SyntaxError, ValueError, StopIteration):
        raise InputError(
            f"{path} is no .xlsx workbook, or is damaged or has a password. Save it again."
        ) from None


def _text(cell: Any, formula: Any) -> str:
    value = cell.value
    if value is None and formula is not None and formula.data_type == "f":
        cause = (
            f"cell {formula.coordinate} is a formula with no stored result. Open the workbook in "
            "a spreadsheet program and save it"
        )
        return Unreadable.of(str(formula.value), cause)
    if value is None:
        return ""
    if cell.data_type == "e":
        return Unreadable.of(value, f"cell {cell.coordinate} holds the error {value}")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, date | time | timedelta):
        return _moment(value)
    return ESCAPED_CHARACTER.sub(lambda code: chr(int(code[1], 16)), str(value))


def _number(value: float, number_format: str) -> str:
    if GROUPED_DIGITS.fullmatch(number_format) and value == int(value) >= 0:
        return _in_groups(int(value), number_format.replace("\\", ""))
    shortest = Decimal(f"{value:.15g}")  # Excel keeps 15 digits, so 0.1 + 0.2 shows as 0.3
    plain = PLAIN_NUMBER_FORMAT.fullmatch(number_format)
    if not plain:
        return f"{shortest:f}"
    scaled = shortest * 100 if plain["percent"] else shortest
    decimals = len(plain["decimals"] or "")
    rounded = scaled.scaleb(decimals).to_integral_value(ROUND_HALF_UP).scaleb(-decimals)
    width = len(plain["whole"]) + (decimals and decimals + 1)
    return f"{rounded:0{width}{',' if plain['commas'] else ''}.{decimals}f}{plain['percent'] or ''}"


def _in_groups(value: int, pattern: str) -> str:
    """Digits fill the pattern's zeros from the right. Any that are left over go in front."""
    digits = list(str(value).zfill(pattern.count("0")))
    filled = [digits.pop() if mark == "0" else mark for mark in reversed(pattern)]
    return "".join([*digits, *reversed(filled)])


def _moment(value: date | time | timedelta) -> str:
    """How a date shows depends on the reader's country, so it is read in ISO form."""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
