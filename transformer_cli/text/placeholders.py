"""Placeholders: names, numbers and addresses inside a sentence come through unchanged.

A small model cannot spell out a string that it has never met. So it reads ① in that string's stead
and writes ① where it belongs, and the string is then put back.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from transformer_cli.text.evidence import COMMON, FEWEST_TO_STORE, Evidence
from transformer_cli.text.pairs import Row
from transformer_cli.text.strings import PLACEHOLDERS, STRING, find_strings, kind_of

KINDS = ("name", "number", "verbatim")
SHORTEST_STEM = 4

Hidden = Mapping[str, str]  # each string's placeholder


@dataclass(frozen=True)
class Placeholders:
    kinds: list[str]  # those of KINDS that the training targets copy
    known: list[str]  # in lower case: the strings that the model reads as they are
    evidence: str = ""

    def strings_in(self, source: str) -> list[str]:
        """Those to hide, as many as there are placeholders."""
        strings = find_strings(source)
        if strings and self._is_inflected_word(strings[0]):
            strings = strings[1:]  # its capital only opens the sentence
        unknown = [string for string in dict.fromkeys(strings) if not self._is_known(string)]
        chosen = [string for string in unknown if kind_of(string) in self.kinds]
        return chosen[: len(PLACEHOLDERS)]

    def _is_known(self, string: str) -> bool:
        return _listed_form(string) in self._known

    def _is_inflected_word(self, string: str) -> bool:
        stems = [string.lower()[:-ending] for ending in (1, 2)]
        is_known_stem = any(len(stem) >= SHORTEST_STEM and stem in self._known for stem in stems)
        return is_known_stem and string.isalpha() and string.istitle()

    @cached_property
    def _known(self) -> set[str]:
        return set(self.known)


def hide(text: str, hidden: Hidden) -> str:
    if not hidden:
        return text
    return STRING.sub(lambda string: hidden.get(string[0], string[0]), text)


def reveal(text: str, hidden: Hidden) -> str:
    """A placeholder that stands for nothing is dropped."""
    strings = dict.fromkeys(PLACEHOLDERS, "")
    strings |= {mark: string for string, mark in hidden.items() if mark}
    return text.translate(str.maketrans(strings))


def has_placeholders(rows: Sequence[Row]) -> bool:
    return any(mark in row.source + row.target for row in rows for mark in PLACEHOLDERS)


def known_strings(rows: Sequence[Row]) -> list[str]:
    """What the model can learn by itself: common strings, and those that targets translate."""
    seen: Counter[str] = Counter()
    translated: set[str] = set()
    for source, target in {(row.source, row.target) for row in rows}:
        strings = find_strings(source)
        seen.update({_listed_form(string) for string in strings})
        translated.update(_listed_form(string) for string in strings if string not in target)
    fewest = {string: FEWEST_TO_STORE if string in translated else COMMON for string in seen}
    return sorted(string for string, count in seen.items() if count >= fewest[string])


def evidence_by_kind(rows: Sequence[Row], known: list[str]) -> dict[str, Evidence]:
    """For each kind, whether the targets copy the strings that would be hidden."""
    rule = Placeholders(list(KINDS), known)
    copied: Counter[str] = Counter()
    changed: Counter[str] = Counter()
    for row in rows:
        strings = rule.strings_in(row.source)
        # Every word that opens a sentence has a capital, so it shows nothing about names.
        inner = [s for s in strings if kind_of(s) != "name" or not row.source.startswith(s)]
        changed_kinds = {kind_of(string) for string in inner if string not in row.target}
        changed.update(changed_kinds)
        copied.update({kind_of(string) for string in inner} - changed_kinds)
    return {kind: Evidence(copied[kind], changed[kind], len(rows)) for kind in KINDS}


def _listed_form(string: str) -> str:
    """`The` is the word `the`, but `WHO` is not `who`."""
    is_marked = len(string) > 1 and not string[1:].islower()
    return string if is_marked else string.lower()
