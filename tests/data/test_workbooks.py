"""A workbook's cells are read as its sheet shows them."""

from datetime import date, datetime
from zipfile import ZipFile

import pytest
from helpers import data_of
from workbooks import edit_part, save_workbook

from transformer_cli import limits
from transformer_cli.config.schema import Split, TextConfig
from transformer_cli.data.corpus import Corpus
from transformer_cli.data.splits import read_split
from transformer_cli.data.tables.number_formats import NumberFormat
from transformer_cli.errors import InputError
from transformer_cli.runs.migration import FormerTextTask
from transformer_cli.text.pairs import Row

SHEET = "xl/worksheets/sheet1.xml"


def pairs(name="a.xlsx", **keys):
    return read_split(Split(file=name, **keys), "train")


def read(name="a.xlsx", **keys):
    return [(row.source, row.target) for row in pairs(name, **keys).rows]


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (12345678901234, "General", "12345678901234"),
        (501, "00000", "00501"),
        (-5, "000", "-005"),
        (1234.5, "#,##0.00", "1,234.50"),
        (42, "0,000", "0,042"),
        (0.5, "#.##", ".5"),
        (0.125, "0.0%", "12.5%"),
        (1234567, '0.0,,"M"', "1.2M"),
        (12345678, r"000\-00\-0000", "012-34-5678"),
        (5949767890, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(594) 976-7890"),
        (9767890, r"[<=9999999]###\-####;\(###\)\ ###\-####", "976-7890"),
        (612345678, '0#" "##" "##" "##" "##', "06 12 34 56 78"),
        (612345678, r"00\.00\.00\.00\.00", "06.12.34.56.78"),
        (42, '"INV-"0000', "INV-0042"),
        (10 / 3, "$#,##0.00", "$3.33"),
        (-3, r"#,##0.00\ [$€-407];[Red]\(0\)", "(3)"),
        (3, r"#,##0.00\ [$€-407]", "3.00 €"),
        (0, '0;-0;"nil"', "nil"),
        (1.5, 'General" m"', "1.5 m"),
        (1.5, "[h]:mm", "36:00"),
        (45000.5, "d mmm", "2023-03-15 12:00:00"),
    ],
)
def test_number_formats(value, code, text):
    assert NumberFormat(code).show(value) == text


def test_each_kind_of_cell():
    cells = {
        "007": "007",
        "42": 42.0,
        "INV-0042": (42, '"INV-"0000'),
        "No. x": ("x", '"No. "@'),
        "TRUE": True,
        "1938-11-08": date(1938, 11, 8),
        "1938-11-08 09:30:00": datetime(1938, 11, 8, 9, 30),
    }
    save_workbook("a.xlsx", Sheet=[["x1", cell] for cell in cells.values()])
    assert [target for _, target in read()] == list(cells)


def test_a_format_that_cannot_be_followed_is_named():
    save_workbook("a.xlsx", Sheet=[["x1", (0.5, "# ?/?")]])
    assert read() == [("x1", "0.5")] and "'# ?/?' cannot be followed" in pairs().notes[-1]


@pytest.mark.parametrize("number", [31, 57, 58])
def test_the_built_in_dates_of_asia(number):
    save_workbook("a.xlsx", Sheet=[["x1", (45000, "0.00")]])
    edit_part("a.xlsx", "xl/styles.xml", 'numFmtId="2"', f'numFmtId="{number}"')
    assert read() == [("x1", "2023-03-15")]


@pytest.mark.parametrize(
    ("cell", "cause"), [("=A2", "B2 is a formula"), ("#N/A", "B2 holds the error")]
)
def test_a_cell_without_a_value_is_refused_by_name(cell, cause):
    save_workbook("a.xlsx", Sheet=[["a1", "b1"], ["a2", cell]])
    with pytest.raises(InputError, match=cause):
        read()


