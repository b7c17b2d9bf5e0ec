"""A table goes in, and comes back with its cells unchanged and the answers beside them."""

import csv
import errno
import json
import os
import signal
import tracemalloc
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
from corpora import names
from helpers import JSON, snapshot, write_tsv
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table
from workbooks import edit_part, save_workbook

from transformer_cli import load
from transformer_cli.config.schema import Split
from transformer_cli.data.splits import read_split
from transformer_cli.data.tables import workbook_writing
from transformer_cli.decoding import table_output, tables
from transformer_cli.decoding.torch_backend import TorchBackend
from transformer_cli.errors import InputError, WorkError
from transformer_cli.text.columns import InputColumns

ROWS = [
    ["id", "name", "note"],
    ["007", "Ada Lomel", ' a, "b"'],
    ["1.50", "Bo Ranke", "=1+1"],
    ["é", "Ali Turk", "two\nlines"],
]
OUTPUTS = ["Lomel, A.", "Ranke, B.", "Turk, A."]
SUFFIXES = [".csv", ".tsv", ".jsonl", ".xlsx"]


@pytest.fixture(scope="module")
def model(names_run):
    return load(names_run)


@pytest.fixture
def echo(model, monkeypatch):
    """Decodes a table, with each row's input for its answer."""

    [sample] = model.decode(["Al Bo"])

    def stream(translator, lines, search, where):
        yield [replace(sample, output=line, confidence=0.25, unusual=[]) for line in lines]

    monkeypatch.setattr(tables, "decode_stream", stream)
    return model.decode_table


def write_table(name, rows):
    if name.endswith(".xlsx"):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        for cell in (cell for row in workbook.active for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
        workbook.save(name)
    elif name.endswith(".jsonl"):
        records = (dict(zip(rows[0], row, strict=True)) for row in rows[1:])
        Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    else:
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, "excel" if name.endswith(".csv") else "excel-tab").writerows(rows)


def read_table(name):
    if name.endswith(".xlsx"):
        sheet = openpyxl.load_workbook(name).active
        assert all(cell.data_type != "f" for row in sheet for cell in row)
        return [["" if value is None else value for value in row] for row in sheet.values]
    if name.endswith(".jsonl"):
        records = [json.loads(line) for line in Path(name).read_text().splitlines()]
        return [list(records[0]), *(list(record.values()) for record in records)]
    with Path(name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, "excel" if name.endswith(".csv") else "excel-tab"))


@pytest.mark.parametrize("written", SUFFIXES)
@pytest.mark.parametrize("read", SUFFIXES)
def test_every_cell_comes_back_with_the_answers(read, written, names_run, cli):
    write_table(f"in{read}", ROWS)
    summary = cli("decode", names_run, "--input", f"in{read}", "--to", f"out{written}", *JSON).json
    header, *rows = read_table(f"out{written}")
    assert header == [*ROWS[0], "output", "confidence", "unusual"]
    if written == ".csv" and read in (".jsonl", ".xlsx"):  # there, it was safely text
        assert rows[1][2] == "'=1+1"
        rows[1][2] = "=1+1"
    assert [row[:3] for row in rows] == ROWS[1:] and [row[3] for row in rows] == OUTPUTS
    assert all(0 < float(row[4]) <= 1 for row in rows) and summary["rows"] == 3


def test_the_python_call_and_printing_agree(names_run, cli):
    write_table("in.csv", ROWS)
    assert load(names_run).decode_table("in.csv", "out.csv").rows == 3
    printed = cli("decode", names_run, "--input", "in.csv", "--format", "plain").out
    assert printed.splitlines() == [row[3] for row in read_table("out.csv")[1:]] == OUTPUTS


def test_a_column_is_found_by_name_or_number_and_never_guessed(names_run, copy_run, cli, refused):
    write_table("in.csv", [["id", "person"], ["1", "Ada Lomel"]])
    call = ["decode", names_run, "--input", "in.csv", "--format", "plain"]
    assert (
        "'name'" in (message := refused(*call))
        and "2: 'person'" in message
        and "--column" in message
    )
    assert cli(*call, "--column", "Person").out == "Lomel, A.\n"
    assert cli(*call, "--column", 2).out.splitlines()[-1] == "Lomel, A."
    write_table("in.csv", [["id", "text"], ["1", "2 3"]])
    assert "had no names" in refused("decode", copy_run, "--input", "in.csv")


