"""A source and its target, as text and as ids."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple


class Row(NamedTuple):
    """A pair as a file holds it."""

    cells: tuple[str, ...]  # one for each input column; any tags come last
    target: str  # empty if it is not filled in yet; in a corpus, if the answer is nothing
    line: int = 0
    file: str = ""
    is_aligned: bool = False  # from two files that match line by line, and not from a table

    @property
    def source(self) -> str:
        """Its cells as the line that a user would type."""
        return as_line(self.cells)


class Pair(NamedTuple):
    """A pair as ids, without the symbols that start and end a sentence."""

    source: list[int]
    target: list[int]

    @property
    def width(self) -> int:
        """The positions that it takes in a batch, on its longer side."""
        return max(len(self.source), len(self.target)) + 1


def as_line(cells: Sequence[str]) -> str:
    return "\t".join(cells) if any(cells) else ""


def tidy(text: str) -> str:
    """Runs of spaces and tabs become one space, and none at the ends. Nothing else changes."""
    text = text.replace("\t", " ").strip(" ")
    if "  " not in text:
        return text
    return " ".join(word for word in text.split(" ") if word)


def canonical(text: str) -> str:
    """One spelling for texts that differ only in spacing or in how Unicode encodes them."""
    columns = text.rstrip("\t").split("\t")  # an empty column before others keeps their places
    return unicodedata.normalize("NFC", "\t".join(map(tidy, columns)))


def evenly_spaced[Item](items: Sequence[Item], most: int) -> list[Item]:
    """A sample that needs no seed."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
