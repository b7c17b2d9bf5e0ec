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
    if has_labels(rows):
        return 0
    usual_ratio = median(map(_length_ratio, rows))
    count = 0
    for row in rows:
        lengths_match = 2 / 3 < _length_ratio(row) / usual_ratio < 3 / 2
        count += lengths_match and is_sentence(row.source) and is_sentence(row.target)
    return count if count > len(rows) / 2 else 0


def is_respelling(rows: Sequence[Row]) -> bool:
    """Whether targets follow their sources letter by letter, in the same script or in another."""
    return keeps_letters(rows) or _length_spread(rows) < 0.04


def keeps_letters(rows: Sequence[Row]) -> bool:
    """Whether most of a target's characters stand in its source, in the same order."""

    def kept_share(row: Row) -> float:
        return LCSseq.similarity(row.source.lower(), row.target.lower()) / len(row.target)

    return mean(map(kept_share, rows)) > 0.75


def copied_share(source: str, target: str) -> float:
    """The share of a target's letters and digits that could be copied from the source."""
    source, words = source.lower(), ALPHANUMERIC.findall(target.lower())
    initials = "".join(word[0] for word in ALPHANUMERIC.findall(source))
    copied = 0
    for word in words:
        if word in source or word in initials:
            copied += len(word)
        else:
            starts = [n for n in range(len(word) - 2) if word[n : n + 3] in source]
            copied += len({start + offset for start in starts for offset in range(3)})
    return copied / max(1, sum(map(len, words)))


def copying_gain(rows: Sequence[Row]) -> float:
    """How much more of a target is in its own source than, by chance, in another."""
    others = [*rows[len(rows) // 2 :], *rows[: len(rows) // 2]]
    own = mean(copied_share(row.source, row.target) for row in rows)
    chance = mean(copied_share(b.source, a.target) for a, b in zip(rows, others, strict=True))
    return own - chance


def is_transliteration(rows: Sequence[Row]) -> bool:
    """Whether targets are in other letters than their sources, about one for each."""
    shared = mean(len(set(row.target) & set(row.source)) / len(set(row.target)) for row in rows)
    return shared < 0.5 and _length_spread(rows) < 0.12


def _length_spread(rows: Sequence[Row]) -> float:
    usual_ratio = median(map(_length_ratio, rows))
    return mean(abs(_length_ratio(row) / usual_ratio - 1) for row in rows)


def _length_ratio(row: Row) -> float:
    return len(row.target) / len(row.source)
