"""Decoding any number of lines in bounded memory."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice

from transformer_cli.decoding.frontend import Decoded, Frontend
from transformer_cli.decoding.options import Search
from transformer_cli.errors import InputError

# Lines are sorted by length within a window, so a larger one means less padding.
WINDOW_BATCHES = 16


def decode_stream(
    translator: Frontend, lines: Iterable[str], search: Search, where: str, at_once: bool = False
) -> Iterator[list[Decoded]]:
    """Results in the order of `lines`, a window at a time. `at_once` never waits for more lines."""
    window = 1 if at_once or search.batch_size == 1 else WINDOW_BATCHES * search.batch_size
    remaining, first = iter(lines), 1
    repeats: Counter[bytes] = Counter()
    # The next window is prepared while the engine works, unless someone waits for each line.
    ahead = int(translator.works_in_background and window > 1)
    started: deque[Iterator[Decoded]] = deque()
    try:
        while texts := list(islice(remaining, window)):
            started.append(translator.start_search(texts, search, where, first, repeats))
            first += len(texts)
            if len(started) > ahead:
                yield list(started.popleft())
    except InputError:
        yield from map(list, started)  # the windows before the bad line
        raise
    yield from map(list, started)
