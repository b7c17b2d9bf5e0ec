"""The parts of an .xlsx file, which is a zip archive of XML files.

Tags are matched as `{*}name`, since Excel's "strict" workbooks have a namespace of their own.
"""

import posixpath
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from zipfile import ZipFile

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from transformer_cli.data.tables.number_formats import NumberFormat

Element = Any  # of lxml
# A workbook gives these formats by number alone. openpyxl lacks Asia's dates, and garbles 44.
BUILT_IN = BUILTIN_FORMATS | {44: '"$"#,##0.00;"$"(#,##0.00);"$"-'}
BUILT_IN |= dict.fromkeys([*range(27, 37), *range(50, 59), *range(71, 82)], "yyyy-mm-dd")


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        [self.main] = self.linked("", "officeDocument").values()

    def xml(self, part: str) -> Element:
        return etree.fromstring(self.archive.read(part), etree.XMLParser(resolve_entities=False))

    def linked(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind that `part` refers to, by the ids that it knows them by."""
        folder, name = posixpath.split(part)
        links = posixpath.join(folder, "_rels", f"{name}.rels")
        found = {}
        for link in self.xml(links) if links in self.archive.namelist() else ():
            if link.get("Type", "").endswith(f"/{kind}"):
                target = posixpath.join("/", folder, link.get("Target").replace("\\", "/"))
                found[link.get("Id")] = posixpath.normpath(target).lstrip("/")
        return found

    def part_of(self, sheet: str) -> str:
        [entry] = (entry for entry in self._sheets if entry.get("name") == sheet)
        [link] = (value for name, value in entry.items() if name.endswith("}id"))
        return self.linked(self.main, "worksheet")[link]

    @property
    def active_sheet(self) -> str | None:
        names = {str(index): entry.get("name") for index, entry in enumerate(self._sheets)}
        return names.get(self._setting("workbookView", "activeTab"))

    @property
    def awaits_calculation(self) -> bool:
        return self._setting("calcPr", "fullCalcOnLoad") in ("1", "true")

    @cached_property
    def formats(self) -> dict[str, NumberFormat]:
        """By the number of the cell style. The styles that have no format are left out."""
        is_from_mac = self._setting("workbookPr", "date1904") in ("1", "true")
        epoch = MAC_EPOCH if is_from_mac else WINDOWS_EPOCH
        formats = {}
        for styles in map(self.xml, self.linked(self.main, "styles").values()):
            defined = styles.iterfind("{*}numFmts/{*}numFmt")
            codes = BUILT_IN | {int(f.get("numFmtId")): f.get("formatCode") for f in defined}
            for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                code = codes.get(int(style.get("numFmtId", 0)), "General")
                if code != "General":
                    formats[str(number)] = NumberFormat(code, str(number), epoch)
        return formats

    @cached_property
    def _workbook(self) -> Element:
        return self.xml(self.main)

    @property
    def _sheets(self) -> list[Element]:
        return self._workbook.findall("{*}sheets/{*}sheet")

    def _setting(self, tag: str, name: str) -> str:
        element = self._workbook.find(f".//{{*}}{tag}")
        return "" if element is None else element.get(name, "")


class SheetXml:
    """A sheet's rows, one at a time. After them, `rest` is the sheet without its rows."""

    def __init__(self, package: Package, sheet: str) -> None:
        self.package, self.part = package, package.part_of(sheet)
        self.rest: Element = None

    def __iter__(self) -> Iterator[tuple[int, Element]]:
        line = 0
        with self.package.archive.open(self.part) as stream:
            parser = etree.iterparse(stream, tag=["{*}row", "{*}sheetData"], resolve_entities=False)
            for _, element in parser:
                parent = element.getparent()
                if parent.tag.endswith("}sheetData"):
                    line = int(element.get("r", line + 1))
                    yield line, element
                    element.clear()
                    parent.remove(element)
            self.rest = parser.root


def cells_of(row: Element) -> Iterator[tuple[int, Element]]:
    """Each with its column, counting from 0. A cell with no address follows the one before it."""
    column = -1
    for cell in row.iterchildren("{*}c"):
        letters = cell.get("r", "").rstrip("0123456789")
        column = column_index_from_string(letters) - 1 if letters else column + 1
        yield column, cell
