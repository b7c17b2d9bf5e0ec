import json
import shlex
import shutil
from pathlib import Path

import pytest
import torch
from helpers import (
    QUICK,
    ROOT,
    largest_difference,
    number_pairs,
    record_of,
    same_bytes,
    sets,
    snapshot,
    text_task,
)
from safetensors.torch import save_file

from transformer_cli import load
from transformer_cli.evaluation.likelihood import mean_loss
from transformer_cli.runs.claiming import locked

TRAIN = ["train", *sets(*QUICK), "--device", "cpu"]


def test_training_twice_makes_two_runs(cli):
    cli(*TRAIN)
    before = snapshot("runs/copy")
    cli(*TRAIN)
    assert snapshot("runs/copy") == before
    assert same_bytes("runs/copy", "runs/copy-2")
    assert "Using runs/copy-2" in cli("decode", "copy", "1", *sets(*QUICK)).err


def test_a_runs_config_trains_the_same_model_again(cli):
    cli(*TRAIN)
    cli("train", "runs/copy/config.yaml", "--device", "cpu")
    assert same_bytes("runs/copy", "runs/copy-2")


def test_out_takes_only_an_empty_folder_or_the_same_run(cli, refused):
    Path("out").mkdir()
    first = cli(*TRAIN, "--out", "out", "--format", "json").json
    Path("mine").mkdir()
    Path("mine/config.yaml").write_text("seed: 5")
    before = snapshot(".")
    assert cli(*TRAIN, "--out", "out", "--format", "json").json == first
    assert "it has seed=0" in refused(*TRAIN, "--set", "seed=1", "--out", "out")
    assert "mine" in refused(*TRAIN, "--out", "mine")
    assert "mine" in refused(*TRAIN, "--out", "mine/config.yaml")
    assert "Cannot make" in refused(*TRAIN, "--out", "mine/config.yaml/below")
    assert snapshot(".") == before


def test_a_start_that_was_killed_does_not_block_its_folder(cli):
    Path("out").mkdir()
    for name in ("train.lock", "config.yaml", "run.json.partial"):
        Path("out", name).touch()
    assert cli(*TRAIN, "--out", "out", "--format", "json").json["steps"] == 12


def test_a_live_run_is_guarded(cli, refused):
    cli(*TRAIN)
    with locked(Path("runs/copy")):
        assert "another process" in refused(
            "train", "--resume", "runs/copy", "--set", "train.steps=20"
        )


def test_an_absent_device_is_refused_before_anything_is_written(refused):
    assert "no CUDA device 99" in refused("train", "--device", "cuda:99")
    assert "cuda:N" in refused("train", "--device", "gpu")
    assert not Path("runs").exists()


def test_a_config_stands_for_its_run(cli, refused):
    assert "transformer-cli train copy" in refused("decode")
    cli(*TRAIN)
    assert "Using runs/copy:" in cli("decode", "copy", "1").err
    assert "--set seed=7" in refused("decode", "copy", "1", "--set", "seed=7")
    cli(*TRAIN, "--set", "seed=1")
    message = refused("decode", "copy", "1")
    assert "runs/copy:" in message and "runs/copy-2:" in message
    assert "Using runs/copy-2:" in cli("decode", "copy", "1", "--set", "seed=1").err


def test_an_edited_config_no_longer_stands_for_its_run(cli, refused):
    Path("my.yaml").write_text("seed: 1")
    cli(*TRAIN, "my.yaml")
    Path("my.yaml").write_text("seed: 1  # only a comment")
    cli("decode", "my.yaml", "1")
    Path("my.yaml").write_text("seed: 2")
    message = refused("decode", "my.yaml", "1")
    assert "runs/my" in message and "transformer-cli train my.yaml" in message


def test_nothing_changes_a_trained_model(copy_run, refused):
    assert "cannot change" in refused("decode", copy_run, "1", "--set", "model.heads=2")
    config = shutil.copytree(copy_run, Path("run")) / "config.yaml"
    config.write_text(config.read_text().replace("heads: 4", "heads: 2"))
    assert "model.heads (4 → 2)" in refused("decode", "run", "1")
    assert "model.heads (4 → 2)" in refused("train", "--resume", "run")
    config.write_text((copy_run / "config.yaml").read_text().replace("steps: 50", "steps: 300"))
    assert "train.steps (50 → 300)" in refused("train", "--resume", "run")
    assert "no effect" in refused("train", "--resume", copy_run, "--set", "train.lr=0.5")


def test_an_edited_vocabulary_is_refused(copy_run, refused):
    path = shutil.copytree(copy_run, Path("run")) / "vocabulary.json"
    path.write_text(path.read_text().replace('"9"', '"x"'))
    assert "vocabulary.json was edited" in refused("decode", "run", "1")


def test_a_finished_run_does_not_stand_for_changed_data(cli, refused):
    sweep = ["sweep", text_task(), *sets(*QUICK), "--seeds", 1]
    _, *train = shlex.split(cli(*sweep, "--list").out)
    cli(*train)
    text_task(number_pairs(61))
    assert "pairs.tsv are not those" in refused(*train)
    assert "pairs.tsv are not those" in refused(*sweep)


def test_a_test_file_is_checked_first_and_can_be_named_later(cli, refused):
    assert "gone.tsv" in refused(*TRAIN, text_task(), "--set", "task.test=gone.tsv")
    cli(*TRAIN, "text.yaml")
    call = ["evaluate", "runs/text", "--split", "test", "--set", "task.test=pairs.tsv"]
    assert cli(*call, "--format", "json").json["examples"] == 60


