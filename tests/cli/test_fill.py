"""One command takes a half-done table to a finished one, and then round again."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from helpers import JSON, TINY, sets
from workbooks import save_workbook

from transformer_cli import fill, load
from transformer_cli.data.tables.number_formats import NumberFormat
from transformer_cli.decoding import table_output
from transformer_cli.decoding.tables import Answer
from transformer_cli.errors import WorkError
from transformer_cli.runs import filling

BRIEF = [*TINY, "train.steps=2", "train.folds=1", "model.pointer=false"]
OVERRIDES = dict(setting.split("=") for setting in BRIEF)
ADDED = ["output", "confidence", "unusual"]
PEOPLE = [
    ["Ada Lomel", "12 Elm Road, Leeds", "Lomel", "Leeds"],
    ["Bo Ranke", "3 Oak Street, York", "Ranke", "York"],
    ["Ali Turk", "77 Ash Lane, Bath", "Turk", "(blank)"],
    ["Eva Stone", "5 Yew Way, Hull", "Stone", "Hull"],
    ["Kim Wu", "9 Fir Close, Derby", "", "Derby"],
    ["Jo March", "41 Box Row, Ely", "", ""],
]

pytestmark = pytest.mark.filterwarnings("ignore:Column")  # two steps teach nothing


def read_csv(name):
    with Path(name).open(newline="") as file:
        return list(csv.reader(file))


def write_csv(name, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture
def half_done(names_run):
    """The rows of that run in a workbook, with further ones to answer."""
    shutil.copytree(names_run, "runs/names")
    lines = (names_run.parent.parent / "names.tsv").read_text().splitlines()
    header, *answered = (line.split("\t") for line in lines)
    rows = [*answered, ["Ada Lomel"], ["R2-D2 #"]]
    numbered = [[number, *row] for number, row in enumerate(rows)]
    save_workbook("list.xlsx", **{"People ": [["id", *header], *numbered], "Other": [["kept"]]})
    return answered


def test_a_run_of_just_those_answers_is_used_and_doubts_are_coloured(half_done, cli):
    before = Path("list.xlsx").read_bytes()
    result = cli("fill", "list.xlsx", *JSON)
    summary, [column] = result.json, result.json["answers"]
    assert "Learning column 'citation' from 'name'." in result.err
    assert (summary["file"], summary["rows"], summary["doubtful"]) == ("list-filled.xlsx", 2, 1)
    assert (column["run"], column["reused"], column["held_out"]) == ("runs/names", True, 20)
    assert [suspect["line"] for suspect in column["suspects"]] == [7]
    assert Path("list.xlsx").read_bytes() == before

    workbook = openpyxl.load_workbook("list-filled.xlsx")
    header, *rows = workbook.active.values
    assert header == ("id", "name", "citation", *ADDED) and workbook["Other"]["A1"].value == "kept"
    assert [row[3] for row in rows[:21]] == [*(answer for _, answer in half_done), "Lomel, A."]
    assert rows[0][4:] == (1, None) and rows[20][2] is None
    assert rows[5][4] is None and rows[5][5].startswith("the other rows suggest")
    coloured = [cell.coordinate for row in workbook.active for cell in row if cell.fill.patternType]
    assert coloured == ["D7", "D23"]

    workbook.active["B23"] = "Ada Lomel"
    workbook.save("list-filled.xlsx")
    again = cli("fill", "list-filled.xlsx")
    assert "has no new answers" in again.err and "fill list-filled-2.xlsx" in again.out
    sheet = openpyxl.load_workbook("list-filled-2.xlsx").active
    assert next(sheet.values) == header and not sheet["D23"].fill.patternType


def test_a_correction_among_the_outputs_is_kept(half_done, cli):
    workbook = openpyxl.load_workbook(fill("list.xlsx").file)
    workbook.active["D22"] = "in the wrong place"
    workbook.save("list-filled.xlsx")
    assert "move any corrections to your own" in cli("fill", "list-filled.xlsx").err
    sheet = openpyxl.load_workbook("list-filled-2.xlsx").active
    assert (sheet["D22"].value, sheet["G22"].value) == ("in the wrong place", "Lomel, A.")


def test_a_header_of_numbers_under_a_title_is_named_once(cli):
    rows = [[f"a{n}", f"{n} kg", f"{n}" * (n < 6)] for n in range(9)]
    save_workbook("a.xlsx", Sheet=[["Weights"], ["ref", 2025, 2026], *rows], Other=[["kept"]])
    for options in (["--column", "2025", "--answer", "2026"], ["--column", "ref"]):
        err = cli("fill", "a.xlsx", *options, *sets(*BRIEF)).err
        assert err.count("taken as the header") == 1 and "--max-length" not in err
    workbook = openpyxl.load_workbook("a-filled.xlsx")
    assert workbook["Sheet"]["D2"].value == "output" and workbook["Other"]["A1"].value == "kept"


def test_digits_that_make_no_cell_like_the_answers_are_marked(half_done):
    example = NumberFormat("0.00").show(1.5)
    [result] = load("runs/names").decode(["Ada Lomel"])
    for output, is_marked in [("2.50", False), ("2.5.0", True), ("none", False)]:
        answer = Answer(None, replace(result, output=output, confidence=0.9, unusual=[]))
        checked = table_output._checked_against(example, answer)
        assert checked.is_to_check == (checked.result.confidence < 0.3) == is_marked


def test_several_answer_columns_round_after_round(cli):
    write_csv("people.csv", [["name", "address", "surname", "city"], *PEOPLE])
    first = cli("fill", "people.csv", *sets(*BRIEF), *JSON).json
    assert [(each["inputs"], each["run"], each["exact_match"]) for each in first["answers"]] == [
        (["name"], "runs/people-surname", None),
        (["address"], "runs/people-city", None),
    ]
    header, *rows = read_csv("people-filled.csv")
    assert header[4:] == [f"{column}_{name}" for column in ("surname", "city") for name in ADDED]
    assert [row[:4] for row in rows] == PEOPLE and first["rows"] == 3
    assert rows[2][4:] == ["Turk", "1.0", "", "", "1.0", ""]

    rows[5][3] = "Ely"  # so that column is full
    write_csv("people-filled.csv", [header, *rows])
    second = fill("people-filled.csv", overrides=OVERRIDES)
    assert [each.reused for each in second.answers] == [True, False]
    new_header, *new_rows = read_csv("people-filled-2.csv")
    assert new_header == header and new_rows[5][7] == "Ely"


@pytest.mark.parametrize("suffix", [".tsv", ".xlsx"])
def test_a_table_without_a_header_goes_round_again(suffix):
    rows = [[f"a {n}", f"{n}b"] for n in range(4)] + [[f"c {n}"] for n in range(5)]
    Path("a.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    save_workbook("a.xlsx", Sheet=rows, Other=[["kept"]])
    first = fill(f"a{suffix}", overrides=OVERRIDES)
    second = fill(first.file, "b.csv", OVERRIDES)
    assert second.answers[0].reused and second.answers[0].inputs == [1]
    assert Path("b.csv").read_text("utf-8-sig").splitlines()[0] == "a 0,0b,0b,1.0,"
    assert suffix == ".tsv" or openpyxl.load_workbook(first.file)["Other"]["A1"].value == "kept"


def test_numbers_stay_numbers_and_json_may_lack_its_answers():
    rows = [[f"{n}.5 kg", (n + 0.5, "0.0")] for n in range(4)]
    save_workbook("a.xlsx", Sheet=[["text", "kg"], *rows, ["9.5 kg"]])
    cell = openpyxl.load_workbook(fill("a.xlsx", overrides=OVERRIDES).file).active["C3"]
    assert (cell.value, cell.number_format) == (1.5, "0.0")

    records = [{"text": text, "kg": f"{kg:.1f}"} for text, (kg, _) in rows] + [{"text": "9.5 kg"}]
    Path("a.json").write_text(json.dumps(records))
    summary = fill("a.json", overrides=OVERRIDES)
    written = [json.loads(line) for line in Path("a-filled.jsonl").read_text().splitlines()]
    assert summary.answers[0].reused and written[1]["output"] == "1.5" and "output" in written[4]


def test_a_table_that_is_saved_during_training_is_not_written_over_stale_rows(
    half_done, monkeypatch
):
    digests = iter(["before", "after"])
    monkeypatch.setattr(filling, "file_digest", lambda path: next(digests))
    with pytest.raises(WorkError, match="was saved during training"):
        fill("list.xlsx")
    assert not Path("list-filled.xlsx").exists()


@pytest.mark.parametrize(
    ("name", "filled"),
    [
        ("in/a.CSV.gz", "in/a-filled.csv"),
        ("a.ods", "a-filled.xlsx"),
        ("a.txt", "a-filled.tsv"),
        ("a-filled-9.xlsx", "a-filled-10.xlsx"),
    ],
)
def test_the_default_name(name, filled):
    assert filling.filled_name(Path(name)) == Path(filled)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fill", "none.csv"], "There is no file none.csv"),
        (["fill", "a.yaml"], "is to be the table to fill"),
        (["fill", "a.csv", "--to", "a.csv"], "--to"),
        (["fill", "a.csv", "--to", "a.pdf"], "--to takes a name"),
        (["fill", "a.csv", "--sheet", "1"], "--sheet is for a workbook"),
        (["fill", "a.csv", "--answer", "town"], "no column 'town'"),
        (["fill", "a.csv", "--set", "train.steps=0"], "train.steps"),
        (["train", "a.csv", "--column", "name"], "'surname' and 'city' are partly filled"),
        (["train", "copy", "--answer", "city"], "has no table"),
    ],
)
def test_refusals_come_before_any_training(arguments, cause, refused):
    write_csv("a.csv", [["name", "address", "surname", "city"], *PEOPLE])
    Path("a.yaml").write_text("task: {name: text, train: a.csv}")
    assert cause in refused(*arguments) and not Path("runs").exists()


def test_train_works_out_the_side_that_is_not_named(cli):
    write_csv("a.csv", [["name", "address", "surname"], *(row[:3] for row in PEOPLE)])
    for option in (["--answer", "surname"], ["--column", "name"]):
        report = cli("train", "a.csv", *option, "--dry-run", *JSON).json
        assert report["first_pair"] == ["Ada Lomel", "Lomel"]
