"""The standard streams, which may be closed, full or hung up. Work is never lost to that."""

import io
import os
import sys
from typing import Any, TextIO


class _Messages(io.FileIO):
    """Standard error. What cannot be written there is dropped."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError:
            return len(content)


def set_up() -> None:
    # A file that is opened later must not get the number of a closed stream, and what goes there.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout = sys.stdout or io.TextIOWrapper(io.FileIO(1, "w", closefd=False))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if os.name == "posix" or not sys.stderr:  # a Windows console needs Python's own writer
        sys.stderr = io.TextIOWrapper(_Messages(2, "w", closefd=False), write_through=True)
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")


def stdout_was_closed() -> bool:
    return sys.__stdout__ is None


def discard(stream: TextIO) -> None:
    """Later writes, and Python's last flush, then fail no more."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def flush_or_discard(stream: TextIO) -> None:
    try:
        stream.flush()
    except OSError:
        discard(stream)
