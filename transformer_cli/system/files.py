"""Reading users' text files, and writing our own so that a crash cannot tear them."""

import bz2
import errno
import gzip
import hashlib
import io
import lzma
import os
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from filelock import lock_descriptor

from transformer_cli import limits
from transformer_cli.errors import InputError, WorkError

PARTIAL_SUFFIX = ".partial"
NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # UTF-16's NULs, and bytes that did not decode
DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
OTHER_FORMATS = {
    **dict.fromkeys([".zip", ".tar", ".tgz", ".7z", ".rar", ".zst"], "an archive. Unpack it"),
    **dict.fromkeys(WORKBOOK_SUFFIXES, "a table, and this takes a sentence on each line"),
    ".numbers": "a spreadsheet. Export it as .xlsx",
    ".parquet": "a Parquet table. Save it as CSV or JSON Lines",
}


def content_suffix(path: Path) -> str:
    """The `.csv` of `pairs.csv` and of `pairs.CSV.gz`."""
    compressed = path.suffix.lower() in DECOMPRESSORS
    return (Path(path.stem) if compressed else path).suffix.lower()


def read_lines(path: Path, longest: int = limits.LINE_CHARACTERS) -> Iterator[str]:
    """The lines of a UTF-8 file, which is compressed if its name says so."""
    if (suffix := content_suffix(path)) in OTHER_FORMATS:
        raise InputError(f"Cannot read {path}: a {suffix} file is {OTHER_FORMATS[suffix]}.")
    decompress = DECOMPRESSORS.get(path.suffix.lower())
    try:
        with decompress(path) if decompress else path.open("rb") as stream:
            yield from stream_lines(stream, str(path), longest)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {path}: {describe(error)}.") from None


def stream_lines(
    stream: IO[bytes], name: str, longest: int = limits.LINE_CHARACTERS
) -> Iterator[str]:
    """Only LF ends a line, so a stray separator cannot put two files out of step."""
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline="\n")
    try:
        pieces = iter(lambda: text.readline(longest + len("\r\n")), "")
        for number, piece in enumerate(pieces, start=1):
            line = piece.removesuffix("\n").removesuffix("\r")
            is_plain = line.isascii() and "\0" not in line  # far quicker than the search
            if not is_plain and NOT_TEXT.search(line):
                raise InputError(f"{name}, line {number} is not UTF-8 text. Save it as UTF-8.")
            if number == 1 and "\n" not in piece and piece.count("\r") > 1:
                raise InputError(f"{name} ends its lines with CR alone. Save it with LF or CRLF.")
            if len(line) > longest:
                raise InputError(
                    f"{name}, line {number}: longer than the limit of "
                    f"{longest:,} characters. Put one sentence on each line."
                )
            yield line
    finally:
        if not stream.closed:
            text.detach()  # the stream is the caller's to close


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_atomically(path: Path, content: bytes | Iterable[bytes | memoryview]) -> None:
    """After a crash, `path` holds either its old or its new content."""
    with replacing(path) as stream:
        stream.writelines([content] if isinstance(content, bytes) else content)


@contextmanager
def replacing(
    path: Path, before_replacing: Callable[[Path], None] = lambda partial: None
) -> Iterator[IO[bytes]]:
    """What the block writes takes the place of `path`, but only if the block ends well.

    The file keeps its permissions, and a link still leads to it.
    """
    target = Path(os.path.realpath(path))
    try:
        with _partial_file(target) as (partial, stream):
            if target.exists():
                copy_mode(target, partial)
            yield stream
            stream.flush()
            _sync(stream.fileno())
            if os.name != "posix":
                stream.close()  # Windows cannot rename an open file
            before_replacing(partial)
            rename(partial, target)
        _sync_folder(target.parent)
    except OSError as error:
        raise WorkError(f"Cannot write {path}: {describe(error)}.") from None


@contextmanager
def _partial_file(target: Path) -> Iterator[tuple[Path, IO[bytes]]]:
    """NAME.partial, even if a killed process left it. If a live one has it, NAME.2.partial."""
    for number in count(1):
        name = target.name if number == 1 else f"{target.name}.{number}"
        partial = target.with_name(name + PARTIAL_SUFFIX)
        with open(partial, "wb", opener=_without_emptying) as stream:
            if not _take(partial, stream.fileno()):
                continue
            try:
                stream.truncate()
                yield partial, stream
            except BaseException:
                with suppress(OSError):
                    if os.name != "posix":
                        stream.close()
                    partial.unlink()
                raise
            return


def _without_emptying(path: str, flags: int) -> int:
    return os.open(path, flags & ~os.O_TRUNC, 0o666)


def _take(partial: Path, descriptor: int) -> bool:
    """The lock lasts until the file is closed, or the process ends."""
    with suppress(OSError):  # some shared folders have no locks
        if not lock_descriptor(descriptor, blocking=False):
            return False
    try:  # its last writer may have renamed it just now
        return os.path.samestat(os.fstat(descriptor), partial.stat())
    except FileNotFoundError:
        return False


def copy_mode(source: Path, path: Path) -> None:
    with suppress(OSError):  # some file systems have no permissions
        shutil.copymode(source, path)


def rename(old: Path, new: Path) -> None:
    """Windows refuses while a virus scanner has the file open, which is soon over."""
    for pause in (0.05, 0.1, 0.2, 0.5, 1.0):
        with suppress(PermissionError):
            old.replace(new)
            return
        time.sleep(pause)
    old.replace(new)


def is_same_file(one: Path, other: Path) -> bool:
    """By whatever names or links."""
    return one.exists() and other.exists() and one.samefile(other)


def copy_atomically(source: Path, path: Path) -> None:
    with source.open("rb") as stream:
        write_atomically(path, iter(lambda: stream.read(2**20), b""))


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some shared folders cannot sync
            raise


def _sync_folder(folder: Path) -> None:
    """Makes a rename durable. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def describe(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