def test_features_are_found_by_their_name(inflection_run, cli):
    write_table("in.csv", [["tags", "lemma"], ["PL;N", "mondel"], ["N;XX", "mondel"]])
    cli("decode", inflection_run, "--input", "in.csv", "--to", "out.csv")
    _, known, unknown = read_table("out.csv")
    assert known[2] == "mondelen" and "the tag 'XX'" in unknown[4]


def test_a_row_that_cannot_be_decoded_is_marked_and_keeps_its_place(names_run, cli):
    rows = [["id", "name"], ["1", ""], ["2", "x" * 3000], [], ["3", "Al", "Bo"], ["4", "Ada Lomel"]]
    write_table("in.csv", rows)
    result = cli("decode", names_run, "--input", "in.csv", "--to", "out.csv")
    assert "3 rows could not be decoded, first on line 2" in result.err
    _, empty, long, blank, wide, good = read_table("out.csv")
    assert "empty" in empty[-1] and "limit of 2,048" in long[-1] and "3 cells" in wide[-1]
    assert blank == [] and wide[:4] == ["3", "Al", "Bo", ""] and good[3] == "Lomel, A."


def test_a_column_of_the_same_name_is_kept(names_run, cli):
    Path("in.jsonl").write_text('{"name": "Ada Lomel", "output": {"n": 1.50}}\n')
    cli("decode", names_run, "--input", "in.jsonl", "--to", "out.jsonl")
    line = Path("out.jsonl").read_text()
    assert '"output": {"n": 1.50}' in line and json.loads(line)["output_2"] == "Lomel, A."


def test_a_semicolon_file_keeps_its_delimiter_and_its_mark(names_run, cli):
    Path("in.csv").write_text("\ufeffname;size\nAda Lomel;1,5\n", "utf-8")
    cli("decode", names_run, "--input", "in.csv", "--to", "out.csv")
    assert (
        Path("out.csv").read_text("utf-8").startswith("\ufeffname;size;output;confidence;unusual\n")
    )


def test_excel_numbers_and_dates_stay_what_they_were(names_run, cli):
    write_table("in.xlsx", [["name", "born", "size"], ["Ada Lomel", date(1815, 12, 10), 1.5]])
    cli("decode", names_run, "--input", "in.xlsx", "--to", "out.xlsx")
    assert read_table("out.xlsx")[1][:3] == read_table("in.xlsx")[1]


def test_only_csv_guards_an_answer_that_looks_like_a_formula(names_run, cli, monkeypatch):
    monkeypatch.setattr(
        table_output, "_new_cells", lambda _, row, __: [row.result.source, None, ""]
    )
    write_table("in.csv", [["name"], ["=1+1"], ["+1 555"], ["-5"], ["@a"]])
    call = ["decode", names_run, "--input", "in.csv", "--to"]
    assert "3 new cells got a leading apostrophe" in cli(*call, "out.csv").err
    assert [row[1] for row in read_table("out.csv")[1:]] == ["'=1+1", "'+1 555", "-5", "'@a"]
    for name in ("out.tsv", "out.jsonl", "out.xlsx"):
        assert "apostrophe" not in cli(*call, name).err
        assert all(row[0] == row[1] for row in read_table(name)[1:])


def test_nothing_that_is_read_can_be_overwritten(names_run, refused):
    write_table("in.csv", ROWS)
    os.link("in.csv", "same.csv")
    for name in (
        "in.csv",
        "same.csv",
        names_run.parent.parent / "names.tsv",
        names_run / "metrics.jsonl",
    ):
        assert "would overwrite" in refused("decode", names_run, "--input", "in.csv", "--to", name)
    assert "ends in .csv" in refused("decode", names_run, "--input", "in.csv", "--to", "out.xls")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_stop_leaves_the_old_file_and_no_other(suffix, names_run, cli, monkeypatch):
    write_table("in.csv", ROWS)
    Path(f"out{suffix}").write_text("old")
    before = snapshot(".")
    monkeypatch.setattr(table_output, "_new_cells", lambda *_: signal.raise_signal(signal.SIGINT))
    cli("decode", names_run, "--input", "in.csv", "--to", f"out{suffix}", status=130)
    assert snapshot(".") == before


