"""What `auto` means for tokens: each side's kind and the vocabulary's size, and learning them."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from transformer_cli.config.schema import TextConfig
from transformer_cli.data.examples import Row
from transformer_cli.data.task import Choice
from transformer_cli.data.tokenizers import KINDS, Tokenizer

SENTENCE_WORDS = 4
LONGEST_STRING = 64  # characters
MOST_SYMBOLS = 500
MOST_WORDS = 20_000
MOST_PIECES = 16_000


def choose_tokens(task: TextConfig, rows: Sequence[Row], sample: Sequence[Row]) -> Iterator[Choice]:
    kinds = []
    for side in ("source", "target"):
        kind, reason = _kind_of_tokens([getattr(row, side) for row in sample])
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
    size = max(int(round(size, -2)), 2 * len(set(text)) + 50)
    yield Choice({"task.vocab_size": size}, f"{words:,} words can teach this many pieces")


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


def _kind_of_tokens(texts: Sequence[str]) -> tuple[str, str]:
    counts = Counter(word for text in texts for word in text.split(" "))
    # Words that stand once tell how often a new text will hold an unknown one.
    rare = sum(count == 1 for count in counts.values())
    numbers = any(sum(map(str.isdigit, word)) > 1 for word in counts)
    if len(counts) <= MOST_SYMBOLS and rare <= len(texts) / 25 and not numbers:
        return "word", f"are made of {len(counts):,} symbols between spaces"
    everything = "".join(texts)
    is_short = median(text.count(" ") + 1 for text in texts) < SENTENCE_WORDS
    is_spelled_out = median(map(len, counts.elements())) == 1
    is_numeric = sum(map(str.isdigit, everything)) > len(everything) / 10
    if not (is_short or is_spelled_out or is_numeric) or median(map(len, texts)) > LONGEST_STRING:
        return "bpe", "are sentences"
    if 2 * len(set(unicodedata.normalize("NFD", everything))) < len(set(everything)):
        return "nfd", "are short strings of composed characters"
    return "char", "are short strings"
