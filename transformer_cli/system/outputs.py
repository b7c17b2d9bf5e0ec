"""Writing a result where the user asks, without ever destroying work of theirs.

To know its own unedited output, the program leaves an empty file in the user's cache folder for
each one, named by a hash of the path and the content. If that is lost, one copy too many is kept.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO

from platformdirs import user_cache_path

from transformer_cli.system.files import copy_mode, file_digest, replacing


@contextmanager
def writing_output(path: Path, tell: Callable[[str], None]) -> Iterator[IO[bytes]]:
    """As `replacing`. A file that is not our unedited output is kept, and `tell` says where."""

    def keep_the_users_file(partial: Path) -> None:
        new_receipt = _receipt(path, partial)
        old_receipt = _receipt(path, path) if path.exists() else new_receipt
        if old_receipt != new_receipt and not os.path.exists(old_receipt):  # noqa: PTH110
            kept = _numbered_copy(path)
            tell(f"{path} was edited, or is not this program's output. It is kept as {kept}.")
        with suppress(OSError):
            new_receipt.parent.mkdir(parents=True, exist_ok=True)
            old_receipt.unlink(missing_ok=True)
            new_receipt.touch()

    with replacing(path, keep_the_users_file) as stream:
        yield stream


def remember(fingerprint: str) -> None:
    """Of a part of an output, which may come back in a file of any name."""
    receipt = _receipt_for(fingerprint.encode())
    with suppress(OSError):
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


def is_remembered(fingerprint: str) -> bool:
    return os.path.exists(_receipt_for(fingerprint.encode()))  # noqa: PTH110 (never raises)


def _receipt(path: Path, content: Path) -> Path:
    return _receipt_for(bytes(path.resolve()) + file_digest(content).encode())


def _receipt_for(what: bytes) -> Path:
    return user_cache_path("transformer-cli") / "written" / hashlib.sha256(what).hexdigest()


def _numbered_copy(path: Path) -> Path:
    for number in count(1):
        copy = path.with_stem(f"{path.stem}-{number}")
        with suppress(FileExistsError):
            copy.touch(0o600, exist_ok=False)  # of two commands, only one gets this name
            break
    try:
        shutil.copyfile(path, copy)
    except BaseException:
        copy.unlink()
        raise
    copy_mode(path, copy)
    return copy
