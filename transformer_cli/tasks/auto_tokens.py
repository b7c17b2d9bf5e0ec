"""What `auto` means for tokens: each side's kind, the vocabulary's size, and the pointer."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from statistics import mean, median
from typing import NamedTuple

import regex

from transformer_cli.config.schema import TextConfig
from transformer_cli.tasks.task import Choice
from transformer_cli.text.evidence import COMMON, FEWEST_TO_STORE
from transformer_cli.text.learning import SAMPLE
from transformer_cli.text.pairs import Row, evenly_spaced
from transformer_cli.text.relations import (
    copying_gain,
    has_labels,
    is_respelling,
    is_sentence,
    is_transliteration,
)

SHORT_STRING = 64  # characters
LONG_STRING = 200
MOST_SYMBOLS = 500
LONGEST_PHONEME = 3  # letters, without its accents and modifiers
LETTER_OR_DIGIT = regex.compile(r"[\p{LC}\p{Lo}\p{N}]")
MOST_WORDS = 20_000
MOST_PIECES = 16_000
RESPELLING_PIECES = 400
FEW_PAIRS = 2000  # too few to learn to copy without the pointer
SOME_COPYING, MUCH_COPYING = 0.1, 0.4  # as `copying_gain` measures it

# The recipes that `train.candidates` can name.
AUTO = "auto"
POINTER, UNVARIED_POINTER, PLAIN, LABELS = "pointer", "pointer-no-hallucination", "plain", "labels"


class Kind(NamedTuple):
    name: str
    reason: str  # goes on from "the sources" or "the targets"


def choose_tokens(
    task: TextConfig, rows: Sequence[Row], candidate: str, is_checked: bool
) -> Iterator[Choice]:
    """For that candidate. AUTO stands for the likeliest, which is careful unless it is checked."""
    with_text = [row for row in rows if row.target]  # an empty answer is of no kind
    sample = evenly_spaced(with_text, SAMPLE)
    gain = copying_gain(evenly_spaced(with_text, FEW_PAIRS // 4))
    is_few = len({row.source for row in rows}) <= FEW_PAIRS
    is_rewrite = gain > MUCH_COPYING and is_few
    if candidate == AUTO and not is_rewrite and _are_public_labels(rows):
        candidate = LABELS

    suiting = _kinds(sample, is_rewrite)
    # A vocabulary of words lists those of every row, and not only of the sample.
    for index, texts in enumerate(zip(*{(row.source, row.target) for row in rows}, strict=True)):
        if suiting[index].name == "word" and _has_private_word(texts):
            suiting[index] = Kind(_characters(texts), "have a word that is too rare to be listed")
    is_spelled = all(kind.name != "bpe" for kind in suiting) and not task.glossary
    if candidate in (POINTER, UNVARIED_POINTER) and not is_spelled:
        suiting = [Kind("char", "are spelled out for the pointer")] * 2
    if candidate == LABELS:
        suiting[1] = Kind("label", "are a few labels")
        if is_few and is_checked:  # trigrams lose the order of the words, which may matter
            suiting[0] = Kind("trigram", "are few, so parts of words count")

    kinds = []
    for side, kind in zip(("source", "target"), suiting, strict=True):
        given = (getattr(task, f"{side}_tokenizer"), task.tokenizer)
        asked_for = next((name for name in given if name != "auto"), None)
        kinds.append(asked_for or kind.name)
        reason = "" if asked_for else f"the {side}s {kind.reason}"
        yield Choice({f"task.{side}_tokenizer": kinds[-1]}, reason)
    yield (
        _choose_vocab_size(rows, sample)
        if "bpe" in kinds
        else Choice({"task.vocab_size": MOST_WORDS}, "")
    )
    if kinds[0] == "trigram":
        yield Choice({"model.positions": "none"}, "which trigrams there are counts, and not where")
    if candidate == UNVARIED_POINTER:
        yield Choice({"train.hallucination": 0.0}, "")
    if candidate == AUTO:
        yield from _guess_pointer(sample, kinds, gain)
    yield Choice({"model.pointer": candidate in (POINTER, UNVARIED_POINTER)}, "")


def _are_public_labels(rows: Sequence[Row]) -> bool:
    """A vocabulary lists its labels, so none should be rare enough to be a secret."""
    counts = Counter(target for _, target in {(row.source, row.target) for row in rows})
    return has_labels(rows) and min(counts.values()) >= FEWEST_TO_STORE


def _choose_vocab_size(rows: Sequence[Row], sample: Sequence[Row]) -> Choice:
    text = " ".join(f"{row.source} {row.target}" for row in rows)
    words = text.count(" ") + 1
    # About as many as there are words that recur, which grows as a root of the corpus.
    size = min(13 * words**0.5, words / 20, MOST_PIECES)
    reason = f"{words:,} words can teach this many pieces"
    if is_respelling(sample):
        size, reason = min(size, RESPELLING_PIECES), "small pieces let it respell unseen words"
    room_for_characters = 2 * len(set(text)) + 50
    return Choice({"task.vocab_size": max(int(round(size, -2)), room_for_characters)}, reason)


def _guess_pointer(sample: Sequence[Row], kinds: Sequence[str], gain: float) -> Iterator[Choice]:
    if kinds[0] != kinds[1] or kinds[0] == "bpe":
        return
    if gain > SOME_COPYING:
        yield Choice({"model.pointer": True}, "the targets copy from their sources")
    elif kinds[0] != "word" and is_transliteration(sample):
        yield Choice({"model.pointer": True}, "the targets follow their sources letter by letter")


def _kinds(rows: Sequence[Row], is_rewrite: bool) -> list[Kind]:
    """For the source and the target."""
    sides = [[row.source for row in rows], [row.target for row in rows]]
    kinds = [_kind_of_side(texts) for texts in sides]
    length = max(median(map(len, texts)) for texts in sides)
    are_symbols = [kind.name == "word" for kind in kinds]
    is_spelled_out = any(map(_are_letters, compress(sides, are_symbols)))
    if not is_spelled_out:
        if length <= SHORT_STRING and is_respelling(rows):
            return [Kind(_characters(t), "match the other side letter by letter") for t in sides]
        if is_rewrite and not all(are_symbols):
            return [Kind(_characters(t), "share strings with the other side") for t in sides]

    if "bpe" in (kind.name for kind in kinds):
        # Sentences stay sentences, even if the other side's are shorter.
        for index, texts in enumerate(sides):
            if kinds[index].name == "char" and median(text.count(" ") for text in texts) > 0:
                kinds[index] = Kind("bpe", "are sentences")
    return kinds


def _kind_of_side(texts: Sequence[str]) -> Kind:
    counts = Counter(word for text in set(texts) for word in text.split(" "))
    if _are_few_symbols(counts, _are_letters(texts)):
        return Kind("word", f"are made of {len(counts):,} symbols between spaces")
    are_sentences = sum(map(is_sentence, texts)) >= len(texts) / 2
    everything = "".join(texts)
    is_numeric = sum(map(str.isdigit, everything)) > len(everything) / 10
    length = median(map(len, texts))
    if length <= LONG_STRING and not are_sentences:
        return Kind(_characters(texts), "are strings")
    if length <= SHORT_STRING and (is_numeric or _are_letters(texts)):
        return Kind(_characters(texts), "are short strings")
    return Kind("bpe", "are sentences")


def _are_few_symbols(counts: Counter[str], are_letters: bool) -> bool:
    # The share of rare words tells how often a new text will hold an unknown one.
    rare_share = sum(count for count in counts.values() if count < COMMON) / counts.total()
    has_numbers = any(sum(map(str.isdigit, word)) > 1 for word in counts)
    # A vocabulary of words would list even those of a single, private sentence.
    has_private_words = not are_letters and min(counts.values()) < FEWEST_TO_STORE
    is_closed = len(counts) <= MOST_SYMBOLS and rare_share < 0.05
    return is_closed and not has_numbers and not has_private_words


def _has_private_word(texts: Sequence[str]) -> bool:
    """One of so few pairs that it may be a secret. A rare phoneme among others is none."""
    counts = Counter(word for text in texts for word in set(text.split(" ")) - {""})
    rare = [word for word, count in counts.items() if count < FEWEST_TO_STORE]
    if _are_letters(texts) and median(text.count(" ") for text in texts) > 0:
        return any(len(LETTER_OR_DIGIT.findall(word)) > LONGEST_PHONEME for word in rare)
    return bool(rare)


def _are_letters(texts: Sequence[str]) -> bool:
    """Or phonemes, with spaces between them."""
    return mean(len(word) for text in texts for word in text.split(" ")) <= 2.5


def _characters(texts: Sequence[str]) -> str:
    """`nfd` where taking characters apart halves the alphabet, as in Korean."""
    alphabet = "".join(set("".join(texts)))
    parts = set(unicodedata.normalize("NFD", alphabet))
    return "nfd" if 2 * len(parts) < len(alphabet) else "char"
