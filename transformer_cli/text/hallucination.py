"""Hallucination (Anastasopoulos and Neubig, 2019): a new pair, made by changing what is copied.

From `Ada Lovelace` → `Lovelace, A.` it makes `Rda Lxtemqwe` → `Lxtemqwe, R.`. A model cannot
learn such pairs by heart, so it has to learn what they have in common. alignment.py finds what may
be changed. It also swaps a month, say, for another on both sides, where forms.py finds that it may.
"""

from collections.abc import Iterator, Sequence
from random import Random

from transformer_cli.text.alignment import Habits, Stretch, align
from transformer_cli.text.copying import other_case
from transformer_cli.text.forms import Swap, Texts, find_swaps
from transformer_cli.text.glossaries import PADDED_NUMBERS, Glossary, Mention
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import UNKNOWN, Tokenizer

RANDOM_DIGITS_SHARE = 0.5  # of the numbers that could be swapped

Key = tuple[tuple[int, ...], tuple[int, ...]]


class Hallucinator:
    def __init__(
        self, pairs: Sequence[Pair], tokenizer: Tokenizer, glossaries: Sequence[Glossary] = ()
    ) -> None:
        """Both sides have that one vocabulary."""
        self._tokenizer = tokenizer
        texts = {_key(pair): texts_of(pair, tokenizer) for pair in pairs if glossaries}
        swaps = find_swaps([*texts.values()], glossaries)
        self._swaps = {key: swaps[pair] for key, pair in texts.items() if pair in swaps}

        self._is_upper = [token.isupper() for token in tokenizer.tokens]
        self._other_case = [tokenizer.id_of(other_case(token)) for token in tokenizer.tokens]
        alignments = {_key(pair): align(*map(tokenizer.names, pair)) for pair in pairs}
        habits = Habits([*alignments.values()])
        self._stretches = {key: [*habits.stretches(pair)] for key, pair in alignments.items()}

        # New characters are those that get copied. Another, such as ü, might have been respelled.
        self._letters: list[int] = []
        self._digits: list[int] = []
        for (source, _), stretches in self._stretches.items():
            for stretch in stretches:
                pool = self._digits if stretch.is_number else self._letters
                pool += source[stretch.source_starts[0] :][: stretch.length]

    def varied(self, pair: Pair, random: Random) -> Pair:
        """`pair` is one of those that it was made with."""
        # Each token is a list of its own, so a replacement may differ in length from the original.
        source, target = ([[token] for token in side] for side in pair)
        swapped = []
        for swap, option in self._choose_swaps(pair, random):
            _put(source, swap.link.source, option.source)
            _put(target, swap.link.target, option.target)
            swapped.append(swap)
        for stretch in self._stretches[_key(pair)]:
            if any(_touches(stretch, swap) for swap in swapped):
                continue
            new = self._new_text(stretch, random)
            for start in stretch.source_starts:
                self._replace(source, start, stretch.length, new)
            for start in stretch.target_starts:
                self._replace(target, start, stretch.length, new)
        return Pair(*([token for part in side for token in part] for side in (source, target)))

    def _choose_swaps(self, pair: Pair, random: Random) -> Iterator[tuple[Swap, Pair]]:
        swaps = self._swaps.get(_key(pair), [])
        taken = {swap.link.source.text for swap in swaps}
        for swap in swaps:
            is_number = swap.glossary == PADDED_NUMBERS
            if is_number and random.random() < RANDOM_DIGITS_SHARE:
                continue  # it gets random digits instead, which reach past the numbers in the pairs
            texts = random.choice(swap.options)
            option = Pair(*map(self._tokenizer.encode, texts))
            # A rule may write `3 May to 5 May` otherwise than `3 May to 5 June`.
            is_repeated = texts.source in taken - {swap.link.source.text}
            if not is_repeated and UNKNOWN not in option.source + option.target:
                taken.add(texts.source)
                yield swap, option

    def _new_text(self, stretch: Stretch, random: Random) -> list[int]:
        length = stretch.length
        if stretch.is_number:
            return random.choices(self._digits, k=length)
        if stretch.may_be_resized:
            length = max(1, length + random.randint(-3, 4))
        if random.random() < 0.5 or length > len(self._letters):
            return random.choices(self._letters, k=length)
        start = random.randint(0, len(self._letters) - length)  # letters as they follow in words
        return self._letters[start : start + length]

    def _replace(self, side: list[list[int]], start: int, length: int, new: list[int]) -> None:
        """The new characters take the case of the old ones."""
        capitals = [self._is_upper[part[0]] for part in side[start : start + length]]
        capitals += capitals[-1:] * (len(new) - length)
        cased = [
            token if self._is_upper[token] == is_capital else self._other_case[token]
            for token, is_capital in zip(new, capitals, strict=False)
        ]
        side[start : start + length] = [cased, *[[]] * (length - 1)]


def texts_of(pair: Pair, tokenizer: Tokenizer) -> Texts:
    """A character for each token. One that is no character, such as <s> or a tag, is a tab."""
    sides = map(tokenizer.names, pair)
    return Texts(*("".join(name if len(name) == 1 else "\t" for name in side) for side in sides))


def _put(side: list[list[int]], mention: Mention, new: list[int]) -> None:
    side[mention.start : mention.end] = [new, *[[]] * (len(mention.text) - 1)]


def _touches(stretch: Stretch, swap: Swap) -> bool:
    sides = [(stretch.source_starts, swap.link.source), (stretch.target_starts, swap.link.target)]
    return any(
        start < mention.end and mention.start < start + stretch.length
        for starts, mention in sides
        for start in starts
    )


def _key(pair: Pair) -> Key:
    return tuple(pair.source), tuple(pair.target)
