"""Stops, broken streams and odd file systems lose no work."""

import errno
import fcntl
import os
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import pytest
from helpers import (
    JSON,
    QUICK,
    at_step,
    metrics_of,
    record_of,
    same_bytes,
    sets,
    snapshot,
    stopped_after,
    text_task,
)

from transformer_cli import load
from transformer_cli.decoding.steppers import Stepper
from transformer_cli.evaluation.metrics import Metrics
from transformer_cli.training import trainer

TRAIN = ["train", *sets(*QUICK, "model.dropout=0.2"), "--device", "cpu"]
RESUME = ["train", "--resume", "run", "--device", "cpu"]


def signalling(function, calls):
    def signal_and_call(*arguments, **options):
        calls.append(None)
        if len(calls) == 1:
            signal.raise_signal(signal.SIGTERM)
        return function(*arguments, **options)

    return signal_and_call


@pytest.mark.parametrize("steps", [12, 5])
def test_a_stop_cuts_a_validation_short_and_the_resume_is_exact(steps, cli, monkeypatch):
    train, calls = [*TRAIN, "--set", f"train.steps={steps}"], []
    cli(*train, "--out", "whole")
    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "best_tokens", signalling(Stepper.best_tokens, calls))
        assert "after step 5" in cli(*train, "--out", "run", status=143).err
    assert len(calls) == 1 and metrics_of("run") == []
    cli(*RESUME)
    assert same_bytes("whole", "run")


def test_a_stop_does_not_wait_for_scoring(cli, monkeypatch):
    released = threading.Event()

    def endless_scoring(*_):
        os.kill(os.getpid(), signal.SIGTERM)
        released.wait(60)

    monkeypatch.setattr(Metrics, "scores", endless_scoring)
    assert "after step 5" in cli(*TRAIN, text_task(), status=143).err
    released.set()


def test_a_stop_does_not_wait_for_the_rest_of_a_step(cli, monkeypatch):
    calls = []
    monkeypatch.setattr(trainer, "make_batch", signalling(trainer.make_batch, calls))
    assert "after step 0" in cli(*TRAIN, "--set", "train.accumulation=9", status=143).err
    assert len(calls) == 1


def test_a_second_ctrl_c_ends_at_once(cli):
    with at_step(3, lambda _: [signal.raise_signal(signal.SIGINT) for _ in range(2)]):
        assert "saved" not in cli(*TRAIN, "--out", "run", status=130).err
    assert cli(*RESUME, *JSON).json["steps"] == 12


def test_an_ignored_hang_up_stays_ignored(cli):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with stopped_after(3, signal.SIGHUP):
            assert cli(*TRAIN, *JSON).json["steps"] == 12
    finally:
        signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize("lose_checkpoint", [False, True])
def test_a_stopped_extension_leaves_the_finished_model(lose_checkpoint, cli, refused):
    summary = cli(*TRAIN, "--out", "run", *JSON).json
    before, answer = snapshot("run"), load("run").decode(["1 2 3"])
    with stopped_after(16):
        stopped = cli(*RESUME, *sets("train.steps=30", "train.lr=0.1"), status=130)
    if lose_checkpoint:
        Path("run/checkpoint.safetensors").unlink()
        assert "checkpoint.safetensors is missing" in refused(*RESUME)
    with pytest.warns(UserWarning, match="extension"):
        assert load("run").decode(["1 2 3"]) == answer
    group = cli("compare", "run", *JSON).json
    assert (group["folders"], group["loss"]["mean"]) == (["run"], summary["loss"])
    assert cli(*TRAIN, "--out", "run", *JSON).json == summary
    assert "given up" in cli(*shlex.split(stopped.err.splitlines()[-1])[1:]).err
    assert snapshot("run") == before


def test_a_stopped_extension_can_be_finished(cli):
    for out in ("whole", "run"):
        cli(*TRAIN, "--out", out)
    cli("train", "--resume", "whole", "--set", "train.steps=20", "--device", "cpu")
    with stopped_after(16):
        cli(*RESUME, "--set", "train.steps=20", status=130)
    cli(*RESUME)
    assert same_bytes("whole", "run") and not Path("run/finished").exists()


def test_a_crash_at_any_write_of_an_extension_leaves_finished_weights(cli, monkeypatch):
    answers, rename = {}, Path.replace
    for steps in (12, 14):
        cli(*TRAIN, "--out", steps)
        cli("train", "--resume", steps, "--set", f"train.steps={steps}")
        answers[steps] = load(str(steps)).decode(["1 2"])
    for crash_at in range(1, 100):
        writes = iter(range(1, 1000))

        def crashing(path, target, writes=writes, crash_at=crash_at):
            if next(writes) >= crash_at:
                raise OSError(errno.EIO, "crash")
            return rename(path, target)

        run = shutil.copytree("12", f"run{crash_at}")
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", crashing)
            status = cli(
                "train", "--resume", run, "--set", "train.steps=14", *JSON, status=None
            ).status
        with warnings.catch_warnings(action="ignore"):
            assert load(run).decode(["1 2"]) == answers[14 if status == 0 else 12]
        if status == 0:
            break
    assert 10 < crash_at < 99


def in_shell(redirection, *arguments):
    program = [sys.executable, "-m", "transformer_cli"]  # a true start, which sets up the streams
    command = f"{shlex.join([*program, *map(str, arguments)])} {redirection}"
    return subprocess.run(["bash", "-c", command], capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&- >&- <&-"])
def test_training_finishes_with_nowhere_to_print(redirection):
    assert in_shell(redirection, *TRAIN, "--out", "run").returncode == 0
    assert record_of("run")["result"]["steps"] == 12


@pytest.mark.parametrize("redirection", ["<&-", ">&- </dev/null"])
def test_decoding_with_a_closed_stream_is_an_error(redirection, copy_run):
    result = in_shell(redirection, "decode", copy_run, "--format", "plain")
    assert result.returncode == 2 and "is closed" in result.stderr


def test_a_folder_that_cannot_be_synced(cli, monkeypatch):
    def files_only(descriptor, fsync=os.fsync):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", files_only)
    assert cli(*TRAIN, *JSON).json["steps"] == 12


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_a_lock_left_by_another_host_is_named(cli, refused, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with stopped_after(3):
        cli(*TRAIN, "--out", "run", status=130)
    Path("run/train.lock").write_text("1\nanother-host\n")
    for call in (RESUME, [*TRAIN, "--out", "run"]):
        assert "remove run/train.lock" in refused(*call)
    Path("run/train.lock").unlink()
    assert cli(*RESUME, *JSON).json["steps"] == 12
