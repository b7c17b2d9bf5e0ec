"""The sheets of a workbook as tables. A cell is read as the sheet shows it.

calamine reads the values of every kind of workbook. What it does not tell, which is the number
formats and whether a formula has a result, is looked up in the XML of an .xlsx file.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile
from zlib import error as DeflateError

import python_calamine as calamine
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import to_excel

from transformer_cli import limits
from transformer_cli.data.tables.number_formats import NumberFormat
from transformer_cli.data.tables.table import Cells, Table, Unreadable
from transformer_cli.data.tables.xlsx import Package, SheetXml, cells_of
from transformer_cli.errors import InputError, excerpt, first_line
from transformer_cli.system.files import describe

GENERAL, UNKNOWN = NumberFormat(), NumberFormat(None)
FORMAT_OF = {
    date: NumberFormat("yyyy-mm-dd"),
    datetime: NumberFormat("yyyy-mm-dd hh:mm:ss"),
    time: NumberFormat("hh:mm:ss"),
    timedelta: NumberFormat("[h]:mm:ss"),
}
DAMAGE = (
    *(calamine.CalamineError, BadZipFile, DeflateError),
    *(LookupError, OverflowError, SyntaxError, ValueError),  # lxml raises a SyntaxError
)

# By line and column: a cell's text where only the XML gives it, or else the format of its text.
Details = dict[int, dict[int, str | NumberFormat]]


def open_sheets(path: Path, wanted: str | None) -> Iterator[Table]:
    """The sheet that is `wanted`, or else every visible one, the active one first."""
    try:
        with ExitStack() as files:
            # An .xls file is no archive, but may have one inside it.
            is_archive = path.suffix.lower() != ".xls" and is_zipfile(path)
            package = _package(files.enter_context(ZipFile(path))) if is_archive else None
            workbook = files.enter_context(calamine.load_workbook(path))
            active = package.active_sheet if package else None
            for name in _sheet_names(workbook, wanted, active, path):
                details = _details(package, name, path) if package else {}
                sheet = workbook.get_sheet_by_name(
                    name, load_merged_cells=path.suffix.lower() != ".ods"
                )
                rows = _rows(sheet, details, GENERAL if package else UNKNOWN)
                yield Table(path, partial(iter, rows), sheet=name)
    except InputError:
        raise
    except calamine.PasswordError:
        raise InputError(f"{path} has a password. Save a copy without one.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {describe(error)}.") from None
    except DAMAGE as error:
        raise InputError(
            f"{path} is no {path.suffix} workbook, or is damaged ({first_line(error)}). "
            "Open it in a spreadsheet and save it as .xlsx."
        ) from None


def _package(archive: ZipFile) -> Package | None:
    """Other kinds of workbook are zip archives too."""
    if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
        raise InputError(
            f"{archive.filename} unpacks to more than the limit of {limits.WORKBOOK_BYTES:,} "
            "bytes. Save its sheet as CSV."
        )
    package = Package(archive) if "_rels/.rels" in archive.namelist() else None
    return package if package and package.main.endswith(".xml") else None


def _sheet_names(workbook: Any, wanted: str | None, active: str | None, path: Path) -> list[str]:
    sheets = [s for s in workbook.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    visible = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
    if not visible:
        raise InputError(f"{path} has no visible sheet of cells.")
    if wanted is None:
        return sorted(visible, key=lambda name: name != active)
    by_number = {str(number): name for number, name in enumerate(visible, start=1)}
    by_name = {sheet.name.casefold(): sheet.name for sheet in sheets}
    if name := (by_number | by_name).get(wanted.casefold()):
        return [name]
    names = ", ".join(map(excerpt, visible))
    raise InputError(f"{path} has no sheet {excerpt(wanted)}. Its sheets are {names}.")


def _details(package: Package, sheet: str, path: Path) -> Details:
    details: Details = defaultdict(dict)
    formulas: dict[tuple[int, int], str | None] = {}  # with their stored results
    width = 0
    for line, row in SheetXml(package, sheet):
        for column, cell in cells_of(row):
            if not len(cell):  # it has a style, and nothing in it
                continue
            width = max(width, column + 1)
            _check_size(line, width, path)
            is_number = cell.get("t", "n") == "n"
            number_format = package.formats.get(cell.get("s", "0"))
            if cell[0].tag.endswith("}f"):
                formulas[line, column] = (cell.findtext("{*}v") or None) if is_number else "text"
                details[line][column] = GENERAL  # so that the cell counts even if it shows nothing
            if number_format and not is_number:
                details[line][column] = number_format
            elif number_format:
                with suppress(ValueError):
                    details[line][column] = number_format.show(float(cell.findtext("{*}v", "")))

    # A program that cannot calculate stores no results, or stores 0 for each.
    has_no_results = package.awaits_calculation and set(formulas.values()) <= {None, "0"}
    for (line, column), result in formulas.items():
        if result is None or has_no_results:
            cause = (
                f"cell {address(line, column)} is a formula with no stored result. Open the "
                "workbook in a spreadsheet program, have it calculate, and save it"
            )
            details[line][column] = Unreadable.of("#N/A", cause)
    return details


def _check_size(lines: int, columns: int, path: Path) -> None:
    if lines * columns > limits.SHEET_CELLS:
        raise InputError(
            f"{path} has a sheet that reaches to {address(lines, columns - 1)}, past the limit of "
            f"{limits.SHEET_CELLS:,} cells. Clear what is not needed, or save it as CSV."
        )


def _rows(sheet: Any, details: Details, plain: NumberFormat) -> list[Cells]:
    """A row ends at its last cell that is in use. `plain` is for numbers with no details."""
    grid = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid += [[] for _ in range(len(grid), max(details, default=0))]
    rows = []
    for line, values in enumerate(grid, start=1):
        while values and values[-1] == "":
            values.pop()
        row = Cells(line, [_text(value, line, n, plain) for n, value in enumerate(values)])
        for column, detail in details.get(line, {}).items():
            if isinstance(detail, str):
                _put(row, column, detail)
            else:
                text = row.at(column)
                _put(row, column, detail.show_text(text) if text and type(text) is str else text)
        rows.append(row)

    # A merged cell stands in each of its rows. It takes up its other columns, but is not repeated.
    with suppress(calamine.MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            for row in rows[top : bottom + 1]:
                _put(row, right, row.at(right))
                _put(row, left, rows[top].at(left))
    return rows


def _put(row: Cells, column: int, text: str) -> None:
    row.cells.extend([""] * (column + 1 - len(row.cells)))
    row.cells[column] = text


def _text(value: Any, line: int, column: int, plain: NumberFormat) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return plain.show(float(value)) if math.isfinite(value) else str(value)
    if isinstance(value, calamine.CellError):
        cause = f"cell {address(line, column)} holds the error {value.value}"
        return Unreadable.of(value.value, cause)
    return FORMAT_OF[type(value)].show(to_excel(value))


def address(line: int, column: int) -> str:
    return f"{get_column_letter(column + 1)}{line}"
