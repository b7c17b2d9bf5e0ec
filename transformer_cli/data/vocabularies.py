"""What `auto` means for tokens: each side's kind and the vocabulary's size, and learning them."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mean, median

from rapidfuzz.distance import LCSseq

from transformer_cli.config.schema import TextConfig
from transformer_cli.data.examples import Row, evenly_spaced
from transformer_cli.data.task import Choice
from transformer_cli.data.tokenizers import KINDS, Tokenizer

SAMPLE = 5000  # pairs enough to tell what the text is like
SENTENCE_WORDS = 3
LONGEST_STRING = 64  # characters
MOST_SYMBOLS = 500
MOST_WORDS = 20_000
MOST_PIECES = 16_000
RESPELLING_PIECES = 400
MOST_LABELS = 50
COMMON_SYMBOL = 10


def choose_tokens(task: TextConfig, rows: Sequence[Row]) -> Iterator[Choice]:
    kinds, sample = [], evenly_spaced(rows, SAMPLE)
    for side, (kind, reason) in zip(("source", "target"), _kinds_of_tokens(sample), strict=True):
        given = [k for k in (getattr(task, f"{side}_tokenizer"), task.tokenizer) if k != "auto"]
        kinds.append(given[0] if given else kind)
        yield Choice(
            {f"task.{side}_tokenizer": kinds[-1]}, "" if given else f"the {side}s {reason}"
        )
    if "bpe" not in kinds:
        yield Choice({"task.vocab_size": MOST_WORDS}, "")
        return
    text = " ".join(f"{row.source} {row.target}" for row in rows)
    words = text.count(" ") + 1
    # About as many as there are words that recur, which grows as a root of the corpus.
    size = min(13 * words**0.5, words / 20, MOST_PIECES)
    reason = f"{words:,} words can teach this many pieces"
    if is_respelling(sample):
        size, reason = min(size, RESPELLING_PIECES), "small pieces let it respell unseen words"
    yield Choice({"task.vocab_size": max(int(round(size, -2)), 2 * len(set(text)) + 50)}, reason)


def learn_tokenizers(
    rows: Sequence[Row], source_kind: str, target_kind: str, ceiling: int
) -> tuple[Tokenizer, Tokenizer]:
    """Sides with one kind of token share a vocabulary, so that copying is easy to learn."""
    if source_kind == target_kind:
        shared = KINDS[source_kind].learn(
            [t for row in rows for t in (row.source, row.target)], ceiling
        )
        return shared, shared
    source = KINDS[source_kind].learn([row.source for row in rows], ceiling)
    return source, KINDS[target_kind].learn([row.target for row in rows], ceiling)


def is_respelling(rows: Sequence[Row]) -> bool:
    """Whether targets follow their sources letter by letter, in the same script or in another."""
    shared = mean(
        LCSseq.similarity(r.source.lower(), r.target.lower()) / len(r.target) for r in rows
    )
    ratios = [len(row.target) / len(row.source) for row in rows]
    usual = median(ratios)
    return shared > 0.75 or mean(abs(ratio / usual - 1) for ratio in ratios) < 0.04


def _kinds_of_tokens(rows: Sequence[Row]) -> list[tuple[str, str]]:
    """For the source and the target, each with its reason."""
    sides = [[row.source for row in rows], [row.target for row in rows]]
    kinds = [_kind_of_tokens(texts) for texts in sides]
    if len(set(sides[1])) <= min(MOST_LABELS, len(rows) / COMMON_SYMBOL):
        return [kinds[0], ("word", "are a few labels")]
    is_short = all(median(map(len, texts)) <= LONGEST_STRING for texts in sides)
    is_spelled_out = any(
        kind == "word" and _are_letters(t) for (kind, _), t in zip(kinds, sides, strict=True)
    )
    if is_short and not is_spelled_out and is_respelling(rows):
        return [(_characters(texts), "match the other side letter by letter") for texts in sides]
    if "bpe" in (kind for kind, _ in kinds):  # sentences stay sentences, even if theirs are shorter
        spaced = (median(text.count(" ") for text in texts) > 0 for texts in sides)
        return [
            ("bpe", "are sentences") if s and k[0] == "char" else k
            for k, s in zip(kinds, spaced, strict=True)
        ]
    return kinds


def _kind_of_tokens(texts: Sequence[str]) -> tuple[str, str]:
    distinct = set(texts)
    counts = Counter(word for text in distinct for word in text.split(" "))
    # The share of rare words tells how often a new text will hold an unknown one.
    rare = sum(count for count in counts.values() if count < COMMON_SYMBOL) / counts.total()
    numbers = any(sum(map(str.isdigit, word)) > 1 for word in counts)
    if len(counts) <= MOST_SYMBOLS and rare < 0.05 and not numbers:
        return "word", f"are made of {len(counts):,} symbols between spaces"
    everything = "".join(texts)
    is_short = median(text.count(" ") + 1 for text in texts) < SENTENCE_WORDS
    is_numeric = sum(map(str.isdigit, everything)) > len(everything) / 10
    if (
        not (is_short or is_numeric or _are_letters(texts))
        or median(map(len, texts)) > LONGEST_STRING
    ):
        return "bpe", "are sentences"
    return _characters(texts), "are short strings"


def _are_letters(texts: Sequence[str]) -> bool:
    return mean(len(word) for text in texts for word in text.split(" ")) <= 2


def _characters(texts: Sequence[str]) -> str:
    alphabet = "".join(set("".join(texts)))
    return "nfd" if 2 * len(set(unicodedata.normalize("NFD", alphabet))) < len(alphabet) else "char"
