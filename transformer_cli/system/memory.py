"""Keeping freed memory for the next step, which needs the same again."""

import ctypes
import sys
from contextlib import suppress

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """glibc would hand it back to the kernel, and fresh pages cost a step a tenth of its time."""
    if sys.platform != "linux":
        return
    with suppress(AttributeError):  # another C library than glibc may lack the call
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**28)
        mallopt(M_MMAP_THRESHOLD, 2**25)  # the most that it takes
