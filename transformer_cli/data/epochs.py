"""A corpus as a sequence of batches, each a function of the seed and the step."""

from collections.abc import Iterator, Sequence
from random import Random

from transformer_cli.config.schema import Config
from transformer_cli.data.examples import Pair
from transformer_cli.data.tokenizers import START

JOINED_SHARE = 0.5
WIDEST_JOINED = 64
MOST_TOKENS_TO_JOIN = 25_000  # in a corpus; a larger one does better without


class Epochs:
    """Batches are laid out once, over the pairs sorted by width. Epochs shuffle only the ties.

    With `join`, a small corpus has rows of two or three pairs, with <s> between them. The model
    must then keep its place in a source that it has never seen, and cannot learn it by heart.
    """

    def __init__(self, pairs: Sequence[Pair], config: Config, join: bool) -> None:
        self._pairs, self._seed = pairs, config.seed
        widths, tokens = sorted(pair.width for pair in pairs), config.train.batch_tokens
        if tokens == "auto":  # only runs of format 1 store this
            tokens = min(max(sum(widths) // 100, 64), 2048)
        join = join and sum(widths) <= MOST_TOKENS_TO_JOIN
        rows = _joined_rows(widths) if join else ([index] for index in range(len(widths)))
        self._layout: list[list[list[int]]] = []
        sentences = 0
        for width, row in sorted((sum(widths[index] for index in row), row) for row in rows):
            sentences += len(row)
            if not self._layout or (
                (len(self._layout[-1]) + 1) * width > tokens
                if tokens
                else sentences > config.train.batch_size
            ):
                self._layout.append([])
                sentences = len(row)
            self._layout[-1].append(row)
        self._shuffle(0)

    def __len__(self) -> int:
        """The steps in each epoch."""
        return len(self._layout)

    def batch(self, step: int) -> list[Pair]:
        epoch, index = divmod(step - 1, len(self))
        if epoch != self._epoch:
            self._shuffle(epoch)
        return [_joined([self._sorted[i] for i in row]) for row in self._batches[index]]

    def _shuffle(self, epoch: int) -> None:
        random = Random(f"epoch {self._seed} {epoch}")
        self._sorted = sorted(random.sample(self._pairs, len(self._pairs)), key=lambda p: p.width)
        self._epoch, self._batches = epoch, [*self._layout]
        random.shuffle(self._batches)


def _joined_rows(widths: Sequence[int]) -> Iterator[list[int]]:
    random = Random("join")
    waiting = random.sample(range(len(widths)), len(widths))
    while waiting:
        row, more = [waiting.pop()], random.randint(1, 2) * (random.random() < JOINED_SHARE)
        for _ in range(min(more, len(waiting))):
            if sum(widths[index] for index in [*row, waiting[-1]]) <= WIDEST_JOINED:
                row.append(waiting.pop())
        yield row


def _joined(pairs: Sequence[Pair]) -> Pair:
    source, target = pairs[0]
    for pair in pairs[1:]:
        source, target = [*source, START, *pair.source], [*target, START, *pair.target]
    return Pair(source, target)
