"""Settings that have a process spend less time on managing its memory."""

import ctypes
import gc
import sys
from contextlib import suppress

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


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