def test_what_excel_cannot_hold_is_refused(names_run, refused, monkeypatch):
    write_table("in.csv", [["name", "note"], ["Al Bo", "x" * 40_000]])
    call = ["decode", names_run, "--input", "in.csv", "--to", "out.xlsx"]
    assert "line 2: a cell is longer than Excel's limit" in refused(*call)
    monkeypatch.setattr(workbook_writing, "ROWS", 1)
    assert "A sheet holds" in refused(*call)


def test_memory_does_not_grow_with_the_rows(copy_run):
    model, peaks = load(copy_run), []
    for count in (10, 1200, 3600):
        write_tsv("in.tsv", [("1", "x" * 500)] * count)
        tracemalloc.start()
        model.decode_table("in.tsv", "out.csv", columns=[1], batch_size=32)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_a_sheet_is_filled_in_checked_and_trained_on_again(cli):
    workbook = openpyxl.Workbook()
    workbook.active.append(["id", "phone", "clean"])
    for row in range(10, 18):
        workbook.active.append([row, f"55.{row}", f"55-{row}"])
    workbook.save("phones.xlsx")
    cli("train", "phones.xlsx", "--set", "train.steps=1")

    workbook.active.append(
        [18, "55.18"]
    )  # a new row leaves the pairs, and so the run, as they were
    workbook.save("phones.xlsx")
    cli("decode", "phones.xlsx", "--input", "phones.xlsx", "--to", "checked.xlsx")
    assert "'55.10' → '55-10'" in cli("train", "checked.xlsx", "--dry-run").out

    workbook.active["C10"] = "55-18"
    workbook.save("phones.xlsx")
    assert "the data has changed" in cli("decode", "phones.xlsx", "55.19", status=2).err


def test_a_header_is_found_above_a_column_that_is_mostly_empty(refused):
    workbook = openpyxl.Workbook()
    workbook.active.append(["phone", "clean", "notes"])
    for row in range(10, 18):
        workbook.active.append([f"55.{row}", f"55-{row}", *["call"] * (row == 12)])
    workbook.save("notes.xlsx")
    assert "1: phone, as in '55.12'" in refused("train", "notes.xlsx", "--dry-run")


def test_ids_are_not_taken_for_sources_while_no_target_is_filled_in(refused):
    Path("new.csv").write_text(
        "id,phone,clean\n" + "".join(f"{n},55.{n},\n" for n in range(10, 18))
    )
    assert "no pair with text on both sides" in refused("train", "new.csv", "--dry-run")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("first", [[], [["id", "source"]]])
def test_a_cell_that_equals_the_columns_name_is_data(suffix, first, echo):
    write_table(f"in{suffix}", [*first, ["1", "Al Bo"], ["2", "Cy Do"], ["3", "Name"]])
    assert echo(f"in{suffix}", "out.csv", columns=[2]).rows == 3
    write_table(f"in{suffix}", [["Al Bo"], ["Cy Do"], ["name"], ["Ed Fu"]])
    assert echo(f"in{suffix}", "out.csv").rows == 4


def test_a_title_above_the_header_is_named(echo):
    write_table("in.csv", [["Staff"], [], ["id", "name"], ["1", "Al Bo"]])
    summary = echo("in.csv", "out.csv")
    assert summary.rows == 1 and "line 3 is taken as the header" in summary.notes[0]


def test_a_list_can_be_said_to_have_no_header(names_run, cli):
    write_table("in.csv", [["Cher"], ["Al Bo"], ["Cy Do"], ["Ed Fu"], ["Gi Ho"]])
    call = ["decode", names_run, "--input", "in.csv", "--format", "plain"]
    assert "('Cher'). If it is data, give --no-header" in cli(*call).err
    assert len(cli(*call, "--no-header").out.splitlines()) == 5


