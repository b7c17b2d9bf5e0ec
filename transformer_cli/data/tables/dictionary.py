"""A pronunciation dictionary in the form of CMU's: `word(2) W ER1 D  # comment`."""

import re
from collections.abc import Iterable, Iterator, Sequence

from transformer_cli.data.tables.table import Cells

COMMENT = re.compile(r"^;;;.*|^# .*|\s#(\s.*)?$")
VARIANT = re.compile(r"\(\d+\)$")
PHONEME = re.compile(r"(?!.*[a-z]{3})\S{1,5}")  # `AH0` or `tʃʰ`, but not a short word


def dictionary_rows(lines: Iterable[str]) -> Iterator[Cells]:
    """A variant is another row with the same word, and so another right answer."""
    for number, line in enumerate(lines, start=1):
        word, _, phonemes = COMMENT.sub("", line).strip().partition(" ")
        if word or not line.strip():
            yield Cells(number, [VARIANT.sub("", word), phonemes.strip()])


def is_dictionary(top: Sequence[str]) -> bool:
    if any("\t" in line for line in top):
        return False
    entries = [row.cells[1].split() for row in dictionary_rows(top) if not row.is_blank]
    are_phonemes = [len(entry) > 1 and all(map(PHONEME.fullmatch, entry)) for entry in entries]
    return sum(are_phonemes) > 0.75 * len(entries)
