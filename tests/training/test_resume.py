import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    QUICK,
    ROOT,
    TINY,
    at_step,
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

ON_CPU = ["--device", "cpu"]
TRAIN = ["train", *sets(*QUICK, "model.dropout=0.2", "train.checkpoint_every=4"), *ON_CPU]
RESUME = ["train", "--resume", "run", *ON_CPU]


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_a_signal_saves_and_the_resume_is_exact(number, status, cli, refused):
    cli(*TRAIN, "--out", "whole")
    with stopped_after(7, number):
        stopped = cli(*TRAIN, "--out", "run", status=status)
    assert "step 7" in stopped.err and "transformer-cli train --resume run" in stopped.err
    assert "unfinished" in cli("decode", "run", "1 2").err
    assert "after step 7" in cli(*RESUME).err
    assert same_bytes("whole", "run")
    assert "unfinished" not in cli("decode", "run", "1 2").err


@pytest.mark.parametrize("shortlist", [0, 20])
def test_text_resumes_exactly_at_and_around_an_epochs_end(shortlist, cli):
    options = sets(*TINY, "train.epochs=3", "train.batch_size=15", f"train.shortlist={shortlist}")
    train = ["train", text_task(), *options, *ON_CPU]
    assert cli(*train, "--out", "whole", "--format", "json").json["steps"] == 12
    for step in (3, 4, 5, 8):
        with stopped_after(step):
            cli(*train, "--out", "run", status=130)
    cli(*RESUME)
    assert same_bytes("whole", "run")


def test_a_real_sigterm_and_two_trainings_at_once(cli):
    processes = [spawn(*TRAIN, "--set", "train.steps=1000000") for _ in range(2)]
    try:
        wait_until(lambda: len([*Path().glob("runs/*/checkpoint.safetensors")]) == 2, processes[0])
        assert "another process" in cli("train", "--resume", "runs/copy-2", status=2).err
    finally:
        processes[0].send_signal(signal.SIGTERM)
        processes[1].send_signal(signal.SIGINT)
    messages = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [143, 130]
    assert sorted(message.split()[-1] for message in messages) == ["runs/copy", "runs/copy-2"]


def test_sigkill_at_random_moments():
    script = [sys.executable, ROOT / "scripts/kill_and_resume.py", "--kills", "3"]
    result = subprocess.run(script, capture_output=True, text=True)
    assert result.returncode == 0, result
    assert result.stdout.count("3 ended identical") == 2


def test_a_full_disk_leaves_the_last_checkpoint(cli, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    cli(*TRAIN, "--out", "whole")
    with monkeypatch.context() as patch, at_step(6, lambda _: patch.setattr(os, "fsync", full)):
        message = cli(*TRAIN, "--out", "run", status=1).err
    assert "No space left" in message and "--resume run" in message
    assert not [*Path("run").glob("*.partial")]
    with Path("run/metrics.jsonl").open("a") as log:
        log.write('{"step": 10, "torn')
    assert "after step 4" in cli(*RESUME).err
    assert same_bytes("whole", "run")
    assert len(snapshot("run")) == len(snapshot("whole"))


@pytest.mark.parametrize("poisoned", ["weights", "momentum"])
def test_nan_stops_training_and_keeps_the_last_good_checkpoint(poisoned, cli):
    cli(*TRAIN, "--out", "whole")
    with at_step(8, lambda trainer: trainer.state[poisoned].fill_(float("nan"))):
        message = cli(*TRAIN, "--out", "run", status=1).err
    assert "NaN" in message and "train.lr" in message
    assert "after step 4" in cli(*RESUME).err
    assert same_bytes("whole", "run")


def test_a_wild_learning_rate_ends_with_a_hint(cli):
    assert "Lower train.lr" in cli(*TRAIN, "--set", "train.lr=1e30", status=1).err


def test_extending_follows_the_longer_schedule_and_is_recorded(cli, refused):
    cli(*TRAIN, "--out", "run")
    assert "already finished" in cli(*RESUME).err
    assert "already trained 12" in refused(*RESUME, "--set", "train.steps=8")
    assert "extended" in cli(*RESUME, "--set", "train.steps=22").out
    assert record_of("run")["changes"] == [
        {"after_step": 12, "key": "train.steps", "old": 12, "new": 22}
    ]
    cli(*TRAIN, "--set", "train.steps=22", "--out", "long")
    rates, long_rates = (
        {
            row["step"]: row["lr"]
            for row in map(json.loads, Path(run, "metrics.jsonl").read_text().splitlines())
        }
        for run in ("run", "long")
    )
    assert list(rates) == [5, 10, 12, 15, 20, 22]
    assert all(rates[step] == long_rates[step] for step in (15, 20, 22))


def test_a_resume_names_what_changed(cli, refused):
    with stopped_after(3):
        cli(*TRAIN, text_task(), "--out", "run", status=130)
    before = snapshot("run")
    assert "model.d_model (32 → 64)" in refused(*RESUME, "--set", "model.d_model=64")
    Path("pairs.tsv").rename("moved.tsv")
    write_tsv("pairs.tsv", number_pairs(61))
    assert "pairs.tsv" in refused(*RESUME)
    assert snapshot("run") == before
    cli(*RESUME, "--set", "task.train=moved.tsv")
    assert record_of("run")["result"]["steps"] == 12


def test_another_set_up_is_recorded_and_mentioned(cli):
    with stopped_after(3):
        cli(*TRAIN, "--out", "run", status=130)
    assert "bit for bit" in cli(*RESUME, "--set", "train.precision=bf16").err
    stretches = [
        (s["from_step"], s["environment"]["precision"]) for s in record_of("run")["stretches"]
    ]
    assert stretches == [(0, "fp32"), (3, "bf16")]


def test_a_run_that_stopped_early_can_be_extended(cli):
    options = ["train.epochs=200", "train.best_by=loss", "train.patience=2", "train.batch_size=8"]
    first = cli(
        "train", text_task(), *sets(*TINY, *options), "--out", "run", "--format", "json"
    ).json
    second = cli(*RESUME, "--set", "train.epochs=201", "--format", "json").json
    assert first["stopped_early"] and second["steps"] > first["steps"]
    assert second["loss"] <= first["loss"]


def test_a_failed_extension_can_be_taken_back(cli):
    cli(*TRAIN, "--out", "run")
    weights = Path("run/model.safetensors").read_bytes()
    cli(*RESUME, *sets("train.steps=20", "train.lr=1e30"), status=1)
    cli(*RESUME, *sets("train.steps=12", "train.lr=0.01"))
    assert record_of("run")["result"] and Path("run/model.safetensors").read_bytes() == weights


def test_training_goes_on_when_nobody_reads_its_messages():
    process = spawn(*TRAIN, "--out", "run", "--format", "json")
    process.stderr.close()
    assert json.loads(process.stdout.read())["steps"] == 12
    assert process.wait() == 0
