"""Hallucination (Anastasopoulos and Neubig, 2019): a new pair, made by changing what is copied.

From `Ada Lovelace` → `Lovelace, A.` it makes `Ada Lxtemqwce` → `Lxtemqwce, A.`. A model cannot
learn such pairs by heart, so it has to learn what they have in common.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from random import Random
from typing import NamedTuple

from transformer_cli.model.vocabulary import CharacterClass
from transformer_cli.text.copying import class_of, other_case
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import Tokenizer

SHORTEST = 2  # a single shared character may be a coincidence


class Shared(NamedTuple):
    """Letters, or digits, that stand on both sides of a pair."""

    source_start: int
    target_start: int
    length: int


class Hallucinator:
    def __init__(self, pairs: Sequence[Pair], tokenizer: Tokenizer) -> None:
        """Both sides have that one vocabulary."""
        self._classes = [class_of(token) for token in tokenizer.tokens]
        swapped = [tokenizer.id_of(other_case(token)) for token in tokenizer.tokens]
        is_upper = [own == CharacterClass.UPPER for own in self._classes]
        self._lower = [swapped[n] if upper else n for n, upper in enumerate(is_upper)]
        self._upper = [n if upper else swapped[n] for n, upper in enumerate(is_upper)]
        # New characters come from the sources, so they are as common as they are there.
        text = [token for pair in pairs for token in pair.source]
        self._letters = [self._lower[token] for token in text if self._classes[token].is_letter]
        self._digits = [token for token in text if self._classes[token] == CharacterClass.DIGIT]
        self._shared: dict[tuple[tuple[int, ...], ...], list[Shared]] = {}

    def varied(self, pair: Pair, random: Random) -> Pair:
        # Each token is a list of its own, so a replacement may differ in length from the original.
        source, target = ([[token] for token in side] for side in pair)
        for shared in self._shared_in(pair):
            is_letters = self._classes[pair.source[shared.source_start]].is_letter
            # Endings often depend on a word's last letters, and beginnings on its first.
            kept_first = random.randint(0, 1) if is_letters else 0
            kept_last = random.randint(1, 3) if is_letters else 0
            length = shared.length - kept_first - kept_last
            if length > 0:
                new = (
                    self._new_letters(length, random)
                    if is_letters
                    else self._new_digits(length, random)
                )
                self._replace(source, shared.source_start + kept_first, length, new)
                self._replace(target, shared.target_start + kept_first, length, new)
        return Pair(*([token for part in side for token in part] for side in (source, target)))

    def _new_letters(self, length: int, random: Random) -> list[int]:
        """Words vary in length. Half of the new ones are part of a real source."""
        length = max(1, length + random.randint(-3, 4))
        if random.random() < 0.5:
            return random.choices(self._letters, k=length)
        start = random.randrange(len(self._letters))
        return self._letters[start : start + length]

    def _new_digits(self, length: int, random: Random) -> list[int]:
        """A number keeps its length, which in a date or a phone number is part of the pattern."""
        return random.choices(self._digits, k=length)

    def _replace(self, side: list[list[int]], start: int, length: int, new: list[int]) -> None:
        """The new characters take the case of the old ones."""
        old = [self._classes[part[0]] for part in side[start : start + length]]
        old += old[-1:] * (len(new) - length)
        cased = [
            self._upper[token] if own == CharacterClass.UPPER else token
            for token, own in zip(new, old, strict=False)
        ]
        side[start : start + length] = [cased, *[[]] * (length - 1)]

    def _shared_in(self, pair: Pair) -> list[Shared]:
        key = (tuple(pair.source), tuple(pair.target))
        if key not in self._shared:
            blocks = self._common_blocks(pair)
            self._shared[key] = [part for block in blocks for part in self._words_of(block, pair)]
        return self._shared[key]

    def _common_blocks(self, pair: Pair) -> Iterator[Shared]:
        """The longest first, in any order and in either case."""
        source, target = ([self._lower[token] for token in side] for side in pair)
        while True:
            matcher = SequenceMatcher(None, source, target, autojunk=False)
            block = Shared(*matcher.find_longest_match())
            if block.length < SHORTEST:
                return
            yield block
            # What is matched once must not be matched again.
            source[block.source_start : block.source_start + block.length] = [-1] * block.length
            target[block.target_start : block.target_start + block.length] = [-2] * block.length

    def _words_of(self, block: Shared, pair: Pair) -> Iterator[Shared]:
        """Its runs of letters and of digits. Marks and spaces give a pair its shape, and stay."""
        tokens = pair.source[block.source_start : block.source_start + block.length]
        classes = [self._classes[token] for token in tokens]
        breaks = [n for n, (a, b) in enumerate(pairwise(classes), start=1) if _starts_word(a, b)]
        for start, end in pairwise([0, *breaks, block.length]):
            is_word = classes[start].is_letter or classes[start] == CharacterClass.DIGIT
            if is_word and end - start >= SHORTEST:
                yield Shared(block.source_start + start, block.target_start + start, end - start)


def _starts_word(before: CharacterClass, after: CharacterClass) -> bool:
    goes_on_in_lower_case = (before, after) == (CharacterClass.UPPER, CharacterClass.LOWER)
    return before != after and not goes_on_in_lower_case
