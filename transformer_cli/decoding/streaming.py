"""Decoding any number of lines in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from transformer_cli.decoding.frontend import Decoded, Frontend
from transformer_cli.decoding.options import Search

# Lines are sorted by length within a window, so a larger one means less padding.
WINDOW_BATCHES = 16


def decode_stream(
    translator: Frontend, lines: Iterable[str], search: Search, where: str, at_once: bool = False
) -> Iterator[list[Decoded]]:
    """Results in the order of `lines`, a window at a time. `at_once` never waits for more lines."""
    window = 1 if at_once or search.batch_size == 1 else WINDOW_BATCHES * search.batch_size
    remaining, first = iter(lines), 1
    repeats: Counter[bytes] = Counter()
    while texts := list(islice(remaining, window)):
        yield translator.search(texts, search, where, first, repeats)
        first += len(texts)
