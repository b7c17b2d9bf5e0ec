"""What both sides of the T5 contests share: raw Multi30k, the prefix, and the mark to reach."""

import gzip
from random import Random

MODEL = "google-t5/t5-small"
PREFIX = "translate English to German: "
# The loss for each token of every third validation pair. The peer needs about 1,000 pairs for it.
MARK = 1.0
# A decaying rate needs the length of training in advance, so each side starts afresh with ever more
# pairs. Only the steps of the first run that reaches the mark are timed.
PAIRS = [400, 480, 560, 680, 800, 960, 1120, 1360, 1600, 1920, 2400, 3200]


def lines(split: str, language: str) -> list[str]:
    with gzip.open(f"data/multi30k/raw/{split}.{language}.gz", "rt", encoding="utf-8") as file:
        return file.read().strip().split("\n")


def pairs(split: str) -> list[tuple[str, str]]:
    return list(zip(lines(split, "en"), lines(split, "de"), strict=True))


def validation_pairs() -> list[tuple[str, str]]:
    return pairs("val")[::3]


def texts_to_decode() -> list[str]:
    return [PREFIX + text for text in lines("test2016", "en")[:400:2]]


def training_pairs(count: int) -> list[tuple[str, str]]:
    """Fewer are among more."""
    shuffled = pairs("train")
    Random(0).shuffle(shuffled)
    return shuffled[:count]
