"""Truecasing: a line in capitals, in Title Case or all in lower case gets its usual casing back.

A single word such as `WHO`, `pH` or the `R` of `ls -R` is cased on purpose, and stays as typed.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import regex

from transformer_cli.text.evidence import FEWEST_TO_STORE, TOLERANCE, Evidence, commonest_first
from transformer_cli.text.pairs import Row
from transformer_cli.text.relations import keeps_letters
from transformer_cli.text.strings import STRING, kind_of, words_in

# Turkish pairs I with ı, and İ with i.
TURKISH_LOWER = str.maketrans("Iİ", "ıi")
TURKISH_UPPER = str.maketrans("ıi", "Iİ")


@dataclass(frozen=True)
class Truecaser:
    forms: list[str]  # words as training wrote them inside a sentence, the commoner form first
    capital_first: bool  # whether the sources open with a capital
    is_turkish: bool
    evidence: str = ""

    def recased(self, sentence: str) -> str:
        if sentence.islower() and not self.capital_first:
            return sentence
        if self.is_oddly_cased(sentence):
            sentence = STRING.sub(self._in_usual_case, sentence)
        elif sentence.islower():
            sentence = STRING.sub(self._with_missing_capital, sentence)
        elif not sentence[1:].islower():
            sentence = STRING.sub(self._without_stray_capital, sentence)
        return self._with_capital_first(sentence) if self.capital_first else sentence

    def is_oddly_cased(self, sentence: str) -> bool:
        """Whether most of its known words have capitals that training did not give them."""
        if sentence[1:].islower():
            return False
        later_words = words_in(sentence)[1:]
        known = [word for word in later_words if self._lower(word) in self._usual]
        odd = [word for word in known if not word.islower() and word not in self._forms]
        return len(odd) > len(known) / 2 and (len(odd) > 1 or sentence.isupper())

    def _in_usual_case(self, match: regex.Match[str]) -> str:
        if kind_of(match[0]) == "verbatim":
            return match[0]
        lower = self._lower(match[0])
        return self._usual.get(lower, lower)

    def _with_missing_capital(self, match: regex.Match[str]) -> str:
        word = match[0]
        return word if word in self._forms else self._usual.get(word, word)

    def _without_stray_capital(self, match: regex.Match[str]) -> str:
        word = match[0]
        is_stray = len(word) > 1 and word.istitle() and word not in self._forms
        return self._usual.get(self._lower(word), word) if is_stray else word

    def _with_capital_first(self, sentence: str) -> str:
        first = STRING.match(sentence)
        is_lone_word = " " not in sentence
        if not first or is_lone_word or kind_of(first[0]) != "word":
            return sentence
        initial = sentence[0].translate(TURKISH_UPPER) if self.is_turkish else sentence[0]
        return initial.upper() + sentence[1:]

    def _lower(self, word: str) -> str:
        return (word.translate(TURKISH_LOWER) if self.is_turkish else word).lower()

    @cached_property
    def _forms(self) -> set[str]:
        return set(self.forms)

    @cached_property
    def _usual(self) -> dict[str, str]:
        """By the word in lower case."""
        return {self._lower(form): form for form in reversed(self.forms)}


def learn_truecaser(rows: Sequence[Row], sample: Sequence[Row]) -> Truecaser | None:
    if keeps_letters(sample):
        return None  # each capital of a source may have to come through
    sources = {row.source for row in rows}
    counts = Counter(word for source in sources for word in set(words_in(source)[1:]))
    if not _casing_is_steady(counts):
        return None
    forms = [word for word in commonest_first(counts) if counts[word] >= FEWEST_TO_STORE]
    lower_first = sum(row.source[0].islower() for row in sample)
    capital_first = lower_first <= TOLERANCE * len(sample)
    is_turkish = sum("ı" in row.source for row in sample) > TOLERANCE * len(sample)
    truecaser = Truecaser(forms, capital_first, is_turkish)
    changed = sum(truecaser.recased(row.source) != row.source for row in sample)
    evidence = Evidence(len(sample) - changed, changed, len(sample))
    if not evidence.holds:
        return None
    return replace(truecaser, evidence=evidence.describe("have each word in its usual case"))


def _casing_is_steady(counts: Counter[str]) -> bool:
    """Where one word is often written in several ways, its casing may mean something."""
    commonest: dict[str, int] = {}
    for word, count in counts.most_common():
        commonest.setdefault(word.lower(), count)
    in_other_forms = counts.total() - sum(commonest.values())
    return bool(counts) and in_other_forms <= TOLERANCE * counts.total()
