"""Punctuation tokenisation: where training wrote `a dog .`, a typed `a dog.` is read so too."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from transformer_cli.text.evidence import COMMON, TOLERANCE, Evidence
from transformer_cli.text.pairs import Row, tidy
from transformer_cli.text.relations import keeps_letters

# An entity such as &apos; is one mark. The stop in 3.5 is none.
MARK = regex.compile(r"&[a-z]+;|(?<!\d)\p{P}|\p{P}(?!\d)")


@dataclass(frozen=True)
class PunctuationSpacer:
    space_before: list[str]
    space_after: list[str]  # those of them that have a space after too
    evidence: str = ""

    def spaced(self, sentence: str) -> str:
        if not any(mark in sentence for mark in self.space_before):
            return sentence
        return tidy(MARK.sub(self._with_spaces, sentence))

    def _with_spaces(self, mark: regex.Match[str]) -> str:
        before = " " if mark[0] in self.space_before else ""
        after = " " if mark[0] in self.space_after else ""
        return before + mark[0] + after


def learn_spacer(sample: Sequence[Row]) -> PunctuationSpacer | None:
    if keeps_letters(sample):
        return None  # the spaces of a source may have to come through as they are
    seen: Counter[str] = Counter()
    touches_before: Counter[str] = Counter()
    touches_after: Counter[str] = Counter()
    for row in sample:
        padded = f" {row.source} "
        for mark in MARK.finditer(padded):
            seen[mark[0]] += 1
            touches_before[mark[0]] += padded[mark.start() - 1] != " "
            touches_after[mark[0]] += padded[mark.end()] != " "

    def is_spaced(mark: str, touches: Counter[str]) -> bool:
        return touches[mark] <= TOLERANCE * seen[mark]

    spaced_before = [mark for mark in sorted(seen) if is_spaced(mark, touches_before)]
    apart = [mark for mark in spaced_before if is_spaced(mark, touches_after)]
    # The dash of `rm -r` belongs to its word. Only an entity, as in `dog &apos;s`, splits one.
    entities = [mark for mark in spaced_before if mark not in apart and len(mark) > 1]
    if sum(seen[mark] for mark in apart) < COMMON:
        return None
    spacer = PunctuationSpacer(apart + entities, apart)
    support = sum(any(mark in row.source for mark in apart) for row in sample)
    against = sum(spacer.spaced(row.source) != row.source for row in sample)
    evidence = Evidence(support, against, len(sample))
    if not evidence.holds:
        return None
    return replace(spacer, evidence=evidence.describe("have punctuation set apart"))
