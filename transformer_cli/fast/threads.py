"""Sharing a CPU's cores among batches.

A decoding step is many small operations, and cores gain little from splitting each one. They do
better with a batch each: torch releases Python's lock while it computes.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import torch

from transformer_cli.system.machine import keep_freed_memory

MOST_WORKERS = 4  # more would mostly wait for that lock

Indices = list[int]  # of the items in one batch


def map_batches[Result](
    work: Callable[[Indices], list[Result]], batches: Sequence[Indices], device: torch.device
) -> list[Result]:
    """`work` gives a result for each item of a batch. They come back in the items' own order."""
    results = _over_cores(work, batches, device)
    by_index = dict(zip(chain(*batches), chain(*results), strict=True))
    return [by_index[index] for index in sorted(by_index)]


def _over_cores[Result](
    work: Callable[[Indices], Result], batches: Sequence[Indices], device: torch.device
) -> list[Result]:
    threads = torch.get_num_threads()
    workers = min(threads, len(batches), MOST_WORKERS)
    keep_freed_memory()
    if device.type != "cpu" or workers < 2:
        return [work(batch) for batch in batches]
    try:
        with ThreadPoolExecutor(
            workers, initializer=torch.set_num_threads, initargs=(threads // workers,)
        ) as pool:
            return list(pool.map(work, batches))
    finally:
        torch.set_num_threads(threads)
