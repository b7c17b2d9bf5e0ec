"""A word-for-word lexicon, read off a corpus of translations."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from transformer_cli.text.pairs import Row
from transformer_cli.text.strings import find_strings

FEWEST_MEETINGS = 4
LEAST_DICE = 0.4
GRAMMAR_SHARE = 0.3  # words in more of the sentences than this are grammar, not lexicon
# Each word of a source meets each word of its target, so long texts need a smaller sample.
MOST_MEETINGS = 2_500_000


def learn_lexicon(rows: Sequence[Row]) -> dict[str, str]:
    """Words that are each other's likeliest partners by Dice's coefficient, commonest first."""
    all_meetings = sum(row.source.count(" ") * row.target.count(" ") for row in rows)
    rows = rows[:: all_meetings // MOST_MEETINGS + 1]
    sources, source_counts = _content_words([row.source for row in rows])
    targets, target_counts = _content_words([row.target for row in rows])

    meetings: Counter[tuple[str, str]] = Counter()
    for source_words, target_words in zip(sources, targets, strict=True):
        meetings.update(product(source_words, target_words))

    candidates = []
    for (source, target), count in meetings.items():
        dice = 2 * count / (source_counts[source] + target_counts[target])
        if count >= FEWEST_MEETINGS and dice >= LEAST_DICE:
            candidates.append((dice, source, target))

    lexicon: dict[str, str] = {}
    taken = set()
    for _, source, target in sorted(candidates, reverse=True):
        if source not in lexicon and target not in taken:
            lexicon[source] = target
            taken.add(target)
    commonest_first = sorted(lexicon, key=lambda source: -source_counts[source])
    return {source: lexicon[source] for source in commonest_first}


def _content_words(texts: Sequence[str]) -> tuple[list[list[str]], Counter[str]]:
    """Each text's words that are neither rare nor grammar, and in how many texts each stands."""
    words = [sorted(set(find_strings(text))) for text in texts]
    counts = Counter(word for sentence in words for word in sentence)
    most = GRAMMAR_SHARE * len(texts)
    kept = [
        [word for word in sentence if FEWEST_MEETINGS <= counts[word] <= most] for sentence in words
    ]
    return kept, counts
