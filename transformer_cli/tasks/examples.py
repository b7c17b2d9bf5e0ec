"""Sentence pairs as text and as ids, and the interface of a task's training data."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from transformer_cli import limits
from transformer_cli.errors import InputError
from transformer_cli.runs.record import Lengths
from transformer_cli.tasks.vocabulary import Vocabulary

SPARE_OUTPUT_TOKENS = 10


class Example(NamedTuple):
    source: str
    target: str
    line: int = 0  # in its file, if it came from one


class Pair(NamedTuple):
    """An example as ids, without reserved symbols."""

    source: list[int]
    target: list[int]

    @property
    def width(self) -> int:
        """The positions that it takes in a batch, on its longer side."""
        return max(len(self.source), len(self.target)) + 1


class TrainingData(ABC):
    vocabulary: Vocabulary
    validation: list[Example]
    lengths: Lengths
    digests: dict[str, str]  # of each split's sentences, to notice a change on resuming
    steps: int
    steps_per_epoch: int | None = None

    @abstractmethod
    def batch(self, step: int) -> list[Pair]:
        """The batch for a step, counting from 1. It depends on the seed and the step alone."""


def encode_checked(vocabulary: Vocabulary, text: str, where: str) -> list[int]:
    """Ids for a sentence that the user gave; an error says `where` the sentence stands."""
    try:
        text.encode()
        ids = vocabulary.encode(text)
    except UnicodeEncodeError:
        raise InputError(f"{where}: not UTF-8 text.") from None
    except InputError as error:
        raise InputError(f"{where}: {error.message}") from None
    if len(ids) > limits.SENTENCE_TOKENS:
        raise InputError(
            f"{where}: {len(ids):,} tokens, above the limit of {limits.SENTENCE_TOKENS:,}. "
            "Put one sentence on each line."
        )
    return ids


def encode_example(vocabulary: Vocabulary, example: Example) -> Pair:
    return Pair(vocabulary.encode(example.source), vocabulary.encode(example.target))


def measure_lengths(pairs: Sequence[Pair]) -> Lengths:
    """The output limit is generous on average, and leaves room for every one of `pairs`."""
    sources, targets = [len(p.source) for p in pairs], [len(p.target) for p in pairs]
    ratio = round(2 * max(1.0, sum(targets) / max(1, sum(sources))), 2)
    excess = max(target - ratio * source for source, target in zip(sources, targets, strict=True))
    return Lengths(
        longest_source=max(sources),
        longest_target=max(targets),
        output_ratio=ratio,
        output_margin=SPARE_OUTPUT_TOKENS + max(0, math.ceil(excess)),
    )
