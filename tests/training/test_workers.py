"""The processes that train an ensemble's members beside the main one."""

import os
import signal
import subprocess
import sys
from collections import deque
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import pytest
from helpers import QUICK, at_step, data_of, edited_source, same_bytes, sets

from transformer_cli.system.stopping import Stop
from transformer_cli.training import candidate, workers
from transformer_cli.training.progress import Job, Observer

SETTINGS = [*QUICK, "model.dropout=0.1", "train.members=2", "train.checkpoint_every=5"]
ALONE = ["train", *sets(*SETTINGS), "--device", "cpu"]
TOGETHER = [*ALONE, "--set", "train.threads=2"]

# It asks for a job at once, and then does what the test says.
STAND_IN = """
import os, pickle, signal, sys
pickle.dump(("ready", ()), sys.stdout.buffer)
sys.stdout.flush()
sys.stdin.buffer.read(1)
"""


@contextmanager
def once_a_worker_has_a_job(action=lambda worker: None):
    """Holds the main process at its first step until then, however slowly the worker starts."""
    helping, seen = workers.Workers.helping, []

    def remember(self, *arguments):
        seen.append(self)
        return helping(self, *arguments)

    def wait(_):
        [crew] = seen
        if crew._queue:
            while crew._queue:
                worker, event, arguments = crew._news.get(timeout=120)
                assert event != "ended"
                crew._handle(worker, event, arguments)
            action(worker)

    with mock.patch.object(workers.Workers, "helping", remember), at_step(1, wait):
        yield


def members_trained_here(monkeypatch):
    members, train_member = [], candidate.train_member

    def count(job, *arguments):
        members.append(job.member)
        return train_member(job, *arguments)

    monkeypatch.setattr(candidate, "train_member", count)
    return members


def test_a_worker_trains_the_member_that_the_main_process_would(cli, monkeypatch):
    cli(*ALONE, "--out", "alone")
    here = members_trained_here(monkeypatch)
    with once_a_worker_has_a_job():
        messages = cli(*TOGETHER, "--out", "run").err
    assert here == [0] and "member 1, step 12" in messages and "worker" not in messages
    assert same_bytes("alone", "run", ["metrics.jsonl"])
    assert cli("decode", "run", "1 2").out == cli("decode", "alone", "1 2").out


@pytest.mark.parametrize(
    ("fault", "remark"),
    [
        ("sys.exit(3)", "ended with status 3"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", "does not answer"),
    ],
)
def test_a_worker_that_fails_or_freezes_is_named_and_replaced(fault, remark, cli, monkeypatch):
    cli(*ALONE, "--out", "alone")
    monkeypatch.setattr(
        workers, "python_command", lambda _: [sys.executable, "-c", STAND_IN + fault]
    )
    monkeypatch.setattr(workers, "LONGEST_SILENCE", 0.2 if "STOP" in fault else 100)
    here = members_trained_here(monkeypatch)
    with once_a_worker_has_a_job():
        assert f"A worker process {remark}" in cli(*TOGETHER, "--out", "run").err
    assert here == [0, 1] and same_bytes("alone", "run", ["metrics.jsonl"])


def test_a_stop_does_not_wait_for_a_frozen_worker(cli, monkeypatch):
    frozen, started = STAND_IN + "os.kill(os.getpid(), signal.SIGSTOP)", []
    monkeypatch.setattr(workers, "python_command", lambda _: [sys.executable, "-c", frozen])
    monkeypatch.setattr(workers, "TIME_TO_SAVE", 0.1)

    def stop(worker):
        started.append(worker.process)
        signal.raise_signal(signal.SIGTERM)

    with once_a_worker_has_a_job(stop):
        assert "--resume run" in cli(*TOGETHER, "--out", "run", status=143).err
    assert started[0].poll() is not None


def test_a_worker_runs_the_copy_of_the_code_that_started_it():
    """Python finds the package in the working folder, which a worker must not search."""
    edit = ("transformer_cli/__main__.py", "main()", "print(__file__)")
    edited_source("copy", edit)
    program = (
        "import subprocess; from transformer_cli.system.machine import python_command; "
        "subprocess.run(python_command('transformer_cli'), cwd='/')"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd="copy", text=True)
    assert Path(printed.strip()).is_relative_to(Path("copy").resolve())


def test_no_worker_touches_a_gpu(monkeypatch):
    data = data_of("copy", *SETTINGS, "train.threads=2")
    assert not workers.Workers.for_training(data.config.train, "cuda:0")._started

    # With `auto`, they have started before torch can tell that there is a GPU.
    monkeypatch.setattr(workers, "python_command", lambda _: [sys.executable, "-c", STAND_IN])
    queue = deque([Job(data, 1, "fp32")])
    with (
        closing(workers.Workers.for_training(data.config.train, "auto")) as crew,
        crew.helping(queue, "cuda", Observer(), Stop()),
    ):
        assert crew._started[0].process.poll() is not None
        assert crew.job_for_this_process().member == 1


def test_a_worker_reads_stdin_only_in_its_main_thread_and_after_its_imports(monkeypatch):
    """On Windows, loading a library can hang while another thread waits on stdin."""
    from transformer_cli.training import worker_main

    events = []

    def read(_):
        events.append(("read", "transformer_cli.training.loop" in sys.modules))
        raise EOFError

    threads = mock.Mock()
    monkeypatch.setattr(worker_main.threading, "Thread", threads)
    monkeypatch.setattr(worker_main.pickle, "load", read)
    monkeypatch.setattr(worker_main, "collect_garbage_rarely", lambda: None)
    monkeypatch.setattr(os, "dup2", lambda *_: None)
    monkeypatch.setattr(os, "dup", lambda _: os.open(os.devnull, os.O_WRONLY))
    with pytest.raises(EOFError):
        worker_main.main()
    assert events == [("read", True)]
    assert [call.kwargs["target"].__name__ for call in threads.call_args_list] == ["show_life"]
