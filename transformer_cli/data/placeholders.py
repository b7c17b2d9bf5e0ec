"""Names and numbers that pass through a translation unchanged.

A small model cannot spell out a string that it has never met. So it reads a placeholder in that
string's stead and writes the placeholder where it belongs, and the string is then put back.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import regex

from transformer_cli.data.examples import Row
from transformer_cli.data.habits import WORD

PLACEHOLDERS = "①②③④⑤⑥"
STRING = regex.compile(rf"{WORD.pattern}|\d+")
SHORTEST_STEM = 4
COMMON = 10  # a string that training shows this often is left for the model to learn

Hidden = Mapping[str, str]  # each string's placeholder


@dataclass(frozen=True)
class Placeholders:
    kinds: list[str]  # which of `name` and `number` the training targets copy
    known: list[str]  # in lower case: the strings that the model reads as they are

    def strings_in(self, source: str) -> list[str]:
        """Those to hide, as many as there are placeholders."""
        strings = STRING.findall(source)
        if strings and self._has_known_stem(strings[0].lower()):
            strings = strings[1:]  # its capital only opens the sentence
        found = (s for s in strings if s.lower() not in self._known)
        return [s for s in dict.fromkeys(found) if _kind(s) in self.kinds][: len(PLACEHOLDERS)]

    def _has_known_stem(self, word: str) -> bool:
        stems = (word[:-ending] for ending in (1, 2))
        return word.isalpha() and any(
            len(stem) >= SHORTEST_STEM and stem in self._known for stem in stems
        )

    @cached_property
    def _known(self) -> set[str]:
        return set(self.known)


def hide(text: str, hidden: Hidden) -> str:
    return STRING.sub(lambda string: hidden.get(string[0], string[0]), text) if hidden else text


def reveal(text: str, hidden: Hidden) -> str:
    """A placeholder that stands for nothing is dropped."""
    strings = dict.fromkeys(PLACEHOLDERS, "") | {mark: string for string, mark in hidden.items()}
    return text.translate(str.maketrans(strings))


def learn_placeholders(
    rows: Sequence[Row], candidates: Sequence[str], trusted: bool = False
) -> Placeholders | None:
    """None if the targets change such strings, as when they are in another script.

    `candidates` are the kinds to consider. If `trusted`, they are known to be copied.
    """
    counts: Counter[str] = Counter()
    copies: Counter[str] = Counter()
    for row in rows:
        if any(mark in row.source + row.target for mark in PLACEHOLDERS):
            return None
        strings = STRING.findall(row.source)
        counts.update(map(str.lower, strings))
        copies.update(s.lower() for s in strings if _kind(s) and s in row.target)
    inner = {s for row in rows for s in STRING.findall(row.source)[1:] if not s.islower()}
    kinds = []
    for kind in candidates:
        rare = [s.lower() for s in inner if _kind(s) == kind and counts[s.lower()] < COMMON]
        # With no evidence, numbers are copied; names are only if the sources have capitals.
        if trusted or sum(copies[s] > 0 for s in rare) + (kind == "number") > len(rare) / 2:
            kinds.append(kind)
    known = [s for s, n in counts.items() if n >= COMMON or copies[s] < n]
    return Placeholders(kinds, known) if kinds else None


def _kind(string: str) -> str | None:
    return "number" if string.isdigit() else "name" if string[0].isupper() else None
