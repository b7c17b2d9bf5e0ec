"""A table goes in, and comes back with its cells unchanged and the answers beside them."""

import csv
import json
import os
import signal
import tracemalloc
from datetime import date
from pathlib import Path

import openpyxl
import pytest
from helpers import JSON, snapshot, write_tsv

from transformer_cli import load
from transformer_cli.data.tables import writing
from transformer_cli.decoding import tables

ROWS = [
    ["id", "name", "note"],
    ["007", "Ada Lomel", ' a, "b"'],
    ["1.50", "Bo Ranke", "=1+1"],
    ["é", "Ali Turk", "two\nlines"],
]
OUTPUTS = ["Lomel, A.", "Ranke, B.", "Turk, A."]
SUFFIXES = [".csv", ".tsv", ".jsonl", ".xlsx"]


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
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, "excel" if name.endswith(".csv") else "excel-tab"))


@pytest.mark.parametrize("written", SUFFIXES)
@pytest.mark.parametrize("read", SUFFIXES)
def test_every_cell_comes_back_with_the_answers(read, written, names_run, cli):
    write_table(f"in{read}", ROWS)
    summary = cli("decode", names_run, "--input", f"in{read}", "--to", f"out{written}", *JSON).json
    header, *rows = read_table(f"out{written}")
    assert header == [*ROWS[0], "output", "confidence", "unusual"]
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
    monkeypatch.setattr(tables, "_new_cells", lambda result: [result.source, None, ""])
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
    monkeypatch.setattr(tables, "_new_cells", lambda _: signal.raise_signal(signal.SIGINT))
    cli("decode", names_run, "--input", "in.csv", "--to", f"out{suffix}", status=130)
    assert snapshot(".") == before


def test_what_excel_cannot_hold_is_refused(names_run, refused, monkeypatch):
    write_table("in.csv", [["name", "note"], ["Al Bo", "x" * 40_000]])
    call = ["decode", names_run, "--input", "in.csv", "--to", "out.xlsx"]
    assert "line 2: a cell is longer than Excel's limit" in refused(*call)
    monkeypatch.setattr(writing, "EXCEL_ROWS", 1)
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
