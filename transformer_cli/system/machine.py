"""The cores and memory that this process may use, and how it shares them. It needs no torch."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
CGROUPS_OF_PROCESS = Path("/proc/self/cgroup")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h

# The maths libraries read these as they load, so they are set before torch is imported.
GOOD_NEIGHBOUR = {
    # An idle OpenMP thread spins, in case more work comes. By default it spins so long that two
    # trainings at once starve each other. These are for GNU's and for Intel's or LLVM's OpenMP.
    "GOMP_SPINCOUNT": "300",
    "KMP_BLOCKTIME": "0",
    # In bf16, oneDNN keeps a kernel for each shape of batch: 1,024 of them take gigabytes.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64",
    "LRU_CACHE_CAPACITY": "64",
}


def set_up_libraries() -> None:
    """Whatever the user has set stays as it is."""
    for name, value in GOOD_NEIGHBOUR.items():
        is_spinning = name in ("GOMP_SPINCOUNT", "KMP_BLOCKTIME")
        if not (is_spinning and "OMP_WAIT_POLICY" in os.environ):
            os.environ.setdefault(name, value)
    if sys.platform == "win32":
        # torch and CTranslate2 each bring a copy of OpenMP, and the second would end the process.
        # We give the engine one thread for each batch, so its copy stays idle.
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")


def usable_cores() -> int:
    if (wanted := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(wanted):
        return int(wanted)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # A container may show every core of its host, and allow the time of only a few.
    quotas = [
        *_cgroup_limits("", "cpu.max"),
        *_cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores or 1, *(max(1, quota // period) for quota, period in quotas)])


def usable_memory() -> int:
    """In bytes, on Linux."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*_cgroup_limits("", "memory.max"), *_cgroup_limits("memory", "memory.limit_in_bytes")]
    return min([installed, *(limit for [limit] in limits)])


def _cgroup_limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in those files, for this process's control group and each one above it.

    Version 1 of cgroups has a tree for each `controller`. Version 2 has one tree, with no name.
    """
    group = Path()
    with suppress(OSError):
        for line in CGROUPS_OF_PROCESS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                group = Path(path.lstrip("/"))
    for folder in (group, *group.parents):
        with suppress(OSError, ValueError):  # without a limit, a file says `max` or -1
            texts = [(CGROUP / controller / folder / name).read_text() for name in names]
            numbers = [int(word) for text in texts for word in text.split()]
            if numbers[0] > 0:
                yield numbers


def rank_and_count() -> tuple[int, int]:
    """Which of torchrun's processes this is, and how many there are."""
    if not {"RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys():
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def python_command(module: str) -> list[str]:
    """Runs a module of this very copy of the package, though another copy may be installed."""
    program = (
        "import runpy, sys; "
        f"sys.path.insert(0, {str(Path(__file__).parents[2])!r}); "
        "import transformer_cli; "
        "del sys.path[0]; "
        f"runpy.run_module({module!r}, run_name='__main__')"
    )
    return [sys.executable, "-P", "-c", program]


def collect_garbage_rarely() -> None:
    """Importing torch makes a million lasting objects, which would be scanned again and again."""
    gc.set_threshold(500_000)


def keep_freed_memory() -> None:
    """The next step needs the same again, and fresh pages would cost it a tenth of its time."""
    if sys.platform != "linux":
        return
    with suppress(AttributeError):  # another C library than glibc may lack the call
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**28)
        mallopt(M_MMAP_THRESHOLD, 2**25)  # the most that it takes