def test_numbered_inputs_have_one_order(model, echo, monkeypatch):
    swapped = replace(model.translator.preprocessor, columns=InputColumns([2, 1]))
    monkeypatch.setattr(model.translator, "preprocessor", swapped)
    for name, is_table, answer in [("in.tsv", True, "b\ta"), ("in.txt", False, "a\tb")]:
        Path(name).write_text("a\tb\n")
        echo(name, "out.csv")
        assert tables.is_table(Path(name), swapped) == is_table
        assert read_table("out.csv")[0][2] == answer


def test_one_semicolon_does_not_make_two_columns(echo):
    Path("in.csv").write_text("name\nAl Bo\nDo; Cy\nEd Fu\n")
    echo("in.csv", "out.csv")
    assert read_table("out.csv")[2] == ["Do; Cy", "Do; Cy", "0.25", ""]


def test_a_semicolon_file_keeps_its_hint_and_gets_decimal_commas(echo):
    Path("in.csv").write_text("sep=;\nname;size\nAl Bo;1,5\n")
    echo("in.csv", "out.csv")
    hint, _, row = Path("out.csv").read_text().splitlines()
    assert (hint, row) == ("sep=;", "Al Bo;1,5;Al Bo;0,25;")


def test_the_sheet_is_found_named_or_chosen(names_run, cli, refused):
    save_workbook(
        "in.xlsx", Cover=[["Staff"]], Old=[["name"], ["Ada Lomel"]], New=[["name"], ["Bo Ranke"]]
    )
    call = ["decode", names_run, "--input", "in.xlsx", "--format", "plain"]
    result = cli(*call)
    assert result.out == "Lomel, A.\n" and "the sheet 'Old'" in result.err
    assert cli(*call, "--sheet", "new").out == "Ranke, B.\n"
    assert "'Cover', 'Old', 'New'" in refused(*call, "--sheet", "Other")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_second_round_replaces_our_columns_and_the_file_trains(suffix, echo):
    write_table(f"0{suffix}", [["input", "output"], ["+1 a", "+1-a"], ["b", ""]])
    echo(f"0{suffix}", f"1{suffix}", columns=["input"])
    echo(f"1{suffix}", f"2{suffix}", columns=["output"])
    header, first, _ = read_table(f"2{suffix}")
    assert header == ["input", "output", "output_2", "confidence", "unusual"]
    assert first[2].lstrip("'") == "+1-a"
    rows = read_split(Split(file=f"2{suffix}"), "train").rows
    assert [(row.source, row.target) for row in rows] == [("+1 a", "+1-a"), ("b", "")]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_columns_that_were_edited_or_are_the_users_own_are_kept(suffix, echo):
    write_table(f"0{suffix}", [["name"], ["Al Bo"], ["+1 a"]])
    echo(f"0{suffix}", f"1{suffix}")
    header, *rows = read_table(f"1{suffix}")
    write_table(f"sorted{suffix}", [header, *reversed(rows)])
    summary = echo(f"sorted{suffix}", f"2{suffix}")
    assert summary.columns == header[1:] and "earlier round are replaced" in summary.notes[-1]

    rows[0][1] = "my correction"
    write_table(f"edited{suffix}", [header, *rows])
    summary = echo(f"edited{suffix}", f"2{suffix}")
    assert "were edited, or are not this program's" in summary.notes[-1]
    assert echo(f"2{suffix}", f"3{suffix}").columns == ["output_2", "confidence_2", "unusual_2"]
    row = read_table(f"3{suffix}")[1]
    assert (row[1], row[4], len(row)) == ("my correction", "Al Bo", 7)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_a_second_round_without_a_header_replaces_only_our_columns(suffix, echo):
    write_table(f"0{suffix}", [["Al Bo", "mine", "0.5", "x"], ["Cy Do", "mine", "1", ""]])
    for number in (0, 1):
        echo(f"{number}{suffix}", f"{number + 1}{suffix}", columns=[1])
    assert read_table(f"2{suffix}") == read_table(f"1{suffix}")
    assert read_table(f"2{suffix}")[0][:5] == ["Al Bo", "mine", "0.5", "x", "Al Bo"]


def test_a_cover_is_passed_over_when_no_sheet_has_the_trained_name(echo):
    people = [["person"], *([f"Al Bo{'b' * n}"] for n in range(5))]
    save_workbook("in.xlsx", Cover=[["Staff list"], ["March 2025"]], People=people)
    summary = echo("in.xlsx", "out.csv")
    assert summary.rows == 5 and "the sheet 'People'" in summary.notes[0]


