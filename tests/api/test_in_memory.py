"""Training on pairs and frames, with no folder."""

import json
from pathlib import Path

import pandas
import polars
import pytest
from corpora import names
from helpers import JSON, QUICK, ROOT, same_bytes, sets, snapshot, write_tsv

from transformer_cli import load, train
from transformer_cli.api.inputs import lines_from, pairs_from

SHORT = dict(setting.split("=") for setting in QUICK) | {"train.steps": 4, "train.folds": 2}
PEOPLE = {
    "id": [1, 2, 3, 4, 5, 6],
    "last": ["Hopper", "Ng", "Kim", None, "Fox", "Wu"],
    "first": ["Grace", "Al\nBo", None, None, "Jo", "Li"],
    "mail": ["g.hopper", "a.ng", "kim", "nobody", None, "l.wu"],
}
pytestmark = pytest.mark.filterwarnings("ignore:This model")  # four steps teach nothing
FRAMES = pytest.mark.parametrize("frame_of", [pandas.DataFrame, polars.DataFrame])


def test_pairs_write_nothing_until_saved_and_then_are_the_run_of_a_file(cli):
    settings = SHORT | {"train.snapshots": 2}
    model = train(iter([*names(8), ("Not Yet", None)]), settings)
    answers, scores = model.decode(["Ada Lovelace"]), model.evaluate()
    assert (scores.examples, scores.by_fold, scores.seen_in_training) == (8, True, 0)
    assert model.attention("Al Bo").output and model.run is None and not [*Path().iterdir()]

    model.save("runs/mine")
    write_tsv("names.tsv", names(8))
    cli("train", "names.tsv", *sets(*(f"{key}={value}" for key, value in settings.items())))
    assert same_bytes("runs/mine", "runs/names", ["metrics.jsonl"])
    assert load("runs/mine").decode(["Ada Lovelace"]) == answers
    assert load("runs/mine", step=0).decode(["Al"]) == load("runs/names", step=0).decode(["Al"])

    Path("runs").rename("moved")
    assert cli("evaluate", "moved/mine", *JSON).json["chrf"] == scores.chrf
    assert cli("train", "--resume", "moved/mine", *sets("train.steps=6"), *JSON).json["steps"] == 6


def test_out_stores_pairs_at_once_and_no_folder_is_overwritten():
    model = train(names(8), SHORT, out="run")
    before = snapshot("run")
    assert train(names(8), SHORT, out="run").decode(["Al"]) == model.decode(["Al"])
    with pytest.raises(ValueError, match="not those that the run began with"):
        train(names(9), SHORT, out="run")
    with pytest.raises(ValueError, match="new or empty"):
        model.save("run")
    assert snapshot("run") == before
    model.save("copy")
    assert load("copy").decode(["Al"]) == model.decode(["Al"])
    Path("run/pairs.jsonl").write_text('{"1": "other", "2": "pairs"}')
    assert load("copy").evaluate().examples == 8


def test_what_the_command_would_remark_on_is_a_warning():
    with pytest.warns(UserWarning) as caught:
        train(
            [*names(8), ("x" * 40, "y")], SHORT | {"task.max_length": 30, "task.tokenizer": "char"}
        )
    assert "longer than task.max_length" in str(caught[0].message)
    assert "learned nothing useful" in str(caught[-1].message)


@FRAMES
def test_a_frame_is_learned_and_answered_by_the_names_of_its_columns(frame_of):
    frame = frame_of(PEOPLE)
    model = train(frame, SHORT, columns=["first", "last"], answer="mail")
    assert model.evaluate().examples == 4

    answers = model.decode(frame)
    sources = ["Grace\tHopper", "Al Bo\tNg", "\tKim", "", "Jo\tFox", "Li\tWu"]
    assert [answer.source for answer in answers] == sources and answers[3].output == ""
    assert model.decode([("Grace", "Hopper")])[0].output == answers[0].output
    with pytest.raises(ValueError, match="the model reads 'first', 'last'"):
        model.decode(frame[["id", "mail"]])
    model.save("run")
    assert load("run").decode(frame) == answers and load("run").evaluate().examples == 4


@FRAMES
def test_each_row_of_a_frame_or_a_column_gets_a_result(frame_of, names_run):
    frame, model = frame_of({"raw": ["Ada Lovelace", None, "Alan Turing"]}), load(names_run)
    expected = model.decode(["Ada Lovelace", "", "Alan Turing"])
    assert model.decode(frame[["raw"]]) == model.decode(frame["raw"]) == expected


@FRAMES
def test_numbers_are_read_as_they_were_typed(frame_of):
    frame = frame_of({"count": [1200, None], "share": [0.25, float("nan")]})
    assert lines_from(frame, "texts", ["count", "share"]) == ["1200\t0.25", ""]
    assert [(row.source, row.target) for row in pairs_from(frame, (), None, None).rows] == [
        ("1200", "0.25"),
        ("", ""),
    ]


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (["Ada", "Lovelace"], {}, r"`pairs\[0\]` is 'Ada'"),
        ([("a", "b"), (("c", "d"), "e")], {}, r"`pairs\[1\]` has 2 inputs"),
        ([("a", b"b")], {}, "should be a string"),
        ([("a", None)], {}, "no pair with text on both sides"),
        ([], {}, "no pair with text on both sides"),
        ([("a", "b")], {"answer": "x"}, "columns of a frame"),
        ("names", {"answer": "x"}, "columns of a frame"),
        ([("a", "b")], {"overrides": {"task.train.header": True}}, "cannot set"),
        (polars.DataFrame(PEOPLE), {}, "'id', 'last', 'first', 'mail'. Say which"),
        (polars.DataFrame(PEOPLE), {"columns": "frist", "answer": "mail"}, "one column 'frist'"),
    ],
)
def test_bad_data_is_named(data, options, cause):
    with pytest.raises(ValueError, match=cause):
        train(data, **options)


def test_narrow_floats_are_read_as_they_were_typed():
    prices = [19.99, 20.0, None]
    narrow = [pandas.Series(prices, dtype=kind) for kind in ("float32", "Float32")]
    for column in [*narrow, polars.Series(prices, dtype=polars.Float32)]:
        for texts in (column, column.to_frame(), column.to_numpy()):
            assert lines_from(texts, "texts") == ["19.99", "20", ""]


def test_a_lazy_frame_is_collected():
    lazy = polars.DataFrame(names(8), ["name", "citation"], orient="row").lazy()
    results = train(lazy, SHORT).decode(lazy)
    assert [result.source for result in results] == [name for name, _ in names(8)]


def test_a_model_in_memory_can_be_a_parent():
    parent = train(names(8), SHORT)
    still = {"train.steps": 1, "train.lr": 1e-9, "train.muon_lr": 1e-9, "train.folds": 2}
    child = train(names(8), still, parent=parent)
    [before], [after] = (model.score(["Al Bo"], ["Bo, A."]) for model in (parent, child))
    assert after.logprob == pytest.approx(before.logprob, abs=1e-2)
    assert after.logprob < 0 and child.decode(["Al Bo"])[0].is_doubtful  # no row was new to it
    assert not [*Path().iterdir()]


def test_the_notebook():
    notebook = json.loads((ROOT / "examples/clean_a_column.ipynb").read_text("utf-8"))
    variables = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), variables)
    outputs = variables["people"]["output"].tolist()
    assert outputs[-3:] == ["Noether, E.", "Ramanujan, S.", "Gödel, K."]
    assert load("runs/citations").decode(["Emmy Noether"])[0].output == "Noether, E."
