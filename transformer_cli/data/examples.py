"""Sentence pairs as they are read, as they are scored and as ids."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from transformer_cli.data.tokenizers import tidy

SPARE_OUTPUT_TOKENS = 10

Item = TypeVar("Item")


class Row(NamedTuple):
    """A pair as a file holds it."""

    source: str
    target: str
    line: int = 0
    file: str = ""


class Example(NamedTuple):
    """A source with every output that is right for it."""

    source: str
    references: list[str]
    where: str = "an example"


class Pair(NamedTuple):
    """A pair as ids, without reserved symbols."""

    source: list[int]
    target: list[int]

    @property
    def width(self) -> int:
        """The positions that it takes in a batch, on its longer side."""
        return max(len(self.source), len(self.target)) + 1


@dataclass(frozen=True)
class Lengths:
    """How long the training sentences were, in tokens and without reserved symbols."""

    longest_source: int
    longest_target: int
    output_ratio: float
    output_margin: int

    @property
    def positions(self) -> int:
        return max(self.longest_source, self.longest_target) + 1

    def output_limit(self, source_tokens: int) -> int:
        return int(self.output_ratio * source_tokens) + self.output_margin


def canonical(text: str) -> str:
    """One spelling for texts that differ only in spacing or in how Unicode encodes them."""
    return unicodedata.normalize("NFC", tidy(text))


def as_examples(rows: Iterable[Row]) -> list[Example]:
    """Rows that share a source are one example. Blank rows would be free exact matches."""
    examples: dict[str, Example] = {}
    for source, target, line, file in rows:
        if (source + target).strip():
            new = Example(source, [], f"{file}, line {line}")
            references = examples.setdefault(canonical(source), new).references
            references += [target] if target.strip() and target not in references else []
    return [e if e.references else e._replace(references=[""]) for e in examples.values()]


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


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
