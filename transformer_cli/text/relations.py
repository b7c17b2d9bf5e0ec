"""How the targets of a corpus relate to their sources."""

from collections import Counter
from collections.abc import Sequence
from statistics import mean, median

import regex
from rapidfuzz.distance import LCSseq

from transformer_cli.text.evidence import COMMON, TOLERANCE
from transformer_cli.text.pairs import Row

SENTENCE_WORDS = 3
MOST_LABELS = 50
MOST_ABBREVIATED = 4  # words; the initials of a long text could spell anything
ALPHANUMERIC = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# In these scripts, a sentence has no spaces to tell it from a single word.
UNSPACED_SCRIPTS = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{4}"
)


def is_sentence(text: str) -> bool:
    return text.count(" ") + 1 >= SENTENCE_WORDS or bool(UNSPACED_SCRIPTS.search(text))


def has_labels(rows: Sequence[Row]) -> bool:
    """Whether a few targets recur and new ones are not to be expected, as in classification."""
    counts = Counter(row.target for row in rows)
    seen_once = sum(count == 1 for count in counts.values())
    is_few = len(counts) <= min(MOST_LABELS, len(rows) / COMMON)
    return is_few and seen_once <= TOLERANCE * len(rows)


def count_translations(rows: Sequence[Row]) -> int:
    """The pairs in which a sentence becomes a sentence of a matching length.

    It is 0 unless most pairs are so. Such targets say all that their sources say, so whatever
    cannot be translated belongs in the output too.
    """
    usual_ratio = median(map(_length_ratio, rows))
    if has_labels(rows) or not usual_ratio:
        return 0
    count = 0
    for row in rows:
        lengths_match = 2 / 3 < _length_ratio(row) / usual_ratio < 3 / 2
        count += lengths_match and is_sentence(row.source) and is_sentence(row.target)
    return count if count > len(rows) / 2 else 0


def is_respelling(rows: Sequence[Row]) -> bool:
    """Whether targets follow their sources letter by letter, in the same script or in another."""
    rows = [row for row in rows if row.target]
    return bool(rows) and (keeps_letters(rows) or _length_spread(rows) < 0.04)


def keeps_letters(rows: Sequence[Row]) -> bool:
    """Whether most of a target's characters stand in its source, in the same order."""

    def kept_share(row: Row) -> float:
        return LCSseq.similarity(row.source.lower(), row.target.lower()) / len(row.target)

    shares = [kept_share(row) for row in rows if row.target]
    return bool(shares) and mean(shares) > 0.75


def copied_share(source: str, words: Sequence[str]) -> float:
    """The share of these target words' characters that could be copied from the source."""
    source_words = _words(source)
    source = source.lower()
    copied = 0
    for word in words:
        if word in source or _is_abbreviation(word, source_words):
            copied += len(word)
        else:
            starts = [n for n in range(len(word) - 2) if word[n : n + 3] in source]
            copied += len({start + offset for start in starts for offset in range(3)})
    return copied / max(1, sum(map(len, words)))


def copying_gain(rows: Sequence[Row]) -> float:
    """How much of the targets is in their own sources: 1 if all, and 0 if no more than by chance.

    Words that every target has are fixed text, and do not count.
    """
    targets = [_words(row.target) for row in rows]
    fixed = set.intersection(*map(set, targets)) if len(rows) > 1 else set()
    targets = [[word for word in words if word not in fixed] for words in targets]
    sources = [row.source for row in rows]
    # A far row and the next, since a file may be sorted, or go by turns.
    others = [source for n in (len(rows) // 2, 1) for source in (*sources[n:], *sources[:n])]
    found = mean(map(copied_share, sources, targets, strict=True))
    # A long source holds much of any target, so only what chance leaves open can tell.
    chance = mean(map(copied_share, others, targets * 2, strict=True))
    return (found - chance) / (1 - chance) if chance < 1 else 0


def is_transliteration(rows: Sequence[Row]) -> bool:
    """Whether targets are in other letters than their sources, about one for each."""
    shared = mean(len(set(row.target) & set(row.source)) / len(set(row.target)) for row in rows)
    return shared < 0.5 and _length_spread(rows) < 0.12


def _words(text: str) -> list[str]:
    return ALPHANUMERIC.findall(text.lower())


def _is_abbreviation(word: str, source_words: Sequence[str]) -> bool:
    """Whether it joins the beginnings of a few source words, in any order, as `KiCo` does."""
    parts_up_to = {0: 0}  # the fewest that spell the word as far as that
    for end in range(1, len(word) + 1):
        ways = [
            parts + 1
            for start, parts in parts_up_to.items()
            if any(other.startswith(word[start:end]) for other in source_words)
        ]
        if ways and min(ways) <= MOST_ABBREVIATED:
            parts_up_to[end] = min(ways)
    return len(word) in parts_up_to


def _length_spread(rows: Sequence[Row]) -> float:
    usual_ratio = median(map(_length_ratio, rows))
    return mean(abs(_length_ratio(row) / usual_ratio - 1) for row in rows)


def _length_ratio(row: Row) -> float:
    return len(row.target) / len(row.source)
