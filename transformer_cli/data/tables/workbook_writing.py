"""Writing cells into a copy of the user's workbook, or else into a new one.

openpyxl would lose charts, shapes and the results of formulas. So the one sheet's XML is edited,
and the other parts of the archive are copied as they are.
"""

import io
import re
from collections.abc import Iterator
from copy import deepcopy
from functools import cached_property
from itertools import count
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from lxml import etree
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.worksheet.cell_range import CellRange

from transformer_cli.data.tables.number_formats import NumberFormat
from transformer_cli.data.tables.table import Cells, Shown
from transformer_cli.data.tables.workbook import address
from transformer_cli.data.tables.writing import NewCell, NewCells, TableWriter
from transformer_cli.data.tables.xlsx import Element, Package, SheetXml, cells_of
from transformer_cli.errors import InputError

ROWS, COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767  # the most that Excel takes
NARROWEST, WIDEST = 12, 60  # of a new column, in characters
COLOUR = "FFFFEB9C"  # opaque, and a light yellow
# A control character is stored as _x0010_, so the underscore of such text must be stored so too.
TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")
NOT_IN_XML = re.compile("[\ufffe\uffff]")
# Excel's list of the cells with formulas, which it makes anew. A stale one counts as damage.
LINK_TO_CALCULATION_CHAIN = re.compile(rb"<[^<>]*calcChain\.xml[^<>]*/>")
UNFILTERED = (
    "Other cells stand between the sheet's filter and the new columns. Extend the filter over "
    "them before you sort, or the answers will stay behind."
)


