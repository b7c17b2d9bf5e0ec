import json
import os
import shlex
import signal
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    JSON,
    QUICK,
    number_pairs,
    record_of,
    same_bytes,
    sets,
    snapshot,
    spawn,
    stopped_after,
    text_task,
    wait_until,
    write_tsv,
)

SWEEP = ["sweep", "copy", *sets(*QUICK), "--device", "cpu"]


def test_compare_groups_seeds_and_shows_what_differs(cli, refused):
    losses = {}
    for heads in (2, 4):
        for seed in (0, 1, 2):
            options = sets(*QUICK, f"model.heads={heads}", f"seed={seed}")
            losses[heads, seed] = cli("train", *options, *JSON).json["loss"]
    two, four = cli("compare", "runs", "runs/copy", *JSON).lines
    assert (two["settings"], four["settings"]) == ({"model.heads": 2}, {"model.heads": 4})
    of_four = [losses[4, seed] for seed in range(3)]
    assert four["runs"] == 3
    assert four["loss"].pop("values") == of_four and (four["split"], four["beam"]) == ("valid", 1)
    assert four["loss"] == pytest.approx(
        {"mean": statistics.mean(of_four), "std": statistics.stdev(of_four)}
    )
    shown = cli("compare", "runs", "--metric", "loss", "--save", "curves.svg").out
    assert "model.heads=2" in shown and "±" in shown and "bbb" in shown and "\x1b" not in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert "model.heads=4" in Path("curves.svg").read_text()
    assert cli("compare", "runs/copy", *JSON).json["loss"]["std"] is None
    assert "neither a run" in refused("compare", "nowhere")


def test_runs_on_other_data_are_not_seeds_of_one_another(cli):
    for pairs in ([("a", "b"), ("c", "d")], [("a", "x"), ("c", "y")]):
        cli("train", text_task(pairs), *sets(*QUICK, "train.steps=1"))
    assert [list(group["settings"]) for group in cli("compare", "runs", *JSON).lines] == [
        ["data"]
    ] * 2


@pytest.mark.parametrize(
    ("grid", "word"),
    [
        ("model.heads=2,5", "divide"),
        ("model.haeds=2,4", "model.heads?"),
        ("seed=1,2", "--seeds"),
        ("model.heads", "key=a,b"),
        ("train.lr=0.01,1e-2", "the same"),
        ("train.steps=1,2", "twice"),
    ],
)
def test_every_point_is_checked_before_any_starts(grid, word, refused):
    assert word in refused(*SWEEP, "--grid", grid)
    assert not Path("runs").exists()


def test_a_points_data_is_checked_too(refused):
    assert "gone.tsv" in refused("sweep", text_task(), "--grid", "task.train=pairs.tsv,gone.tsv")


def test_listed_commands_are_quoted_and_make_the_sweeps_runs(cli):
    out = "my $(runs); x"
    call = [*SWEEP, "--grid", "model.heads=2,4", "--seeds", 2, "--out", out]
    commands = [shlex.split(line) for line in cli(*call, "--list").out.splitlines()]
    assert len(commands) == 4 and not Path(out).exists()
    for program, *arguments in commands:
        assert program == "transformer-cli"
        cli(*arguments)
    before = snapshot(out)
    assert [group["runs"] for group in cli(*call, *JSON).lines] == [2, 2]
    assert snapshot(out) == before


def listed_commands(cli, *call):
    """The arguments of each of a sweep's `train` commands, by its folder's name."""
    commands = [shlex.split(line)[1:] for line in cli(*call, "--list").out.splitlines()]
    return {Path(command[command.index("--out") + 1]).name: command for command in commands}


def test_a_wider_grid_uses_the_runs_that_it_already_has(cli):
    sweep = [*SWEEP, "--seeds", 1]
    narrow = listed_commands(cli, *sweep, "--grid", "train.lr=0.01,0.02")
    cli(*narrow["train.lr=0.01,seed=0"])
    with stopped_after(3):
        cli(*narrow["train.lr=0.02,seed=0"], status=130)

    sweep += ["--grid", "train.lr=1e-2,0.02", "--grid", "model.heads=2,4"]  # 4 is the default
    wide = listed_commands(cli, *sweep)
    new = {"model.heads=2,train.lr=1e-2,seed=0", "model.heads=2,train.lr=0.02,seed=0"}
    assert wide.keys() == narrow.keys() | new
    messages = {folder: cli(*command).err for folder, command in wide.items()}
    assert "already finished" in messages["train.lr=0.01,seed=0"]
    assert "Resuming" in messages["train.lr=0.02,seed=0"]
    assert "4 runs in runs/copy-sweep, 0 still to train" in cli(*sweep, *JSON).err
    assert [group["seeds"] for group in cli("compare", "runs/copy-sweep", *JSON).lines] == [[0]] * 4