def test_our_apostrophes_stay_behind_in_the_csv(echo):
    write_table("0.xlsx", [["name"], ["+1 a"]])
    echo("0.xlsx", "1.csv")
    echo("1.csv", "2.xlsx")
    assert read_table("1.csv")[1][:2] == ["'+1 a"] * 2
    assert read_table("2.xlsx")[1][:2] == ["+1 a"] * 2


def test_corrections_are_kept_under_a_numbered_name(names_run, cli, echo):
    for name in ("Al Bo", "Cy Do"):
        write_table("in.csv", [["name"], [name]])
        echo("in.csv", "out.csv")
    assert sorted(map(str, Path().iterdir())) == ["in.csv", "out.csv"]
    for number in (1, 2):
        Path("out.csv").write_text(f"mine {number}")
        result = cli("decode", names_run, "--input", "in.csv", "--to", "out.csv")
        assert f"kept as out-{number}.csv" in result.err
        assert Path(f"out-{number}.csv").read_text() == f"mine {number}"


def test_a_workbook_comes_back_whole(echo):
    book = save_workbook(
        "in.xlsx", Other=[["=1+1"]], People=[["name", "secret"], ["Al Bo", "=2*2"]]
    )
    sheet = book["People"]
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", "A1:B2"
    sheet["A2"].comment, sheet["A2"].hyperlink = Comment("Hi", "me"), "#Other!A1"
    sheet.row_dimensions[2].hidden = True
    sheet.column_dimensions.group("B", "XFD", hidden=True)
    for column in (*range(1, 27), 16_384):
        sheet.cell(1, column).font = Font(bold=True)
    chart = BarChart()
    chart.add_data(Reference(sheet, 2, 2))
    sheet.add_chart(chart)
    book.save("in.xlsx")
    edit_part("in.xlsx", "xl/worksheets/sheet2.xml", "<v></v>|<v/>", "<v>4</v>")

    echo("in.xlsx", "out.xlsx")
    with ZipFile("in.xlsx") as before, ZipFile("out.xlsx") as after:
        changed = [part for part in before.namelist() if before.read(part) != after.read(part)]
    assert changed == ["xl/worksheets/sheet2.xml"]
    sheet = openpyxl.load_workbook("out.xlsx")["People"]
    assert [cell.value for cell in sheet[2][:5]] == ["Al Bo", "=2*2", "Al Bo", 0.25, None]
    assert openpyxl.load_workbook("out.xlsx", data_only=True)["People"]["B2"].value == 4
    assert sheet["C1"].font.bold and sheet["A2"].comment.text == "Hi" and sheet["A2"].hyperlink
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:E2")
    assert [sheet.column_dimensions[letter].hidden for letter in "BCDEF"] == [1, 0, 0, 0, 1]
    assert sheet.row_dimensions[2].hidden


@pytest.mark.parametrize(("under", "area"), [(None, "A1:G2"), ("Fee", "A1:A2")])
def test_a_filter_reaches_over_cells_beside_the_header_unless_it_would_sort_some(under, area, echo):
    book = save_workbook("0.xlsx", Sheet=[["name", None, "Rate", 0.19], ["Al Bo", None, under]])
    book.active.auto_filter.ref = "A1:A2"
    book.save("0.xlsx")
    notes = echo("0.xlsx", "1.xlsx").notes
    assert openpyxl.load_workbook("1.xlsx").active.auto_filter.ref == area
    assert (workbook_writing.UNFILTERED in notes) == bool(under)


def test_an_excel_table_takes_in_the_new_columns(echo):
    book = save_workbook("0.xlsx", Sheet=[["name"], ["Al Bo"]])
    book.active.add_table(Table(displayName="People", ref="A1:A2"))
    book.save("0.xlsx")
    echo("0.xlsx", "1.xlsx")
    echo("1.xlsx", "2.xlsx")
    table = openpyxl.load_workbook("2.xlsx").active.tables["People"]
    assert table.ref == "A1:D2" and table.column_names == read_table("2.xlsx")[0]


