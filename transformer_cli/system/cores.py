"""How many cores to use, and how to share them with other programs. It needs no torch."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")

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
    return min(cores or 1, _quota() or math.inf)  # type: ignore[return-value]


def _quota() -> int | None:
    """A container may show every core of its host, and allow the time of only a few."""
    version_2 = [CGROUP / "cpu.max"]
    version_1 = [CGROUP / "cpu/cpu.cfs_quota_us", CGROUP / "cpu/cpu.cfs_period_us"]
    for files in (version_2, version_1):
        with suppress(OSError, ValueError):  # without a quota, the file says `max` or -1
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0:
                return max(1, quota // period)
    return None