class WorkbookWriter(TableWriter):
    def start(self) -> None:
        self.is_copy = self.source.path.suffix.lower() == ".xlsx"
        if self.source.sheet and not self.is_copy:
            self.notes.append(
                f"Only the values of that sheet are written, as {self.source.path} is no .xlsx."
            )
        if self.length > ROWS or len(self.names) > COLUMNS:
            raise InputError(
                f"A sheet holds {ROWS:,} rows and {COLUMNS:,} columns. Write a .csv or .tsv file."
            )
        # Taken now, since the user may sort and save it while the model works.
        self.original = self.source.path.read_bytes() if self.is_copy else b""
        self.cells: dict[int, NewCells] = {}  # by line
        self.styles: dict[NumberFormat, str] = {}  # in a new workbook
        self.coloured: set[tuple[int, int]] = set()  # by line and column
        self.widths: dict[int, int] = {}
        self.header_line, self.width = 0, len(self.names)
        self.in_use: set[int] = set()  # the columns that have a cell below the header

    def add(self, row: Cells, new: NewCells) -> None:
        line = self._line_for(row)
        self.cells[line] = new if self.is_copy else {**dict(enumerate(row.cells)), **new}
        self.width = max(self.width, len(row.cells))
        self.in_use.update(column for column, cell in enumerate(row.cells) if cell)
        for column, cell in self.cells[line].items():
            text = str(cell)
            self.widths[column] = max(self.widths.get(column, NARROWEST), len(text) + 2)
            if len(text) > CELL_CHARACTERS:
                fault = f"a cell is longer than Excel's limit of {CELL_CHARACTERS:,} characters"
            elif found := NOT_IN_XML.search(text):
                fault = f"a workbook cannot hold the character U+{ord(found[0]):X}"
            else:
                continue
            raise InputError(
                f"{self.source.path}, line {row.line}: {fault}. Write a .csv or .tsv file."
            )

    def add_header(self, row: Cells, new: NewCells) -> None:
        self.header_line = row.line
        self.add(row, new)
        self.in_use.clear()

    def colour(self, row: Cells, column: int) -> None:
        self.coloured.add((self._line_for(row), column))

    def finish(self) -> None:
        title = self.source.sheet or "Sheet1"
        original = io.BytesIO(self.original) if self.is_copy else self._empty_workbook(title)
        with ZipFile(original) as archive, ZipFile(self.stream, "w", ZIP_DEFLATED) as copy:
            package = Package(archive)
            sheet = SheetXml(package, title)
            palette = _Palette(package)
            edited = {sheet.part: self._sheet(sheet, palette)} | palette.edited_parts()
            for part in package.linked(sheet.part, "table").values():
                edited[part] = self._table(package.xml(part))
            for part in archive.namelist():
                content = edited.get(part) or archive.read(part)
                if part.endswith((".rels", "[Content_Types].xml")):
                    content = LINK_TO_CALCULATION_CHAIN.sub(b"", content)
                if not part.endswith("calcChain.xml"):
                    copy.writestr(part, content)

    def _line_for(self, row: Cells) -> int:
        return row.line if self.is_copy else len(self.cells) + 1

    def _empty_workbook(self, title: str) -> IO[bytes]:
        """It has a style for each number format that the cells need."""
        workbook, content = Workbook(write_only=True), io.BytesIO()
        sheet = workbook.create_sheet(title)
        cells = (cell for row in self.cells.values() for cell in row.values())
        for number_format in dict.fromkeys(c.number_format for c in cells if isinstance(c, Shown)):
            sample = WriteOnlyCell(sheet)
            sample.number_format = number_format.code or "General"
            workbook.epoch = max(workbook.epoch, number_format.epoch)
            self.styles[number_format] = str(sample.style_id)
        try:
            workbook.save(content)
            list(SheetXml(Package(ZipFile(content)), title))
        except etree.LxmlError:  # openpyxl goes by a temporary file, and does not check it
            raise OSError("the folder for temporary files is full") from None
        return content

    def _sheet(self, sheet: SheetXml, palette: _Palette) -> bytes:
        rows = io.BytesIO()
        for line, row in self._with_missing_rows(sheet):
            if self.cells.get(line):
                self._fill(row, line, palette)
            # lxml declares the namespaces again on each row. The sheet's own declarations do.
            text = etree.tostring(row, encoding="utf-8", with_tail=False)
            rows.write(_without_declarations(text, row.getroottree().getroot()))

        root = sheet.rest
        self._show_columns(root)
        for dimension in root.findall("{*}dimension"):
            dimension.set("ref", f"A1:{address(max(self.cells), self.width - 1)}")
        for auto_filter in root.findall("{*}autoFilter"):
            self._widen(auto_filter, may_skip=True)
        root.find("{*}sheetData").text = "ROWS"
        before, _, after = _as_file(root).partition(b"sheetData>ROWS")
        return b"".join([before, b"sheetData>", rows.getbuffer(), after])

    def _with_missing_rows(self, sheet: SheetXml) -> Iterator[tuple[int, Element]]:
        """The XML lists only the rows that have something in them."""
        last = 0
        for line, row in sheet:
            for missing in filter(self.cells.get, range(last + 1, line)):
                yield missing, _element("row", like=row)
            yield line, row
            last = line
        for missing in filter(self.cells.get, range(last + 1, max(self.cells) + 1)):
            yield missing, _element("row", like=sheet.rest)

    def _fill(self, row: Element, line: int, palette: _Palette) -> None:
        cells = dict(cells_of(row))
        # A new name looks like the name before it.
        names = [cell for cell in cells.values() if len(cell)] if line == self.header_line else []
        for column, value in self.cells[line].items():
            style = names[-1].get("s") if names else None
            cells[column] = self._cell(row, value, style)
            if (line, column) in self.coloured:
                palette.colour(cells[column])
        for column, cell in cells.items():
            cell.set("r", address(line, column))
        row[:] = [cells[column] for column in sorted(cells)]
        row.set("r", str(line))
        row.attrib.pop("spans", None)  # a hint of which columns are in use

    def _cell(self, row: Element, value: NewCell, style: str | None) -> Element:
        cell = _child(row, "c")
        if isinstance(value, Shown):
            style = self.styles.get(value.number_format, value.number_format.style)
            value = value.value
        if style:
            cell.set("s", style)
        if isinstance(value, int | float):
            _child(cell, "v").text = repr(value)
        elif value:
            cell.set("t", "inlineStr")  # text, even if it looks like a formula
            text = _child(_child(cell, "is"), "t")
            text.text = TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
            if value != value.strip():
                text.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        return cell

    def _show_columns(self, root: Element) -> None:
        """The columns that are written get a width that fits, even where they were hidden."""
        spans = root.find("{*}cols")
        if spans is None:
            spans = _child(root, "cols")
            root.find("{*}sheetData").addprevious(spans)
        for column, width in self.widths.items():
            number = column + 1
            for span in list(spans):  # one that covers this column is cut in two
                if int(span.get("min")) <= number <= int(span.get("max")):
                    spans.append(after := deepcopy(span))
                    span.set("max", str(number - 1))
                    after.set("min", str(number + 1))
            sizes = {"min": number, "max": number, "width": min(width, WIDEST), "customWidth": 1}
            _child(spans, "col").attrib.update({name: str(size) for name, size in sizes.items()})
        kept = [span for span in spans if int(span.get("min")) <= int(span.get("max"))]
        spans[:] = sorted(kept, key=lambda span: int(span.get("min")))

    def _widen(self, element: Element, may_skip: bool = False) -> range:
        """A filter takes in the new columns beside it, or sorting would leave them behind.

        One that `may_skip` also reaches over columns that are empty below the header.
        """
        area = CellRange(element.get("ref", "A1"))
        if area.min_row != self.header_line:
            return range(0)
        added = range(area.max_col, max(self.widths) + 1)
        between = set(added) - self.widths.keys()
        if between & self.in_use if may_skip else between:
            self.notes += [UNFILTERED] * (UNFILTERED not in self.notes)
            return range(0)
        area.expand(right=len(added))
        element.set("ref", area.coord)
        return added

    def _table(self, table: Element) -> bytes:
        """What Excel calls a table is a filter that also lists its columns."""
        columns = table.find("{*}tableColumns")
        ids = count(max(int(column.get("id")) for column in columns) + 1)
        for column in self._widen(table):
            _child(columns, "tableColumn").attrib.update(
                {"id": str(next(ids)), "name": self.names[column]}
            )
        columns.set("count", str(len(columns)))
        for auto_filter in table.findall("{*}autoFilter"):
            self._widen(auto_filter)
        return _as_file(table)