@pytest.mark.parametrize(
    ("answer", "number_format", "output", "value"),
    [
        (date(2020, 1, 2), "dd.mm.yyyy", "1915-12-10", datetime(1915, 12, 10)),
        (1.5, '"$"#,##0.00', "-$1,234.50", -1234.5),
        (7, "00000", "00501", 501),
        (0.5, "0.0%", "12.5%", 0.125),
        (7, "General", "12", 12),
    ],
)
def test_answers_take_the_type_of_the_users_own(answer, number_format, output, value, echo):
    rows = [["name", "clean"], [output, (answer, number_format)], ["012"]]
    save_workbook("in.xlsx", Sheet=rows)
    echo("in.xlsx", "out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert (sheet["C2"].value, sheet["C2"].number_format) == (value, number_format)
    assert sheet["C3"].value == "012"


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl"])
def test_a_workbook_keeps_every_digit_in_a_text_file(suffix, echo):
    cells = ["Zoë", (1234.567, "0"), (1 / 3, "0%"), (501, "00000"), date(1915, 12, 10)]
    save_workbook("in.xlsx", Sheet=[["name", *"abcd"], cells])
    echo("in.xlsx", f"out{suffix}")
    assert read_table(f"out{suffix}")[1][:5] == [
        "Zoë",
        "1234.567",
        repr(1 / 3),
        "00501",
        "1915-12-10",
    ]
    assert Path(f"out{suffix}").read_text("utf-8").startswith("\ufeff") == (suffix == ".csv")


def test_text_that_looks_like_an_escape_and_empty_lists_are_unchanged(echo):
    Path("in.jsonl").write_text('{"name": "_x0010_ \\u0010", "output": []}\n')
    echo("in.jsonl", "out.jsonl")
    assert read_table("out.jsonl")[0][:3] == ["name", "output", "output_2"]
    echo("in.jsonl", "out.xlsx")
    [row] = read_split(Split(file="out.xlsx", columns=("name", "output_2")), "train").rows
    assert row.source == row.target == "_x0010_ \x10"


def test_what_cannot_be_written_to_a_workbook_gives_a_message(echo, monkeypatch):
    write_table("in.csv", [["name"], ["a\uffff"]])
    with pytest.raises(InputError, match=r"line 2.*U\+FFFF"):
        echo("in.csv", "out.xlsx")

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_table("in.xlsx", ROWS)
    monkeypatch.setattr(ZipFile, "writestr", full)
    with pytest.raises(WorkError, match="No space left"):
        echo("in.xlsx", "out.xlsx")
    assert sorted(map(str, Path().iterdir())) == ["in.csv", "in.xlsx"]


def test_a_csv_under_another_name_is_not_taken_for_one_column(echo):
    Path("in.tsv").write_text("id,name\n1,Al Bo\n")
    with pytest.raises(InputError, match=r"Only a file named \.csv"):
        echo("in.tsv", "out.csv")


@pytest.fixture
def searched(monkeypatch):
    """How many members were asked about how many sources, for each search."""
    calls, search_with = [], TorchBackend._search_with

    def counting(backend, models, requests, search):
        calls.append((len(models), len(requests)))
        return search_with(backend, models, requests, search)

    monkeypatch.setattr(TorchBackend, "_search_with", counting)
    return calls


def test_a_row_that_repeats_is_decoded_once(model, searched):
    write_table("in.csv", [ROWS[0], *ROWS[1:] * 3])
    model.decode_table("in.csv", "out.csv")
    assert [row[3] for row in read_table("out.csv")[1:]] == OUTPUTS * 3
    assert searched == [(4, 3)]  # all four, since a held-out row was wrong


def test_two_sure_members_answer_for_all_if_every_held_out_row_was_right(names_run, searched):
    model = load(names_run)
    model.translator.result.scores.exact_match = 1.0
    sources = [*(source for source, _ in names(30, seed=2)), "7 - 7 x", "a,b;c"]
    write_table("in.csv", [["name"], *zip(sources)])
    model.decode_table("in.csv", "out.csv")
    [(two, everything), (four, unsure)] = searched
    assert (two, everything, four) == (2, 32, 4) and 0 < unsure < everything
    by_all = [result.output for result in model.decode(sources)]
    assert [row[1] for row in read_table("out.csv")[1:]] == by_all
