"""Which parts of a source its target surely copies, and could as well have been other text.

Hallucination changes those parts. The user's rule is not known, and a changed pair must still obey
it. Leaving text as it is can never break a rule, so all that is in doubt is left:

- a match with two possible origins, or with text that other targets have without copying it
- a word that many sources have, which may be a keyword that selects what is copied
- zeros, which may be padding, and numbers in a place where some target has one that is worked out

Where every target is only fixed words and pieces of its source, that is all. Elsewhere, as in
inflection, the rule writes letters that depend on the source, and two more things are left:

- a match of a few letters, which may be a coincidence
- the first and last letters of a copy, which may decide what is put around it

A rule that looks inside what it copies, such as "the larger number", cannot be told from plain
copying in this way, and nor can an exception that no pair shows, or keywords that hardly recur.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from transformer_cli.model.vocabulary import CharacterClass
from transformer_cli.text.copying import class_of
from transformer_cli.text.evidence import TOLERANCE

NO_COINCIDENCE = 4  # letters in a row
SHORT_NUMBER = 2  # digits, as in a day or a month
FEWEST_FOR_A_HABIT = 3  # sources
KEYWORD_SHARE = 0.1  # of the sources
CENTURY_SHARE = 0.25  # likewise, for the digits that a number begins with, as 19 in a year
VARIED_SHARE = 0.7  # of the words in a place; where fewer differ, they may be a set of keywords

Tokens = Sequence[str]


class Word(NamedTuple):
    """A run of letters or of digits."""

    text: str  # in lower case
    start: int
    surroundings: tuple[str, str]  # the token before it and the token after it

    @property
    def is_number(self) -> bool:
        return self.text.isdigit()


class Origin(NamedTuple):
    """A character of a source word. A word that the source repeats is still one word."""

    word: str
    offset: int


class Copy(NamedTuple):
    """A piece of a target word that a source word has too."""

    target: Word
    offset: int  # in the target word
    length: int
    origin: Origin  # of its first character

    def characters(self) -> Iterator[tuple[int, Origin]]:
        """Each one's place in the target, and where it comes from."""
        for step in range(self.length):
            place = self.target.start + self.offset + step
            yield place, Origin(self.origin.word, self.origin.offset + step)


class Stretch(NamedTuple):
    """Letters, or digits, that may be changed if that is done in all their places alike."""

    length: int
    source_starts: list[int]
    target_starts: list[int]
    is_number: bool
    may_be_resized: bool


class Alignment(NamedTuple):
    source: list[Word]
    target: list[Word]
    copies: list[Copy]
    width: int  # of the target


def align(source: Tokens, target: Tokens) -> Alignment:
    """Every copy that there may be. Some contradict each other."""
    source_words, target_words = list(words_of(source)), list(words_of(target))
    texts = list(dict.fromkeys(word.text for word in source_words))
    copies = [
        Copy(word, offset, len(piece), Origin(text, start))
        for word in target_words
        for offset, piece in (_digit_pieces if word.is_number else _letter_pieces)(word.text, texts)
        for text in texts
        for start in _occurrences(piece, text)
    ]
    return Alignment(source_words, target_words, copies, len(target))


def with_short_copies(pair: Alignment, fixed_words: set[str]) -> Alignment:
    """With initials, prefixes and short words too, and with no copies in the fixed words."""
    copies = [copy for copy in pair.copies if copy.target.text not in fixed_words]
    texts = dict.fromkeys(word.text for word in pair.source)
    cut = _words_with_a_long_cut(pair)
    for word, rest in zip(pair.target, _uncopied(pair), strict=True):
        if word.is_number or word.text in fixed_words:
            continue
        # Unlike a whole word, `kowa` of Kowalski may be `ko` and `wa` of two names.
        unsure = word.text if word in cut else rest
        for offset, text in product(range(len(unsure)), texts):
            if length := Prefix.similarity(unsure[offset:], text):
                copies.append(Copy(word, offset, length, Origin(text, 0)))
    return pair._replace(copies=list(dict.fromkeys(copies)))


