"""Decoding any number of lines in bounded memory."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from transformer_cli.data.examples import Example
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.translator import Decoded, Repeats, Translator
from transformer_cli.errors import InputError

# Lines are sorted by length within a window, so a larger one means less padding.
WINDOW_BATCHES = 16


def decode_stream(
    translator: Translator, lines: Iterable[str], search: Search, where: str, at_once: bool = False
) -> Iterator[list[Decoded]]:
    """Results in the order of `lines`, a window at a time. `at_once` never waits for more lines."""
    window = 1 if at_once or search.batch_size == 1 else WINDOW_BATCHES * search.batch_size
    remaining, first = iter(lines), 1
    repeats: Repeats = Counter()
    # The next window is prepared while the engine works, unless someone waits for each line.
    ahead = int(translator.backend.works_in_background and window > 1)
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


def decode_examples(
    translator: Translator,
    examples: Sequence[Example],
    search: Search,
    advance: Callable[[int], object] = lambda count: None,
) -> list[Decoded]:
    """An example that names a member is decoded by that one alone, which never saw it."""
    for example in examples:
        translator.preprocessor.check_line(example.source, example.where)
    found: dict[int, Decoded] = {}
    for member in dict.fromkeys(example.member for example in examples):
        indices = [index for index, example in enumerate(examples) if example.member == member]
        sources, results = (examples[index].source for index in indices), []
        for window in decode_stream(translator.of_member(member), sources, search, "example"):
            results += window
            advance(len(window))
        found.update(zip(indices, results, strict=True))
    return [found[index] for index in range(len(examples))]