class _Palette:
    """A cell names its style by a number, so a coloured cell needs a coloured copy of that."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self.part = next(iter(package.linked(package.main, "styles").values()), "")
        self.copies: dict[str, str] = {}  # by the number of the original

    def colour(self, cell: Element) -> None:
        style = cell.get("s", "0")
        if style not in self.copies:
            self.copies[style] = self._add_copy(style)
        cell.set("s", self.copies[style])

    def edited_parts(self) -> dict[str, bytes]:
        return {self.part: _as_file(self._root)} if self.copies else {}

    @cached_property
    def _root(self) -> Element:
        return self.package.xml(self.part) if self.part else etree.Element("none")

    def _add_copy(self, style: str) -> str:
        fills, styles = self._root.find("{*}fills"), self._root.find("{*}cellXfs")
        if fills is None or styles is None:  # a workbook need not have styles
            return style
        pattern = _child(_child(fills, "fill"), "patternFill")
        pattern.set("patternType", "solid")
        _child(pattern, "fgColor").set("rgb", COLOUR)
        styles.append(copy := deepcopy(styles[int(style)]))
        copy.attrib.update({"fillId": str(len(fills) - 1), "applyFill": "1"})
        for listing in (fills, styles):
            listing.set("count", str(len(listing)))
        return str(len(styles) - 1)


def _namespace(element: Element) -> str:
    return element.tag[: element.tag.index("}") + 1]


def _child(parent: Element, name: str) -> Element:
    return etree.SubElement(parent, _namespace(parent) + name)


def _element(name: str, like: Element) -> Element:
    return etree.Element(_namespace(like) + name, nsmap=like.nsmap)


def _without_declarations(text: bytes, root: Element) -> bytes:
    for prefix, uri in root.nsmap.items():
        name = f"xmlns:{prefix}" if prefix else "xmlns"
        text = text.replace(f' {name}="{uri}"'.encode(), b"", 1)
    return text


def _as_file(root: Element) -> bytes:
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)
