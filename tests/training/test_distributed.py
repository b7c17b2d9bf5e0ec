"""torchrun with gloo, on the loopback interface."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest
from helpers import (
    PYTHON,
    QUICK,
    ROOT,
    largest_difference,
    pid_behind,
    sets,
    spawn,
    text_task,
    wait_until,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds ranks through /proc")

ON_CPU = ["--device", "cpu"]


def torchrun(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [PYTHON, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "transformer_cli"]
    return spawn(
        *arguments, *ON_CPU, program=launcher, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    )


def ranks_of(launcher):
    pid = pid_behind(launcher)
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text()
    return sorted(map(int, children.split()))


@pytest.mark.parametrize("shortlist", [0, 20])
def test_two_ranks_match_one(shortlist, cli):
    # 57 pairs in batches of 7 leave one batch with a single pair, and one rank with nothing.
    options = sets(*QUICK, "model.dropout=0", "train.batch_size=7", "train.accumulation=2")
    options += sets(f"train.shortlist={shortlist}")
    train = ["train", text_task(), *options, "--format", "json"]
    job = torchrun(*train)
    one = cli(*train, *ON_CPU, "--out", "one").json
    out, err = job.communicate()
    assert job.returncode == 0, err
    assert json.loads(out)["loss"] == pytest.approx(one["loss"], abs=1e-4)
    assert err.count("Training runs/text") == 1 and "2 ranks" in err
    assert [path.name for path in Path("runs").iterdir()] == ["text"]
    assert largest_difference("one", "runs/text") < 1e-4
    again = torchrun(*train, "--out", "runs/text")
    assert again.communicate()[0] == out
    assert again.returncode == 0


def test_ranks_fine_tune_with_a_plug_in_and_obey_a_stop_during_validation(cli, forget_plugins):
    options = [*sets(*QUICK, "model.attention=plain"), "--plugin", ROOT / "examples/lab.py"]
    cli("train", *options, "--out", "parent")
    long_validation = sets("train.eval_examples=30000", "task.max_length=40", "task.symbols=11")
    job = torchrun("train", *options, *long_validation, "--from", "parent", "--out", "run")
    assert any("Training run" in line for line in job.stderr)
    job.terminate()
    assert "Stopped after step 0" in job.communicate(timeout=100)[1]


def test_a_killed_rank_ends_the_job_and_it_resumes_on_any_number_of_ranks(cli):
    checkpoint = Path("run/checkpoint.safetensors")
    endless = sets(*QUICK, "train.steps=1000000", "train.checkpoint_every=3")
    job = torchrun("train", *endless, "--out", "run")
    wait_until(checkpoint.exists, job)
    os.kill(ranks_of(job)[1], signal.SIGKILL)
    assert "--resume run" in job.communicate(timeout=100)[1]
    assert job.returncode != 0

    saved = checkpoint.stat().st_mtime_ns
    job = torchrun("train", "--resume", "run")
    wait_until(lambda: checkpoint.stat().st_mtime_ns != saved, job)
    job.terminate()
    message = job.communicate(timeout=100)[1]
    assert "Resuming run" in message and message.count("Stopped after step") == 1

    steps = int(message.partition("Stopped after step ")[2].partition(", ")[0].replace(",", "")) + 4
    cli("train", "--resume", "run", "--set", f"train.steps={steps}", *ON_CPU)
    rows = map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())
    assert [row["step"] for row in rows] == [*range(5, steps, 5), steps]
    stretches = json.loads(Path("run/run.json").read_text())["stretches"]
    assert [stretch["environment"]["ranks"] for stretch in stretches] == [2, 1]