def test_a_wider_grid_does_not_take_a_run_of_other_data(cli):
    sweep = ["sweep", text_task(), *sets(*QUICK, "train.steps=1"), "--seeds", 1]
    cli(*listed_commands(cli, *sweep)["seed=0"])
    write_tsv("other.tsv", number_pairs(50))
    wide = listed_commands(cli, *sweep, "--grid", "task.train=pairs.tsv,other.tsv")
    assert list(wide) == ["seed=0", "task.train=other.tsv,seed=0"]
    [swapped] = listed_commands(cli, *sweep, "--grid", "task.train.columns=[2,1]")
    assert swapped != "seed=0"


@pytest.mark.parametrize("options", [[], ["--split", "valid"]])
def test_compare_counts_a_repeated_run_once(options, cli):
    for out, seed in [("a", 0), ("b", 1), ("c", 0)]:
        cli(
            "train",
            *sets(*QUICK, "train.steps=1", "task.max_length=3", f"seed={seed}"),
            "--out",
            out,
        )
    result = cli("compare", "a", "b", "c", *options, *JSON)
    assert result.json == cli("compare", "a", "b", *options, *JSON).json
    assert result.json["seeds"] == [0, 1] and "c has the settings and seed of a" in result.err


def test_one_failure_does_not_stop_the_others(cli):
    result = cli(*SWEEP, "--grid", "train.lr=1e30,0.01", "--seeds", 1, "--jobs", 2, *JSON, status=1)
    assert result.json["folders"] == [str(Path("runs/copy-sweep/train.lr=0.01,seed=0"))]
    assert "NaN" in result.err and "1 of 2 runs failed" in result.err


def test_a_killed_sweep_ends_like_an_unbroken_one(cli):
    settings = sets(
        "train.steps=100", "train.checkpoint_every=5", "train.eval_every=50", "model.dropout=0.1"
    )
    call = [*SWEEP, *settings, "--seeds", 2, *JSON]
    program = [sys.executable, "-m", "transformer_cli"]  # whose jobs are in its process group
    sweep = spawn(*call, "--out", "killed", program=program, start_new_session=True)
    wait_until(Path("killed/seed=0/checkpoint.safetensors").exists, sweep)
    os.killpg(sweep.pid, signal.SIGKILL)
    sweep.communicate()
    for line in cli(*call, "--out", "whole", "--list").out.splitlines():
        cli(*shlex.split(line)[1:])
    assert json.loads(Path("killed/seed=0/run.json").read_text())["result"] is None
    resumed, whole = (cli(*call, "--out", out, "--jobs", 2).json for out in ("killed", "whole"))
    assert all(resumed[score] == whole[score] for score in ("exact_match", "loss"))
    assert all(same_bytes(f"whole/seed={seed}", f"killed/seed={seed}") for seed in (0, 1))


def test_how_the_work_was_done_does_not_split_a_group(cli):
    for seed, setting in enumerate(["train.threads=1", "train.checkpoint_every=3"]):
        cli("train", *sets(*QUICK, f"seed={seed}", setting), *JSON)
    result = cli("compare", "runs", *JSON)
    assert result.json["runs"] == 2 and result.err == ""


def test_compare_says_which_columns_cannot_be_compared(cli):
    folder = Path("a-rather-long/path/to/the/data")
    folder.mkdir(parents=True)
    for name, pairs in [("x", number_pairs(70)[60:65]), ("y", number_pairs(70)[65:])]:
        write_tsv(folder / f"{name}.tsv", pairs)
    train = ["train", text_task(), *sets(*QUICK, "train.steps=1"), *JSON]
    for out, valid, tokenizer in [("a", "x", "char"), ("b", "y", "char"), ("c", "x", "word")]:
        cli(
            *train,
            *sets(f"task.valid={folder}/{valid}.tsv", f"task.tokenizer={tokenizer}"),
            "--out",
            out,
        )
    result = cli("compare", "a", "b")
    assert "exact, chrF, CER, loss. The runs were validated on different" in result.err
    assert "task.valid.file=x.tsv" in result.out and "rather" not in result.out
    assert "groups: loss. It is per token" in cli("compare", "a", "c").err


def test_a_sweep_keeps_the_config_that_it_began_with(cli, monkeypatch):
    Path("base.yaml").write_text("model: {heads: 2}")
    Path("s.yaml").write_text("extends: base.yaml\nseed: 4")
    popen = subprocess.Popen

    def edit_and_start(*arguments, **options):
        Path("base.yaml").write_text("model: {heads: 8}")
        Path("s.yaml").write_text("model: {dropout: 0.5}")
        return popen(*arguments, **options)

    monkeypatch.setattr(subprocess, "Popen", edit_and_start)
    [folder] = cli("sweep", "s.yaml", *sets(*QUICK), "--seeds", 1, *JSON).json["folders"]
    assert record_of(folder)["origin"]["written"] == {"model.heads": 2, "seed": 4}
    assert record_of(folder)["first_settings"]["model.dropout"] == 0
