"""When a text rule may be on.

A rule that helps one task breaks another. Splitting a line into sentences suits a translator, and
ruins a model that answers a question about the sentence before it. So a rule is on only if the
user's own pairs support it, and hardly any go against it. Every rule shares these thresholds.
"""

from collections import Counter
from dataclasses import dataclass

TOLERANCE = 0.02  # the share of pairs that may go against a rule, since real data has noise
COMMON = 10  # what this many pairs show is no accident
FEWEST_TO_STORE = 3  # a string in fewer pairs may be private, so no run folder lists it


@dataclass(frozen=True)
class Evidence:
    support: int
    against: int  # pairs whose answer the rule would change
    pairs: int

    @property
    def refutes(self) -> bool:
        is_outvoted = self.against >= COMMON and self.against > self.support
        return is_outvoted or self.against > TOLERANCE * self.pairs

    @property
    def holds(self) -> bool:
        return self.support >= COMMON and not self.refutes

    def describe(self, supporting: str) -> str:
        """`supporting` says what the supporting pairs have in common."""
        return f"{self.support:,} of {self.pairs:,} pairs {supporting}; {self.against:,} against"


def commonest_first(counts: Counter[str]) -> list[str]:
    """Ties are in alphabetical order, since `most_common` would keep that of the corpus."""
    return sorted(counts, key=lambda string: (-counts[string], string))
