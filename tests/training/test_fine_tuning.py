import shutil
from pathlib import Path

import pytest
from corpora import names
from helpers import (
    JSON,
    QUICK,
    ROOT,
    at_step,
    metrics_of,
    number_pairs,
    same_bytes,
    sets,
    snapshot,
    text_task,
    write_tsv,
)

from transformer_cli import load
from transformer_cli.runs.parents import Sketch
from transformer_cli.training import assessment

NEW = [(f"{source} ж", f"{target}Ω") for source, target in number_pairs(40)]
SHORT = sets("train.steps=6", "train.eval_every=3", "train.eval_examples=8")


def new_task(pairs=NEW, valid=None):
    write_tsv("new.tsv", pairs)
    write_tsv("dev.tsv", valid or pairs[:8])
    Path("new.yaml").write_text("task: {name: text, train: new.tsv, valid: dev.tsv}")
    return "new.yaml"


@pytest.mark.parametrize("positions", ["rotary", "learned"])
@pytest.mark.parametrize(
    "tokens", ["task.tokenizer=bpe", "task.tokenizer=char", "task.source_tokenizer=word"]
)
def test_new_tokens_are_added_and_the_old_keep_their_ids_and_vectors(tokens, positions, cli):
    options = sets(*QUICK, tokens, f"model.positions={positions}")
    cli("train", text_task(number_pairs(20)), *options, "--out", "parent")
    before, longer = snapshot("parent"), [*NEW, (NEW[0][0] * 4, "x")]
    cli(
        "train",
        new_task(longer),
        "--from",
        "parent",
        *SHORT,
        *sets("train.snapshots=2"),
        "--out",
        "child",
    )
    assert snapshot("parent") == before
    parent, child = load("parent"), load("child", step=0)
    for side, text in zip(("source", "target"), NEW[0], strict=True):
        old, new = (getattr(model.translator.preprocessor, side) for model in (parent, child))
        assert len(old) < len(new) and new.tokens[: len(old)] == old.tokens
        assert new.decode(new.encode(text)) == text
    for name, old in parent.model.named_parameters():
        assert child.model.get_parameter(name)[: len(old)].equal(old)


def test_the_kept_model_is_never_worse_than_its_parent(text_run, cli):
    config = new_task(NEW, number_pairs(8))
    scored = ["--split", "test", "--set", "task.test=dev.tsv", *JSON]
    parent = cli("evaluate", text_run, *scored).json
    ruinous = sets("train.lr=3", "train.muon_lr=3")
    summary = cli("train", config, "--from", text_run, *SHORT, *ruinous, *JSON).json
    assert (summary["kept_step"], metrics_of("runs/new")[0]["step"]) == (0, 0)
    assert cli("evaluate", "runs/new", *scored).json["chrf"] == parent["chrf"] == summary["chrf"]
    assert summary["seen_in_training"] == parent["seen_in_training"] > 0
    assert "fine-tuned from" in cli("decode", config, "one").err


@pytest.mark.parametrize("killed_at", [1, 5])
def test_a_killed_child_resumes_exactly_and_without_its_parent(killed_at, text_run, cli):
    shutil.copytree(text_run, "parent")
    train = ["train", new_task(), "--from", "parent", *SHORT, *sets("train.checkpoint_every=2")]
    cli(*train, "--out", "whole", "--device", "cpu")

    def die(_):
        raise KeyboardInterrupt  # as with a kill, nothing more is saved

    with at_step(killed_at, die):
        cli(*train, "--out", "run", "--device", "cpu", status=130)
    shutil.rmtree("parent")
    cli("train", "--resume", "run", "--device", "cpu")
    assert same_bytes("whole", "run")
    assert cli("decode", "run", "one ж", *JSON).json["output"]


@pytest.mark.parametrize(
    "setting",
    ["model.d_model=48", "model.positions=none", "task.tokenizer=word", "task.vocab_size=9"],
)
def test_a_config_that_contradicts_the_parent_is_refused(setting, text_run, refused):
    message = refused("train", new_task(), "--from", text_run, "--set", setting)
    assert f"{setting.partition('=')[0]} is" in message and "parent has" in message


def test_a_parent_is_neither_written_to_nor_of_another_kind(text_run, refused):
    assert "outside" in refused("train", new_task(), "--from", text_run, "--out", text_run / "x")
    assert "task.name" in refused("train", "copy", "--from", text_run)


def test_a_run_from_scratch_is_not_taken_for_a_fine_tuned_one(copy_run, cli, refused):
    train = ["train", "reverse", *SHORT, "--set", "task.symbols=12", *JSON]
    cli(*train)
    assert cli(*train, "--from", copy_run).json["run"] == "runs/reverse-2"
    assert "runs/reverse." in cli("decode", "reverse", "11", *SHORT, "--set", "task.symbols=12").err
    assert "no parent" in refused(*train, "--from", copy_run, "--out", "runs/reverse")
    assert len(cli("compare", "runs", *JSON).lines) == 2


def test_a_sweep_fine_tunes_a_run_of_format_1(cli):
    parent = ROOT / "tests/stored/format-1/text"
    [folder] = cli("sweep", new_task(), "--from", parent, *SHORT, "--seeds", 1, *JSON).json[
        "folders"
    ]
    assert load(folder).config.model.d_model == 8


def test_confidence_is_fitted_only_on_rows_that_no_forebear_learned(cli, monkeypatch):
    fitted = []
    monkeypatch.setattr(assessment, "fit_calibration", fitted.append)
    monkeypatch.setattr(
        assessment, "outcomes_of", lambda examples, *_: [example.source for example in examples]
    )
    rows, parent = names(30), sets(*QUICK)
    for generation, count in enumerate([10, 20, 30]):
        write_tsv("names.tsv", sorted(rows[:count]))  # the same file, grown and sorted anew
        cli(
            "train",
            "names.tsv",
            *parent,
            *sets("train.steps=2", "train.folds=2"),
            "--out",
            generation,
        )
        parent = ["--from", generation]
        new = {source for source, _ in rows[count - 10 : count]}
        assert set(fitted[-1]) <= new and len(fitted[-1]) >= 8


def test_a_sketch_misses_no_source_and_claims_few_others():
    sources = [f"row {number}" for number in range(4000)]
    sketch = Sketch.of(sources[:2000])
    assert all(map(sketch.may_hold, sources[:2000]))
    assert sum(map(sketch.may_hold, sources[2000:])) < 100
