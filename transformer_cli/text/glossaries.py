"""Lists of things that can be written in several forms, and where a text mentions them."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import zip_longest
from typing import NamedTuple

import regex

LANGUAGES = "en cs da de el es fi fr hu id it nb nl pl pt ro ru sv tr uk"
PIECE = regex.compile(r"[\p{L}\p{M}]+|\d+|.", regex.DOTALL)  # a word, a number or a mark

Form = tuple[str, ...]  # one way to write each of the things, such as Jan, Feb, Mar, ...


class Mention(NamedTuple):
    text: str
    start: int
    end: int
    readings: dict[int, set[int]]  # each thing that it may be, and the forms that write it so


@dataclass(frozen=True)
class Glossary:
    name: str
    listed: list[Form]
    notes: Sequence[str] = ()  # on how its file was read

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.listed).encode()).hexdigest()

    @cached_property
    def forms(self) -> list[Form]:
        """The listed ones, and after them the same in other capitals."""
        cases = (str.lower, str.upper, str.title)
        recased = [tuple(map(case, form)) for form in self.listed for case in cases]
        return self.listed + [form for form in dict.fromkeys(recased) if form not in self.listed]

    @cached_property
    def _readings(self) -> dict[str, dict[int, set[int]]]:
        readings: dict[str, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        for form, texts in enumerate(self.forms):
            for thing, text in enumerate(texts):
                readings[text][thing].add(form)
        return {text: dict(things) for text, things in readings.items()}

    @cached_property
    def _most_pieces(self) -> int:
        return max(len(PIECE.findall(text)) for form in self.listed for text in form)

    def mentions(self, text: str) -> Iterator[Mention]:
        """Whole words only, and the longest: `West Virginia` does not mention `Virginia`."""
        pieces = [*PIECE.finditer(text)]
        reached = 0
        for index, first in enumerate(pieces):
            for last in reversed(pieces[index : index + self._most_pieces]):
                found = text[first.start() : last.end()]
                if first.start() >= reached and found in self._readings:
                    reached = last.end()
                    yield Mention(found, first.start(), reached, self._readings[found])


def users_glossary(rows: Sequence[Sequence[str]]) -> Glossary:
    """Each row is a thing, and each column a form. An empty cell is a form that it lacks."""
    return Glossary("glossary", [*zip_longest(*rows, fillvalue="")])


def _numbers(last: int) -> list[Form]:
    return [tuple(f"{number:0{width}}" for number in range(1, last + 1)) for width in (1, 2)]


PADDED_NUMBERS = Glossary("padded numbers", _numbers(99))


@cache
def calendar_glossaries() -> list[Glossary]:
    """Months and weekdays, as Unicode's locale data has them."""
    from babel import Locale  # it takes a tenth of a second, which most tasks can save

    months = _numbers(12)
    weekdays: list[Form] = []
    for locale in map(Locale, LANGUAGES.split()):
        for context in ("format", "stand-alone"):  # Polish has `3 marca`, but `marzec`
            for forms, names in [(months, locale.months), (weekdays, locale.days)]:
                full, short = (
                    tuple(name for _, name in sorted(names[context][width].items()))
                    for width in ("wide", "abbreviated")
                )
                forms += [full, *_abbreviations(full, short)]
    lists = {"months": months, "weekdays": weekdays}
    return [Glossary(name, [*dict.fromkeys(forms)]) for name, forms in lists.items()]


def _abbreviations(full: Form, short: Form) -> list[Form]:
    """With no dot, with a dot, and with one only where something is left out."""
    bare = tuple(name.rstrip(".") for name in short)
    dotted = tuple(f"{name}." for name in bare)
    return [bare, dotted, tuple(name if name in full else f"{name}." for name in bare)]