def test_a_sentence_in_the_models_place_shows_the_right_call(refused):
    assert "transformer-cli decode copy '3 1 4'" in refused("decode", "3 1 4")
    assert "transformer-cli inspect-masks copy 7 '7 8'" in refused("inspect-masks", "7", "7 8")


def test_a_run_decodes_without_its_data(cli, refused):
    cli(*TRAIN, text_task())
    expected = load("runs/text").decode(["twelve"])
    Path("pairs.tsv").unlink()
    shutil.move("runs/text", "moved")
    assert load("moved").decode(["twelve"]) == expected
    assert cli("inspect-masks", "moved", "--verify").out.count(" ok") == 10
    assert "Give TEXT" in refused("decode", "moved")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-100] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-50]),
    "empty": lambda path: path.write_bytes(b""),
    "missing": Path.unlink,
    "one bit": flip_a_bit,
    "pickle": lambda path: torch.save({"weight": torch.ones(2)}, path),
    "foreign": lambda path: save_file({"weight": torch.ones(2)}, path),
    "another run's": lambda path: shutil.copy(Path("other", path.name), path),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_tensor_files_are_refused(damage, cli, refused):
    cli(*TRAIN, "--out", "run")
    cli(*TRAIN, "--out", "other", "--set", "seed=1")
    for name in ("model.safetensors", "checkpoint.safetensors"):
        DAMAGE[damage](Path("run", name))
    before = snapshot("run")
    assert "model.safetensors" in refused("decode", "run", "1")
    assert "checkpoint.safetensors" in refused(
        "train", "--resume", "run", "--set", "train.steps=20"
    )
    assert snapshot("run") == before


@pytest.mark.parametrize("name", ["run.json", "vocabulary.json", "config.yaml"])
def test_other_damaged_files_are_named(name, copy_run, refused):
    (shutil.copytree(copy_run, Path("run")) / name).write_text("{[")
    assert name in refused("decode", "run", "1")


def test_a_newer_format_is_refused(copy_run, refused):
    (shutil.copytree(copy_run, Path("run")) / "run.json").write_text('{"format_version": 5}')
    assert "format version 5" in refused("decode", "run", "1")


def dropout_of_the_stored_runs(x, rate):
    """Today's drops other values, which would hide whether all else goes on as it did."""
    levels, dropped = 2**16, int(rate * 2**16)
    bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
    return (draws >= dropped - levels // 2) * (levels / (levels - dropped))


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *[(1, "copy"), (1, "text"), (2, "copy"), (2, "words"), (2, "tuned"), (3, "forms")],
        *[(4, "dates"), (4, "kinds")],
    ],
)
def test_a_stored_run_decodes_and_resumes(version, name, cli, monkeypatch):
    """Every release must pass this with the files as they are. Never make them again."""
    monkeypatch.setattr("transformer_cli.fast.dropout.keep_factors", dropout_of_the_stored_runs)
    monkeypatch.setattr("transformer_cli.tasks.text_batches.POOLED_STEPS", 1)  # likewise
    shutil.copytree(ROOT / f"tests/stored/format-{version}", "stored")
    run, expected = f"stored/{name}", json.loads(Path("stored/expected.json").read_text())[name]
    [found] = load(run).decode([expected["source"]])
    assert found.output == expected["output"]
    assert found.logprob == pytest.approx(expected["logprob"], abs=1e-4)
    assert found.confidence == pytest.approx(expected.get("confidence"), abs=1e-4)
    assert cli("compare", run, "--format", "json").json["runs"] == 1
    cli("train", "--resume", run, "--set", f"train.steps={expected['steps']}", "--device", "cpu")
    # Hallucination draws other pairs than it did. Without the further steps, they are 0.012 apart.
    distance, share = (6e-3, 0.05) if name == "forms" else (1e-3, 1e-3)
    assert largest_difference(run, f"stored/{name}-extended") < distance
    assert record_of(run)["format_version"] == 4 and load(run).run.record.changes
    last = json.loads(Path(run, "metrics.jsonl").read_text().splitlines()[-1])
    for key in ("step", "lr", "train_loss", "loss"):
        assert last[key] == pytest.approx(expected["last_metrics"][key], rel=share)


def test_a_stored_run_keeps_its_folds():
    translator = load(ROOT / "tests/stored/format-3/forms").translator
    loss = mean_loss(translator, translator.task.examples_by_fold())
    assert loss == pytest.approx(translator.result.scores.loss, abs=1e-5)


def test_a_stored_export_decodes_as_its_run(cli):
    stored = ROOT / "tests/stored/format-2"
    expected = json.loads((stored / "expected.json").read_text())["tuned"]
    found = cli("decode", stored / "tuned-export", expected["source"], "--format", "json").json
    assert found["output"] == expected["output"]
    assert found["logprob"] == pytest.approx(expected["logprob"], abs=1e-3)


def test_a_stored_run_knows_its_plug_in_again(cli, forget_plugins):
    shutil.copytree(ROOT / "tests/stored/format-2", "stored")
    resume = ["train", "--resume", "stored/plugged", "--plugin", "stored/twice.py"]
    assert cli(*resume, "--set", "train.steps=6", "--format", "json").json["steps"] == 6


def test_a_newer_key_written_into_a_stored_run_is_an_edit(refused):
    shutil.copytree(ROOT / "tests/stored/format-1", "stored")
    with Path("stored/text/config.yaml").open("a") as config:
        config.write("  shortlist: 20\n")
    assert "train.shortlist (0 → 20)" in refused("train", "--resume", "stored/text")


def test_a_run_may_be_named_like_its_config(cli, refused):
    first, again = (cli(*TRAIN, "copy", "--out", "copy", "--format", "json").json for _ in range(2))
    assert first == again
    assert "--resume copy" in refused("train", "./copy")
