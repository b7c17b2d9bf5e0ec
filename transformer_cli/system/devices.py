"""The device to compute on, and its random numbers."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from transformer_cli.errors import InputError, excerpt, first_line
from transformer_cli.system.machine import usable_cores

CPU = torch.device("cpu")

_GENERATORS = threading.RLock()  # torch's are global, so threads take turns


def choose_device(device: str | torch.device, local_rank: int = 0) -> torch.device:
    """`auto` and `cuda` give each process on a machine a GPU of its own."""
    name = str(device)
    if not re.fullmatch(r"auto|cpu(:0)?|cuda(:[0-9]{1,4})?", name):
        raise InputError(f"--device is {excerpt(name)}, but takes auto, cpu, cuda or cuda:N.")
    if torch.get_num_threads() > usable_cores():  # torch counts the host's cores
        torch.set_num_threads(usable_cores())
    if name.startswith("cpu") or (name == "auto" and not torch.cuda.is_available()):
        return CPU
    index = int(name.partition(":")[2] or local_rank)
    present = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if index >= present:
        raise InputError(
            f"--device {name}: there is no CUDA device {index}; torch sees {present}. "
            "Use --device cpu."
        )
    gpu = torch.device("cuda", index)
    if not (fault := _fault_of(gpu)):
        return gpu
    if name != "auto":
        raise InputError(
            f"--device {name}: torch cannot compute there ({fault}). Use --device cpu."
        )
    warnings.warn(f"Using the CPU, since torch cannot compute on {gpu} ({fault}).", stacklevel=2)
    return CPU


def _fault_of(gpu: torch.device) -> str | None:
    """torch reports a GPU as available even if it was built with no kernels for it."""
    try:
        torch.ones(1, device=gpu).add(1).item()
    except RuntimeError as error:
        return first_line(error)
    return None


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Draws inside the block follow `seed`. The caller's own random state is left as it was."""
    on_gpu = device.type == "cuda"
    generator = torch.cuda.default_generators[device.index] if on_gpu else torch.default_generator
    with _GENERATORS:
        state = generator.get_state()
        generator.manual_seed(seed)
        try:
            yield
        finally:
            generator.set_state(state)