def test_a_stored_zero_is_no_result_until_the_workbook_is_calculated():
    save_workbook("a.xlsx", Sheet=[["a1", "=1-1"]])
    edit_part("a.xlsx", SHEET, "<v></v>|<v/>", "<v>0</v>")
    with pytest.raises(InputError, match="B1 is a formula"):
        read()
    edit_part("a.xlsx", "xl/workbook.xml", 'fullCalcOnLoad="1"', "")
    assert read() == [("a1", "0")]


def test_a_merged_cell_stands_in_each_of_its_rows():
    book = save_workbook("a.xlsx", Sheet=[["Words"], ["source", "target"], ["a", "b"], [None, "c"]])
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("A3:A4")
    book.save("a.xlsx")
    assert read() == [("a", "b"), ("a", "c")]


def test_a_header_may_be_merged_over_two_rows():
    book = save_workbook("a.xlsx", Sheet=[["source", "target"], [], ["a", "b"]])
    book.active.merge_cells("A1:A2")
    book.active.merge_cells("B1:B2")
    book.save("a.xlsx")
    assert read() == [("a", "b")]


def test_which_sheet_is_read():
    def table(name):
        return [["source", "target"], [name, "x"]]

    save_workbook("a.xlsx", Cover=[["Words"], ["2020"]], A=table("a"), B=[["en", "de"], ["b", "x"]])
    assert read() == [("a", "x")] and "the sheet 'A'" in pairs().notes[0]
    assert read(columns=("en", "de")) == [("b", "x")]
    save_workbook("a.xlsx", active=1, A=table("a"), B=table("b"))
    assert read() == [("b", "x")]
    assert read(sheet="A") == read(sheet=1) == [("a", "x")]
    # A run of format 3 knew only the first sheet, and finds its rows again by their digest.
    config, rows = TextConfig(train=Split(file="a.xlsx")), [Row(("a",), "x")]
    FormerTextTask(config, digests=Corpus(rows, rows, False).digests).check_unchanged()


def test_a_sheet_may_be_named_by_a_year():
    save_workbook("a.xlsx", **{"2023": [["a", "b"]], "2024": [["c", "d"]]})
    assert data_of("a.xlsx", "task.train.sheet=2024").validation[0].source == "c"


def test_strict_workbooks_and_styles_that_do_not_exist():
    save_workbook("a.xlsx", Sheet=[[(7, "000"), 8]])
    edit_part("a.xlsx", SHEET, 'r="B1"', 'r="B1" s="99"')
    for part in (SHEET, "xl/workbook.xml", "xl/styles.xml"):
        edit_part(
            "a.xlsx",
            part,
            "schemas.openxmlformats.org/spreadsheetml/2006",
            "purl.oclc.org/ooxml/spreadsheetml",
        )
    for part in ("_rels/.rels", "xl/_rels/workbook.xml.rels", "xl/workbook.xml"):
        edit_part(
            "a.xlsx",
            part,
            "schemas.openxmlformats.org/officeDocument/2006",
            "purl.oclc.org/ooxml/officeDocument",
        )
    assert read() == [("007", "8")]


def test_another_kind_of_workbook_is_read_and_its_numbers_are_remarked_on():
    cells = (
        '<table:table-cell office:value-type="string"><text:p>x1</text:p></table:table-cell>'
        '<table:table-cell office:value-type="float" office:value="7"/>'
    )
    with ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        table = (
            f'<table:table table:name="A"><table:table-row>{cells}</table:table-row></table:table>'
        )
        archive.writestr("content.xml", table)
    assert read("a.ods") == [("x1", "7")] and "only in an .xlsx" in pairs("a.ods").notes[-1]


def test_the_limits(monkeypatch):
    book = save_workbook("a.xlsx", Sheet=[["a", "b"]])
    book.active["XFD1048576"] = "stray"
    book.save("a.xlsx")
    with pytest.raises(InputError, match="reaches to XFD1048576"):
        read()
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read()
