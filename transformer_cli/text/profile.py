"""What the training sources look like, so that an input unlike them can be pointed out.

A model's own probabilities do not notice such an input: one that knows only `ABC-12345` is just as
sure of its answer for `ABCD-123`. A trait is checked only where the sources agree on it so well
that one more of their kind would hardly ever be pointed out.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

from transformer_cli.errors import excerpt
from transformer_cli.text.evidence import COMMON, TOLERANCE
from transformer_cli.text.strings import NUMBER, PLACEHOLDERS

RUN = re.compile(r"A+|a+|9+|.", re.DOTALL)
SYMBOL_NAMES = {"A": "a capital", "a": "a small letter", "9": "a digit", " ": "a space"}
MOST_PATTERNS = 200
FEWEST_TO_MEASURE = 5  # sources of one pattern, to tell how long its parts may be
SHAPES_TO_REMEMBER = 1000  # a long column has few

Span = tuple[int, int]  # the least and the most


@dataclass(frozen=True)
class Profile:
    """Of one input column."""

    characters: str  # in lower case
    expects_new_letters: bool  # as with twenty names, which cannot show the whole alphabet
    length: Span
    patterns: dict[str, list[Span]]  # such as `A-9`, with each part's length; empty if they vary
    always: str = ""  # what every source has: marks, and `a`, `A` and `9` for their kinds
    most_digits: int | None = None  # in one number

    def unseen_characters(self, text: str) -> list[str]:
        unseen = sorted(set(_folded(text)) - self._seen)
        if self.expects_new_letters:
            unseen = [c for c in unseen if not c.isalnum() or _script(c) not in self._scripts]
        if not unseen:
            return []
        return [f"training never had the character {', '.join(map(repr, unseen[:3]))}"]

    def odd_shape(self, text: str) -> list[str]:
        least, most = self.length
        if len(text) > most:
            return ["it is longer than the training sources"]
        if len(text) < least:
            return ["it is shorter than the training sources"]
        shape = _shape(text)
        if self.patterns and not self._has_known_pattern(shape):
            return [f"no training source has the pattern {excerpt(shape)}"]
        if self.most_digits and _most_digits(text) > self.most_digits:
            return ["it has a number that is longer than any in training"]
        missing = sorted(set(self.always) - set(shape))
        names = [SYMBOL_NAMES.get(symbol, repr(symbol)) for symbol in missing]
        return [f"it lacks {name}, which every training source had" for name in names[:1]]

    def allowing(self, texts: Sequence[str]) -> Profile:
        """Widened, so that these made texts are ordinary too. They are no evidence of variety."""
        patterns = dict(self.patterns)
        for pattern, lengths in map(_pattern, map(_shape, texts) if patterns else ()):
            spans = zip(patterns.get(pattern, []), lengths, strict=False)
            patterns[pattern] = [_widened(span, [length]) for span, length in spans]
        return replace(
            self,
            characters="".join(sorted({*self.characters, *_folded("".join(texts))})),
            length=_widened(self.length, [len(text) for text in texts]),
            patterns=patterns,
            always="".join(sorted(set(self.always).intersection(*map(_shape, texts)))),
            most_digits=self.most_digits and max(self.most_digits, *map(_most_digits, texts)),
        )

    def _has_known_pattern(self, shape: str) -> bool:
        pattern, lengths = _pattern(shape)
        if pattern not in self.patterns:
            return False
        spans = zip(lengths, self.patterns[pattern], strict=False)
        return all(least <= length <= most for length, (least, most) in spans)

    @cached_property
    def _seen(self) -> set[str]:
        return {*self.characters, *PLACEHOLDERS}

    @cached_property
    def _scripts(self) -> set[str]:
        return {_script(character) for character in self.characters}


def learn_profile(texts: Sequence[str]) -> Profile:
    texts = list(set(texts))
    counts = Counter(character for text in texts for character in set(_folded(text)))
    # Good and Turing: what was seen just once tells how often something new will come.
    letters_seen_once = sum(n == 1 and character.isalnum() for character, n in counts.items())
    return Profile(
        characters="".join(sorted(counts)),
        expects_new_letters=letters_seen_once > TOLERANCE * len(texts),
        length=_span([len(text) for text in texts]),
        patterns=_learn_patterns(texts),
        always="".join(sorted(set.intersection(*(set(_shape(text)) for text in texts)))),
        most_digits=max(map(_most_digits, texts)),
    )


def _learn_patterns(texts: Sequence[str]) -> dict[str, list[Span]]:
    lengths: dict[str, list[list[int]]] = defaultdict(list)
    for text in texts:
        pattern, run_lengths = _pattern(_shape(text))
        lengths[pattern].append(run_lengths)
        if len(lengths) > MOST_PATTERNS:
            return {}
    if sum(len(seen) == 1 for seen in lengths.values()) > TOLERANCE * len(texts):
        return {}
    return {
        pattern: [*map(_span, zip(*seen, strict=True))] if len(seen) >= FEWEST_TO_MEASURE else []
        for pattern, seen in sorted(lengths.items())
    }


def _span(values: Sequence[int]) -> Span:
    """Values that vary will go on to vary past their ends, the more so the fewer there are."""
    least, most = min(values), max(values)
    margin = round((most - least) * min(1, 2 * COMMON / len(values)))
    return least - margin, most + margin


def _widened(span: Span, values: Sequence[int]) -> Span:
    return min(*span, *values), max(*span, *values)


def _most_digits(text: str) -> int:
    """Unlike a word's, a number's length decides how it is written, so this has no margin."""
    return max((sum(map(str.isdigit, number)) for number in NUMBER.findall(text)), default=0)


@lru_cache(SHAPES_TO_REMEMBER)
def _pattern(shape: str) -> tuple[str, list[int]]:
    """`AAA-99`, the shape of `ABC-12`, gives `A-9` and the lengths 3, 1 and 2."""
    runs = RUN.findall(shape)
    return "".join(run[0] for run in runs), [len(run) for run in runs]


def _shape(text: str) -> str:
    return "".join(map(_symbol, text))


@cache
def _symbol(character: str) -> str:
    if character.isupper():
        return "A"
    if unicodedata.category(character)[0] in "LM":
        return "a"
    return "9" if character.isdigit() else character


def _folded(text: str) -> str:
    # Korean has thousands of syllables, of a few dozen letters. The rest is best left whole.
    return re.sub("[가-힣]+", lambda run: unicodedata.normalize("NFD", run[0]), text.lower())


def _script(character: str) -> str:
    """Such as LATIN or DIGIT."""
    return unicodedata.name(character, "").partition(" ")[0]
