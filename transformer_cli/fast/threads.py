"""Sharing a CPU's cores among batches.

A decoding step is many small operations, and cores gain little from splitting each one. They do
better with a batch each: torch releases Python's lock while it computes.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from transformer_cli.system.memory import keep_freed_memory

MOST_WORKERS = 4  # more would mostly wait for that lock

Item = TypeVar("Item")
Value = TypeVar("Value")


def map_over_cores(
    work: Callable[[Item], Value], items: Sequence[Item], device: torch.device
) -> list[Value]:
    threads = torch.get_num_threads()
    workers = min(threads, len(items), MOST_WORKERS)
    if device.type != "cpu" or workers < 2:
        return [work(item) for item in items]
    keep_freed_memory()
    try:
        with ThreadPoolExecutor(
            workers, initializer=torch.set_num_threads, initargs=(threads // workers,)
        ) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(threads)
