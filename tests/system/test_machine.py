"""Being a good neighbour, and working on machines unlike this one, through stand-ins."""

import errno
import os
import platform
import subprocess
import sys
from pathlib import Path

import filelock
import pytest
import torch
from helpers import QUICK, sets

from transformer_cli import errors
from transformer_cli.config.recipe import read_recipe
from transformer_cli.errors import InputError, WorkError
from transformer_cli.runs import claiming
from transformer_cli.system import devices, files, machine
from transformer_cli.tasks.preparing import prepare
from transformer_cli.training.distributed import LostRank, Ranks
from transformer_cli.training.hardware import has_native_bf16, set_up_hardware


def environment_after_import(**given):
    own = {name: value for name, value in os.environ.items() if name not in machine.GOOD_NEIGHBOUR}
    script = "import os, sys, transformer_cli; assert 'torch' not in sys.modules"
    script += "; print(dict(os.environ))"
    return eval(subprocess.check_output([sys.executable, "-c", script], env=own | given))


def test_the_libraries_are_told_to_share_before_torch_loads():
    environment = environment_after_import(LRU_CACHE_CAPACITY="7")
    assert int(environment["GOMP_SPINCOUNT"]) <= 10_000
    assert environment["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] == "64"
    assert environment["LRU_CACHE_CAPACITY"] == "7"
    assert "GOMP_SPINCOUNT" not in environment_after_import(OMP_WAIT_POLICY="ACTIVE")


def in_control_groups(content, monkeypatch):
    for name, text in content.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("groups").write_text("3:memory:/old\n2:cpu,cpuacct:/old\n0::/a.slice/b.scope\n")
    monkeypatch.setattr(machine, "CGROUP", Path())
    monkeypatch.setattr(machine, "CGROUPS_OF_PROCESS", Path("groups"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is asked for its memory")
@pytest.mark.parametrize("file", ["a.slice/memory.max", "memory/old/memory.limit_in_bytes"])
def test_a_model_that_would_outgrow_its_container_is_refused(file, refused, monkeypatch):
    in_control_groups({file: "500000000\n", "a.slice/b.scope/memory.max": "max\n"}, monkeypatch)
    assert "may use 0.5 GB" in refused("train", *sets("model.d_model=1024"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "max 100000"}, 64),
        ({"a.slice/b.scope/cpu.max": "300000 100000"}, 3),
        ({"a.slice/cpu.max": "200000 100000", "a.slice/b.scope/cpu.max": "max 100000"}, 2),
        ({"cpu/old/cpu.cfs_quota_us": "400000", "cpu/old/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_a_containers_quota_bounds_the_threads(content, expected, monkeypatch):
    in_control_groups(content, monkeypatch)
    threads = []
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 128)
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    devices.choose_device("cpu")
    assert threads == [expected]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([], 1),
        (["train.threads=4"], 4),
        (["train.batch_size=200"], 8),
        (["task.max_length=100"], 8),
        (["model.d_model=256"], 8),
        (["model.d_model=256", "train.members=2"], 4),
    ],
)
def test_only_large_batches_are_shared_among_threads(settings, expected, monkeypatch):
    data, threads = prepare(read_recipe("copy", [*settings, "train.eval_examples=1"])), []
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    set_up_hardware(data, Ranks("cpu"))
    assert threads == [expected]


def test_auto_leaves_a_gpu_that_torch_has_no_kernels_for(monkeypatch):
    def ones(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones)
    with pytest.warns(UserWarning, match="Using the CPU.*no kernel image"):
        assert devices.choose_device("auto") == devices.CPU
    with pytest.raises(InputError, match="no kernel image"):
        devices.choose_device("cuda")


def test_bf16_is_asked_of_the_gpu_in_use(monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "get_device_capability", lambda gpu: [(7, 5), (8, 0)][gpu.index]
    )
    assert [has_native_bf16(torch.device("cuda", index)) for index in (0, 1)] == [False, True]


@pytest.mark.parametrize(
    ("message", "is_lost"),
    [("Connection reset by peer", True), ("CUDA error: illegal address", False)],
)
def test_a_failure_under_torchrun_has_its_own_cause(message, is_lost, monkeypatch):
    def fail(*_):
        raise RuntimeError(message)

    ranks = Ranks("cpu")
    ranks.count = 2
    monkeypatch.setattr(torch.distributed, "all_reduce", fail)
    with pytest.raises(WorkError, match=message) as raised:
        ranks.add_up(torch.ones(1))
    assert isinstance(raised.value, LostRank) == is_lost == ("lost contact" in str(raised.value))


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_still_has_one_trainer(number, cli, monkeypatch):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", refuse)
    cli("train", *sets(*QUICK, "train.steps=1"), "--out", "run")
    with claiming.locked(Path("run")), pytest.raises((claiming.Busy, filelock.Timeout)):
        claiming.locked(Path("run")).__enter__()
    assert not claiming.is_locked(Path("run"))


def test_a_file_that_a_scanner_holds_is_replaced_once_it_lets_go(monkeypatch):
    replace, refusals = Path.replace, [PermissionError(), PermissionError()]

    def held(path, target):
        if refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", held)
    files.write_atomically(Path("a"), b"new")
    assert Path("a").read_bytes() == b"new" and not refusals


def test_on_windows_hints_can_be_pasted_and_two_openmp_copies_may_load(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(platform, "libc_ver", lambda *_: 1 / 0)
    hint = errors.command_line("decode", r"runs\copy", "3 1 4", "N;PL")
    assert hint == r'transformer-cli decode runs\copy "3 1 4" "N;PL"'
    machine.set_up_libraries()
    machine.keep_freed_memory()
    assert os.environ["KMP_DUPLICATE_LIB_OK"] == "TRUE"
