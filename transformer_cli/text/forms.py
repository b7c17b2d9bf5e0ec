"""Where a source and its target have one thing in two forms, and could as well have had another.

`22 Apr 1953` → `22/4/1953` may become `22 Oct 1953` → `22/10/1953`, though no pair has October.
As in alignment.py, the new pair must obey an unknown rule, so all that is in doubt is left:

- a thing that either side mentions twice, as in `4 Apr`, or that the target may merely copy
- a form that the pairs leave open: `May` may be short or in full, and `12` padded or not
- pairs whose targets have something more that is worked out, such as a quarter or a weekday
- a thing that some pair treats differently, such as `May` as a name that is dropped
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from transformer_cli.text.glossaries import (
    PADDED_NUMBERS,
    Glossary,
    Mention,
    calendar_glossaries,
)

FEWEST_TO_SHOW = 2  # different things, each in a pair of its own
MOST_EXCEPTIONS = 0.1  # as a share of the pairs that fit, which allows one slip in twenty
MONTHS = 12
LETTERS = regex.compile(r"[\p{L}\p{M}]+")
DIGITS = regex.compile(r"\d+")
WORD = regex.compile(f"{LETTERS.pattern}|{DIGITS.pattern}")


class Texts(NamedTuple):
    source: str
    target: str


class Link(NamedTuple):
    """The only mention of a thing in a source, and the only one in its target."""

    pair: Texts
    thing: int
    source: Mention
    target: Mention

    @property
    def place(self) -> str:
        """The shape of what stands before it in the target."""
        return _shape(self.pair.target[: self.target.start])


class Swap(NamedTuple):
    glossary: Glossary
    link: Link
    options: list[Texts]  # what may stand in its place


def glossaries_for(pairs: Sequence[Texts], users: Glossary | None) -> list[Glossary]:
    """Those worth trying. Where two claim the same text, the earlier has it."""
    calendar = calendar_glossaries() if _may_have_calendar_names(pairs) else []
    return [*filter(None, [users]), *calendar, PADDED_NUMBERS]


def find_swaps(pairs: Sequence[Texts], glossaries: Sequence[Glossary]) -> dict[Texts, list[Swap]]:
    """For each pair that has any."""
    pairs = [*dict.fromkeys(pairs)]
    fixed_words = _fixed_words(pairs)
    usages = [Usage(glossary, pairs, fixed_words) for glossary in glossaries]
    usages = [usage for usage in usages if usage.source_forms]
    if not usages:
        return {}
    unexplained = {pair for pair in pairs if not _is_explained(pair, usages, fixed_words)}
    if len(unexplained) > MOST_EXCEPTIONS * (len(pairs) - len(unexplained)):
        return {}
    swaps: dict[Texts, list[Swap]] = defaultdict(list)
    for usage in usages:
        for swap in usage.swaps(unexplained):
            if not any(_overlap(swap.link, other.link) for other in swaps[swap.link.pair]):
                swaps[swap.link.pair].append(swap)
    return dict(swaps)


class Usage:
    """How the pairs use one glossary."""

    def __init__(self, glossary: Glossary, pairs: Sequence[Texts], fixed_words: set[str]) -> None:
        self.glossary = glossary
        self.mentions = {pair: [[*glossary.mentions(side)] for side in pair] for pair in pairs}
        links = [link for pair in pairs for link in self._links(pair, fixed_words)]
        telling = [link for link in links if self._changes_form(link)]
        source_forms, self.source_rivals = self._forms_in_use(telling, "source")
        self.target_forms, self.target_rivals = self._forms_in_use(telling, "target")
        self.source_forms = source_forms if self.target_forms else set()

        self.links = self._in_changing_places(links, telling) if self._is_of_numbers else telling
        # Targets of one width, with forms of several, are cut or padded to it.
        forms_vary = len({len(link.target.text) for link in self.links}) > 1
        self._has_width = forms_vary and len({len(pair.target) for pair in pairs}) == 1

    def rewritten(self, pair: Texts) -> Iterator[tuple[Mention, Mention]]:
        """The mentions in a source and its target that may be of one thing, in forms in use."""
        sources, targets = self.mentions[pair]
        for source in sources:
            things = _things(source, self.source_rivals)
            yield from ((source, t) for t in targets if things & _things(t, self.target_rivals))

    def swaps(self, unexplained: set[Texts]) -> Iterator[Swap]:
        odd_pairs, odd_things = self._exceptions(unexplained)
        ranges = self._ranges() if self._is_of_numbers else {}
        known: dict[object, list[Texts]] = {}  # most links have the same options
        for link in self.links:
            sources = frozenset(link.source.readings[link.thing] & self.source_rivals)
            targets = frozenset(link.target.readings[link.thing] & self.target_rivals)
            is_shown = sources & self.source_forms and targets & self.target_forms
            if link.pair in odd_pairs or not is_shown:
                continue
            things = ranges.get(link.place, range(len(self.glossary.forms[0])))
            width = len(link.target.text) if self._has_width else None
            key = sources, targets, things, width
            if key not in known:
                options = self._options(sorted({*things} - odd_things), sources, targets)
                known[key] = [texts for texts in options if width in (None, len(texts.target))]
            if len(known[key]) > 1:
                yield Swap(self.glossary, link, known[key])

    @property
    def _is_of_numbers(self) -> bool:
        return self.glossary == PADDED_NUMBERS

    def _links(self, pair: Texts, fixed_words: set[str]) -> Iterator[Link]:
        sources, targets = self.mentions[pair]
        for source in sources:
            matches = [target for target in targets if _share_a_thing(source, target)]
            if len(matches) != 1 or sum(_share_a_thing(s, matches[0]) for s in sources) != 1:
                continue
            [target] = matches
            word, rest = target.text.lower(), _words(pair.source, without=[source])
            if word not in fixed_words and not _may_be_copied(word, rest):
                yield Link(pair, min(source.readings.keys() & target.readings), source, target)

    def _changes_form(self, link: Link) -> bool:
        source, target = link.source.text.lower(), link.target.text.lower()
        if self._is_of_numbers:
            return source != target
        return source.lstrip("0") != target.lstrip("0")  # `3` → `03` need not be March

    def _in_changing_places(self, links: Sequence[Link], telling: Sequence[Link]) -> list[Link]:
        """`22` → `22` shows nothing, but counts where targets have `05` for `5` and never `5`."""
        places = _shown((link.place, link) for link in telling)
        places -= {
            link.place
            for link in links
            if link.thing not in _things(link.target, self.target_forms)
        }
        return [link for link in links if link.place in places]

    def _forms_in_use(self, links: Sequence[Link], side: str) -> tuple[set[int], set[int]]:
        """The fewest that account for that side: those that are shown well enough, and all.

        Forms that the pairs cannot tell apart, as two languages may be, are all kept.
        """
        shown: set[int] = set()
        rivals: set[int] = set()
        left = [(link, getattr(link, side).readings[link.thing]) for link in links]
        while left:
            counts = Counter(form for _, forms in left for form in forms)
            most = max(counts.values())
            best = {form for form, count in counts.items() if count == most}
            best = {form for form in best if form < len(self.glossary.listed)} or best
            shown |= best & _shown((form, link) for link, forms in left for form in forms)
            rivals |= best
            left = [(link, forms) for link, forms in left if not forms & best]
        return shown, rivals

    def _exceptions(self, unexplained: set[Texts]) -> tuple[set[Texts], set[int]]:
        """The pairs to leave as they are, and the things not to put into any other."""
        pairs, things = set(unexplained), set[int]()
        for pair, (sources, _) in self.mentions.items():
            kept = [source for source, _ in self.rewritten(pair)]
            for source in sources:
                # A number that is dropped may be anything, such as a day.
                is_dropped = source not in kept and not source.text.isdigit()
                mentioned = _things(source, self.source_forms)
                if mentioned and (is_dropped or pair in unexplained):
                    pairs.add(pair)
                    things |= mentioned
        return pairs, things

    def _ranges(self) -> dict[str, range]:
        """The numbers that targets have in each place, so that a month does not become 31."""
        seen: dict[str, list[int]] = defaultdict(list)
        for pair, (_, targets) in self.mentions.items():
            for target in targets:
                seen[_shape(pair.target[: target.start])] += target.readings
        return {place: range(min(things), max(things) + 1) for place, things in seen.items()}

    def _options(
        self, things: Iterable[int], sources: frozenset[int], targets: frozenset[int]
    ) -> list[Texts]:
        """Those things on which the possible forms agree, the shortest first."""
        forms = self.glossary.forms
        answers: dict[str, set[str]] = defaultdict(set)
        for thing in things:
            spellings = {forms[form][thing] for form in sources}
            if len(spellings) == 1:
                answers[spellings.pop()] |= {forms[form][thing] for form in targets}
        options = [Texts(source, *found) for source, found in answers.items() if len(found) == 1]
        return sorted(filter(all, options), key=lambda texts: len("".join(texts)))


def swapped(pair: Texts, swaps: Sequence[Swap]) -> Iterator[Texts]:
    """The pair with each option in turn, from all the shortest together to all the longest."""
    count = max(len(swap.options) for swap in swaps)
    for turn in range(count):
        source, target = list(pair.source), list(pair.target)
        for _, link, options in swaps:
            new = options[turn * len(options) // count]
            _put(source, link.source, new.source)
            _put(target, link.target, new.target)
        yield Texts("".join(source), "".join(target))


def _put(characters: list[str], mention: Mention, text: str) -> None:
    characters[mention.start : mention.end] = [text, *[""] * (len(mention.text) - 1)]


def _shown[Key](sightings: Iterable[tuple[Key, Link]]) -> set[Key]:
    """What was seen with several things, in several pairs."""
    links: dict[Key, list[Link]] = defaultdict(list)
    for key, link in sightings:
        links[key].append(link)
    return {
        key
        for key, seen in links.items()
        if len({link.thing for link in seen}) >= FEWEST_TO_SHOW
        if len({link.pair for link in seen}) >= FEWEST_TO_SHOW
    }


def _is_explained(pair: Texts, usages: Sequence[Usage], fixed_words: set[str]) -> bool:
    """Whether the target has only forms, fixed words and copies. More might depend on a form."""
    rewritten = [mentions for usage in usages for mentions in usage.rewritten(pair)]
    sources = _words(pair.source, without=[source for source, _ in rewritten])
    targets = _words(pair.target, without=[target for _, target in rewritten])
    return all(word in fixed_words or _may_be_copied(word, sources) for word in targets)


def _may_be_copied(word: str, sources: Iterable[str]) -> bool:
    """The start of a word, or a number with other zeros, or with or without its century."""
    if not word.isdigit():
        return any(source.startswith(word) for source in sources)
    return any(
        word.lstrip("0") == source.lstrip("0")
        or ({len(word), len(source)} == {2, 4} and word[-2:] == source[-2:])
        for source in sources
    )


def _may_have_calendar_names(pairs: Sequence[Texts]) -> bool:
    """Whether targets trade a word for one of a few others. This needs no list of names."""
    fixed_words = _fixed_words(pairs)
    traded = []
    for pair in pairs:
        source, target = (
            {word.lstrip("0") for word in _words(side) if _may_be_a_name_or_month(word)}
            for side in pair
        )
        dropped, new = source - target, target - source - fixed_words
        if dropped and new and not "".join(dropped | new).isdigit():
            traded.append(new)
    counts = Counter(word for words in traded for word in words)
    return len(traded) >= FEWEST_TO_SHOW and (len(traded) <= MONTHS or max(counts.values()) > 1)


def _may_be_a_name_or_month(word: str) -> bool:
    return len(word) <= 2 and 1 <= int(word) <= MONTHS if word.isdecimal() else len(word) > 1


def _fixed_words(pairs: Sequence[Texts]) -> set[str]:
    targets = [set(_words(pair.target)) for pair in pairs if pair.target]
    return set.intersection(*targets) if targets else set()


def _words(text: str, without: Sequence[Mention] = ()) -> list[str]:
    return [
        word[0].lower()
        for word in WORD.finditer(text)
        if not any(mention.start <= word.start() < mention.end for mention in without)
    ]


def _things(mention: Mention, forms: set[int]) -> set[int]:
    return {thing for thing, written_so in mention.readings.items() if written_so & forms}


def _share_a_thing(first: Mention, second: Mention) -> bool:
    return not first.readings.keys().isdisjoint(second.readings)


def _overlap(first: Link, second: Link) -> bool:
    sides = [(first.source, second.source), (first.target, second.target)]
    return any(one.start < other.end and other.start < one.end for one, other in sides)


def _shape(text: str) -> str:
    return DIGITS.sub("9", LETTERS.sub("a", text))
