"""Tensor files: fp32 safetensors with a note and a checksum. Loading one never runs code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from transformer_cli.errors import InputError
from transformer_cli.system.files import write_atomically

METADATA_KEY = "transformer_cli"

Tensors = Mapping[str, Tensor]


def save_tensors(path: Path, tensors: Tensors, note: dict[str, Any]) -> None:
    metadata = json.dumps({"note": note, "crc32": _checksum(tensors, note)})
    write_atomically(path, save(dict(tensors), {METADATA_KEY: metadata}))


def _bytes_of(tensor: Tensor) -> memoryview:
    return tensor.detach().cpu().flatten().numpy().data.cast("B")


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"{path} is missing.")
    try:
        with safe_open(path, framework="pt") as file:
            stored = json.loads(file.metadata()[METADATA_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if stored["crc32"] == _checksum(tensors, stored["note"]):
            return tensors, stored["note"]
    except (SafetensorError, OSError, ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path} is damaged, or another program wrote it.")


def with_prefix(tensors: Tensors, prefix: str) -> dict[str, Tensor]:
    """The tensors named `prefix/NAME`, by NAME."""
    parts = ((name.partition("/"), tensor) for name, tensor in tensors.items())
    return {name: tensor for (group, _, name), tensor in parts if group == prefix}


@torch.no_grad()
def copy_tensors(stored: Tensors, into: Tensors, path: Path) -> None:
    for name in sorted(stored.keys() | into.keys()):
        if name not in stored or name not in into or stored[name].shape != into[name].shape:
            raise InputError(f"{path} belongs to another model: {name} does not fit.")
        into[name].copy_(stored[name])


def _checksum(tensors: Tensors, note: dict[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps(note).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(_bytes_of(tensors[name]), zlib.crc32(name.encode(), checksum))
    return checksum