class Habits:
    """What all the pairs together show of the rule."""

    def __init__(self, alignments: Sequence[Alignment]) -> None:
        count = len(alignments)
        target_words = [{word.text for word in pair.target} for pair in alignments]
        self.fixed_words = set.intersection(*target_words)
        completed = [with_short_copies(pair, self.fixed_words) for pair in alignments]
        unexplained = sum(map(self._has_new_letters, completed))
        self.only_copies = unexplained <= TOLERANCE * count

        self.keywords = _keywords(alignments)
        self.centuries = _centuries(alignments)
        self.fixed_text = {piece for pair in alignments for piece in _uncopied_pieces(pair)}
        places = Counter(place for pair in alignments for place in _places_of_new_numbers(pair))
        self.worked_out = {place for place, pairs in places.items() if pairs > TOLERANCE * count}
        self.idle_places = _idle_places(alignments)
        self.cut_lengths = _cut_lengths(alignments)
        # Cutting or padding to a width makes the longest targets the commonest.
        widths = Counter(pair.width for pair in alignments)
        self.has_width = widths[max(widths)] == max(widths.values()) > 1

    def stretches(self, pair: Alignment) -> Iterator[Stretch]:
        if self.only_copies:
            pair = with_short_copies(pair, self.fixed_words)
            if self._has_new_letters(pair):
                return
        copies_of: dict[Origin, list[Copy]] = defaultdict(list)
        for copy in pair.copies:
            for _, origin in copy.characters():
                copies_of[origin].append(copy)
        if self.only_copies and not self.worked_out:
            copies_of.update({origin: [] for origin in _bystanders(pair, self.idle_places)})
        doubtful = {*_ambiguous(pair), *self._meaningful(pair)}
        if not self.only_copies:
            doubtful |= {*_abbreviated(pair), *_edges(pair)}

        for run in _runs(sorted(copies_of.keys() - doubtful), copies_of):
            yield self._stretch(pair, run, copies_of[run[0]])

    def _stretch(self, pair: Alignment, run: list[Origin], copies: list[Copy]) -> Stretch:
        first = run[0]
        is_number = first.word.isdigit()
        is_counted = self.has_width or any(
            copy.length < NO_COINCIDENCE or copy.length in self.cut_lengths for copy in copies
        )
        return Stretch(
            length=len(run),
            source_starts=[w.start + first.offset for w in pair.source if w.text == first.word],
            target_starts=[n for c in copies for n, origin in c.characters() if origin == first],
            is_number=is_number,
            may_be_resized=bool(first.offset) and not (is_number or is_counted),
        )

    def _has_new_letters(self, pair: Alignment) -> bool:
        words = zip(pair.target, _uncopied(pair), strict=True)
        return any(
            rest.strip() and not word.is_number and word.text not in self.fixed_words
            for word, rest in words
        )

    def _meaningful(self, pair: Alignment) -> Iterator[Origin]:
        """The characters that the rule may read, or write by itself."""
        for word in pair.source:
            for offset, character in enumerate(word.text):
                is_century = offset < 2 and word.is_number and _head(word) in self.centuries
                if word.text in self.keywords or character == "0" or is_century:
                    yield Origin(word.text, offset)
        cut = _words_with_a_long_cut(pair)
        for copy in pair.copies:
            origins = [origin for _, origin in copy.characters()]
            if copy.length < NO_COINCIDENCE and copy.target in cut:
                yield from origins  # the `an` of `zoltan` may be the rest of Zoltán
            if copy.target.is_number and copy.target.surroundings in self.worked_out:
                yield from origins
            for start, piece in _pieces(copy.target.text[copy.offset :][: copy.length]):
                if piece in self.fixed_text:
                    yield from origins[start : start + len(piece)]


def words_of(tokens: Tokens) -> Iterator[Word]:
    """A capital after a small letter starts a new one, as in `camelCase`."""
    classes = [*map(class_of, tokens), CharacterClass.NONE]
    start = 0
    for end in range(1, len(classes)):
        before, after = classes[end - 1], classes[end]
        if before == after or (before, after) == (CharacterClass.UPPER, CharacterClass.LOWER):
            continue
        if before.is_letter or before == CharacterClass.DIGIT:
            text = "".join(token.lower()[0] for token in tokens[start:end])  # İ lowers to two
            yield Word(text, start, (_mark_at(tokens, start - 1), _mark_at(tokens, end)))
        start = end


