"""A corpus as a sequence of batches, each a function of the seed and the step."""

from collections.abc import Iterator, Sequence
from random import Random
from statistics import mean

from transformer_cli.config.schema import TrainConfig
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import START

JOINED_SHARE = 0.5
WIDEST_JOINED = 64
MOST_TOKENS_TO_JOIN = 25_000  # in a corpus; a larger one does better without

Slots = list[int]  # places in the corpus once it is sorted by width; several are joined into one


class Epochs:
    """Pairs of like width share a batch, so that little of it is padding.

    Batches are laid out once, over the sorted pairs. An epoch shuffles the ties and the batches.

    With `join`, a small corpus has rows of two or three pairs, with <s> between them. The model
    must then keep its place in a source that it has never seen, and cannot learn it by heart.
    """

    def __init__(self, pairs: Sequence[Pair], train: TrainConfig, seed: int, join: bool) -> None:
        self._pairs, self._seed = pairs, seed
        widths = sorted(pair.width for pair in pairs)
        if join and sum(widths) <= MOST_TOKENS_TO_JOIN:
            rows = list(_joined_rows(widths))
        else:
            rows = [[slot] for slot in range(len(widths))]
        self._layout = _lay_out(rows, widths, train)
        self._shuffle(0)

    def __len__(self) -> int:
        """The steps in each epoch."""
        return len(self._layout)

    def batch(self, step: int) -> list[Pair]:
        epoch, index = divmod(step - 1, len(self))
        if epoch != self._epoch:
            self._shuffle(epoch)
        return [_joined([self._sorted[slot] for slot in row]) for row in self._batches[index]]

    def _shuffle(self, epoch: int) -> None:
        random = Random(f"epoch {self._seed} {epoch}")
        shuffled = random.sample(self._pairs, len(self._pairs))
        self._sorted = sorted(shuffled, key=lambda pair: pair.width)
        self._epoch, self._batches = epoch, [*self._layout]
        random.shuffle(self._batches)


class RandomBatches:
    """For a few pairs. Sorted once by width, the same ones would always share a batch."""

    def __init__(self, pairs: Sequence[Pair], train: TrainConfig, seed: int) -> None:
        self._pairs, self._seed = pairs, seed
        self._size = train.batch_size
        if isinstance(train.batch_tokens, int):
            self._size = max(1, round(train.batch_tokens / mean(pair.width for pair in pairs)))

    def __len__(self) -> int:
        return max(1, round(len(self._pairs) / self._size))

    def batch(self, step: int) -> list[Pair]:
        """A batch that is larger than the corpus holds each pair several times."""
        copies, rest = divmod(self._size, len(self._pairs))
        return [*self._pairs] * copies + Random(f"{self._seed} {step}").sample(self._pairs, rest)


def _lay_out(rows: Sequence[Slots], widths: Sequence[int], train: TrainConfig) -> list[list[Slots]]:
    most_tokens = train.batch_tokens
    assert most_tokens != "auto"
    batches: list[list[Slots]] = [[]]
    sentences = 0
    for width, row in sorted((sum(widths[slot] for slot in row), row) for row in rows):
        if most_tokens:
            is_full = (len(batches[-1]) + 1) * width > most_tokens
        else:
            is_full = sentences + len(row) > train.batch_size
        if is_full and batches[-1]:
            batches.append([])
            sentences = 0
        batches[-1].append(row)
        sentences += len(row)
    return batches


def _joined_rows(widths: Sequence[int]) -> Iterator[Slots]:
    random = Random("join")
    waiting = random.sample(range(len(widths)), len(widths))
    while waiting:
        row, more = [waiting.pop()], random.randint(1, 2)
        if random.random() < JOINED_SHARE:
            for _ in range(min(more, len(waiting))):
                if sum(widths[slot] for slot in [*row, waiting[-1]]) <= WIDEST_JOINED:
                    row.append(waiting.pop())
        yield row


def _joined(pairs: Sequence[Pair]) -> Pair:
    source, target = pairs[0]
    for pair in pairs[1:]:
        source, target = [*source, START, *pair.source], [*target, START, *pair.target]
    return Pair(source, target)
