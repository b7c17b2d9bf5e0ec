"""How long the training sentences were, and so how long an output may get."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli.text.pairs import Pair

SPARE_OUTPUT_TOKENS = 10


@dataclass(frozen=True)
class Lengths:
    """In tokens, without the symbols that start and end a sentence."""

    longest_source: int
    longest_target: int
    output_ratio: float
    output_margin: int

    @property
    def positions(self) -> int:
        return max(self.longest_source, self.longest_target) + 1

    def output_limit(self, source_tokens: int) -> int:
        return int(self.output_ratio * source_tokens) + self.output_margin


def measure_lengths(pairs: Sequence[Pair]) -> Lengths:
    """The output limit is generous on average, and leaves room for every one of `pairs`."""
    sources = [len(pair.source) for pair in pairs]
    targets = [len(pair.target) for pair in pairs]
    mean_ratio = sum(targets) / max(1, sum(sources))
    ratio = round(2 * max(1.0, mean_ratio), 2)
    excess = max(len(pair.target) - ratio * len(pair.source) for pair in pairs)
    return Lengths(
        longest_source=max(sources),
        longest_target=max(targets),
        output_ratio=ratio,
        output_margin=SPARE_OUTPUT_TOKENS + max(0, math.ceil(excess)),
    )
