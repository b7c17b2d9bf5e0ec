"""Choosing the device to compute on."""

import re

import torch

from transformer_cli.errors import InputError, excerpt


def choose_device(name: str, local_rank: int = 0) -> torch.device:
    """`auto` and `cuda` give each process on a machine a GPU of its own."""
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,4})?", name):
        raise InputError(f"--device is {excerpt(name)}, but takes auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(name.partition(":")[2] or local_rank)
    present = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if index >= present:
        raise InputError(
            f"--device {name}: there is no CUDA device {index}; torch sees {present}. "
            "Use --device cpu."
        )
    return torch.device("cuda", index)