def _mark_at(tokens: Tokens, place: int) -> str:
    """Letters count as alike."""
    if not 0 <= place < len(tokens):
        return ""
    return "a" if tokens[place].isalnum() else tokens[place]


def _letter_pieces(word: str, sources: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The long pieces of a word that a source word has, but for those inside a longer one."""
    reached = 0
    for start in range(len(word)):
        end = max(reached, start + NO_COINCIDENCE - 1)
        known_end = end
        while end < len(word) and any(word[start : end + 1] in text for text in sources):
            end += 1
        if end > known_end:
            reached = end
            yield start, word[start:end]


def _digit_pieces(number: str, sources: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The whole number if a source has it. Or else long source numbers in it, and single digits."""
    unpadded = number.lstrip("0")
    if any(unpadded in text for text in sources):
        yield from [(len(number) - len(unpadded), unpadded)] if unpadded else []
        return
    left = set(range(len(number)))
    for text in sources:
        for start in _occurrences(text, number) if len(text) > SHORT_NUMBER else ():
            left -= set(range(start, start + len(text)))
            yield start, text
    # Beside a whole number, a digit from the middle of another is likelier to be fixed text.
    lenders = [text for text in sources if len(text) <= SHORT_NUMBER or len(left) == len(number)]
    for offset in sorted(left):
        if any(number[offset] in text for text in lenders):
            yield offset, number[offset]


def _occurrences(piece: str, text: str) -> Iterator[int]:
    start = text.find(piece)
    while start >= 0:
        yield start
        start = text.find(piece, start + 1)


def _keywords(alignments: Sequence[Alignment]) -> set[str]:
    counts = Counter(text for pair in alignments for text in {word.text for word in pair.source})
    fewest = max(FEWEST_FOR_A_HABIT, KEYWORD_SHARE * len(alignments))
    common = {text for text, sources in counts.items() if sources >= fewest}
    # Short numbers recur by chance.
    return {text for text in common if not text.isdigit() or len(text) > SHORT_NUMBER}


def _centuries(alignments: Sequence[Alignment]) -> set[tuple[str, int]]:
    counts = Counter(head for pair in alignments for head in {*map(_head, pair.source)})
    fewest = max(FEWEST_FOR_A_HABIT, CENTURY_SHARE * len(alignments))
    return {head for head, sources in counts.items() if sources >= fewest}


def _cut_lengths(alignments: Sequence[Alignment]) -> set[int]:
    """Taking the first four letters keeps few lengths, where dropping an ending drops few."""
    cuts = [copy for pair in alignments for copy in pair.copies if _is_cut(copy)]
    kept = {copy.length for copy in cuts}
    dropped = {len(copy.origin.word) - copy.length for copy in cuts}
    return kept if len(kept) <= len(dropped) else set()


def _runs(origins: Sequence[Origin], copies_of: dict[Origin, list[Copy]]) -> list[list[Origin]]:
    """Neighbours that the same copies hold. A word's first stands alone: it may be a capital."""
    runs: list[list[Origin]] = []
    for origin in origins:
        before = Origin(origin.word, origin.offset - 1)
        follows = bool(runs) and runs[-1][-1] == before and before.offset > 0
        if follows and copies_of[before] == copies_of[origin]:
            runs[-1].append(origin)
        else:
            runs.append([origin])
    return runs


def _ambiguous(pair: Alignment) -> Iterator[Origin]:
    origins_at: dict[int, set[Origin]] = defaultdict(set)
    for copy in pair.copies:
        for place, origin in copy.characters():
            origins_at[place].add(origin)
    for origins in origins_at.values():
        if len(origins) > 1:
            yield from origins
    # In 7/7, the day and the month are alike only by chance.
    for text, count in Counter(word.text for word in pair.source).items():
        if count > 1 and len(text) <= SHORT_NUMBER:
            yield from (Origin(text, offset) for offset in range(len(text)))


def _bystanders(pair: Alignment, idle_places: set[tuple[str, str]]) -> Iterator[Origin]:
    """What is not copied, and cannot matter: words in idle places, and most digits of long numbers.

    If these stayed as they are, a model would know them by heart, and copy whatever is new.
    """
    copied = {copy.origin.word for copy in pair.copies} | {word.text for word in pair.target}
    for word in pair.source:
        if word.text in copied or len(word.text) <= SHORT_NUMBER:
            continue
        if word.is_number:  # its first digit gives its size
            yield from (Origin(word.text, offset) for offset in range(1, len(word.text)))
        elif word.surroundings in idle_places:
            yield from (Origin(word.text, offset) for offset in range(len(word.text)))


def _idle_places(alignments: Sequence[Alignment]) -> set[tuple[str, str]]:
    """The surroundings of words that hardly recur and are never copied, as a path's folders are."""
    words, copied_from = defaultdict(list), set()
    for pair in alignments:
        copied = {copy.origin.word for copy in pair.copies}
        for word in pair.source:
            if word.text in copied:
                copied_from.add(word.surroundings)
            elif not word.is_number:
                words[word.surroundings].append(word.text)
    return {
        place
        for place, texts in words.items()
        if place not in copied_from
        and len(set(texts)) >= max(FEWEST_FOR_A_HABIT, VARIED_SHARE * len(texts))
    }


def _abbreviated(pair: Alignment) -> Iterator[Origin]:
    """The beginnings and endings of source words that the rest of the target may be made of.

    The next letter may be in it too, respelled, as the ü of `Müller <muller>` is.
    """
    rest = " ".join(_uncopied(pair))
    for text in {copy.origin.word for copy in pair.copies if not copy.target.is_number}:
        for length in range(1, NO_COINCIDENCE):
            if text[:length] in rest:
                yield from (Origin(text, length - 1), Origin(text, length))
            if text[-length:] in rest:
                yield from (Origin(text, len(text) - length), Origin(text, len(text) - length - 1))


def _edges(pair: Alignment) -> Iterator[Origin]:
    """`an apple` depends on the first letter, `James'` on the last, and `church-es` on two."""
    for copy in pair.copies:
        if not copy.target.is_number:
            origins = [origin for _, origin in copy.characters()]
            has_ending = copy.offset + copy.length < len(copy.target.text)
            yield from [origins[0], *origins[-2 if has_ending else -1 :]]


def _uncopied(pair: Alignment) -> list[str]:
    """Each target word, with spaces in place of what may be copied."""
    copied = {place for copy in pair.copies for place, _ in copy.characters()}
    return [
        "".join(" " if place in copied else c for place, c in enumerate(word.text, word.start))
        for word in pair.target
    ]


def _uncopied_pieces(pair: Alignment) -> set[str]:
    source = " ".join(word.text for word in pair.source)
    pieces = {
        piece for word in pair.target if not word.is_number for _, piece in _pieces(word.text)
    }
    return {piece for piece in pieces if piece not in source}


def _places_of_new_numbers(pair: Alignment) -> set[tuple[str, str]]:
    """The surroundings of target numbers that have a digit from nowhere, as a month's may."""
    words = zip(pair.target, _uncopied(pair), strict=True)
    return {word.surroundings for word, rest in words if word.is_number and rest.strip(" 0")}


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    for start in range(len(text) - NO_COINCIDENCE + 1):
        yield start, text[start : start + NO_COINCIDENCE]


def _is_cut(copy: Copy) -> bool:
    return not copy.target.is_number and copy.length < len(copy.origin.word)


def _words_with_a_long_cut(pair: Alignment) -> set[Word]:
    return {c.target for c in pair.copies if _is_cut(c) and c.length >= NO_COINCIDENCE}


def _head(word: Word) -> tuple[str, int]:
    """How it begins, and how long it is."""
    return word.text[:2], len(word.text)
