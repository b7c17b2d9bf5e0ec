"""Downloads a public dataset, checks it and stores it as the shipped configs expect it."""

import hashlib
import re
from collections.abc import Iterator
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

from tqdm import tqdm

from transformer_cli.data.datasets import Dataset, File
from transformer_cli.errors import InputError, WorkError
from transformer_cli.system.files import describe, write_atomically

TIMEOUT_SECONDS = 30
LARGEST_FILE = 20_000_000
BLOCK = 65_536


def fetch(dataset: Dataset, folder: Path, mirror: str | None) -> Iterator[tuple[Path, bool]]:
    """Each file's path, and whether it had to be downloaded."""
    base = (mirror or dataset.address).rstrip("/")
    if not base.startswith(("http://", "https://")):
        raise InputError("--mirror takes an address that starts with http:// or https://.")
    for file in dataset.files:
        path = folder / file.local
        if path.exists() and not _matches(_as_upstream(path.read_bytes(), file), file):
            raise InputError(
                f"{path} exists and is not the dataset's file. Move it away, or choose "
                "another --to."
            )
    for file in dataset.files:
        path = folder / file.local
        missing = not path.exists()
        if missing:
            content = _as_stored(_download(f"{base}/{file.remote}", file), file)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
        yield path, missing


def _download(address: str, file: File) -> bytes:
    content = bytearray()
    try:
        with (
            urlopen(address, timeout=TIMEOUT_SECONDS) as response,
            tqdm(
                desc=file.local,
                total=response.length,
                unit="B",
                unit_scale=True,
                leave=False,
                disable=None,
            ) as bar,
        ):
            while len(content) <= LARGEST_FILE and (block := response.read(BLOCK)):
                content += block
                bar.update(len(block))
            broke_off = bool(response.length) and len(content) <= LARGEST_FILE
    except IncompleteRead, ConnectionResetError:
        broke_off = True
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if type(error) is URLError else describe(error)
        raise WorkError(f"Cannot download {address}: {cause}.") from None
    if broke_off:
        raise WorkError(f"The download of {address} broke off. Try again: whole files are kept.")
    if not _matches(bytes(content), file):
        raise WorkError(f"{address} has the wrong checksum, so it was not stored.")
    return bytes(content)


def _matches(content: bytes, file: File) -> bool:
    return hashlib.sha256(content).hexdigest() == file.sha256


def _is_scan(file: File) -> bool:
    return file.remote.endswith(".txt")


def _as_stored(content: bytes, file: File) -> bytes:
    """SCAN's lines, `IN: command OUT: actions`, become rows of a TSV."""
    if not _is_scan(file):
        return content
    return re.sub(rb"(?m)^IN: (.*) OUT: ", rb"\1\t", content)


def _as_upstream(content: bytes, file: File) -> bytes:
    if not _is_scan(file):
        return content
    return re.sub(rb"(?m)^(.*)\t", rb"IN: \1 OUT: ", content)
