"""Letters that a pretrained vocabulary lacks, read without their accents and then given them back.

A tuned model copies `Diaz` far more reliably than `D<unk>az`.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache

from transformer_cli.text.strings import WORD

_LATIN_LETTER = re.compile(r"LATIN (SMALL|CAPITAL) LETTER (?:DOTLESS )?([A-Z])(?: WITH .*)?")
SHORTEST_STEM = 4  # a word this long is also known with an ending, as in `Diazs`


@cache
def plain_letter(character: str) -> str:
    """By its name, since Unicode does not take Ł or ø apart. Any other character stays."""
    match = _LATIN_LETTER.fullmatch(unicodedata.name(character, ""))
    if not match:
        return character
    return match[2].lower() if match[1] == "SMALL" else match[2]


def without_accents(text: str, letters: Collection[str]) -> str:
    return "".join(plain_letter(letter) if letter in letters else letter for letter in text)


def words_with(letters: Collection[str], text: str) -> list[str]:
    return [word for word in WORD.findall(text) if any(letter in letters for letter in word)]


def with_accents(output: str, words: Iterable[str]) -> str:
    """Each of `words` is spelled as it was wherever the output has it, in the output's case."""
    spellings = {_skeleton(word): word for word in sorted(words, key=len, reverse=True)}

    def respelled(found: str) -> str:
        skeleton = _skeleton(found)
        for stem, word in spellings.items():
            if skeleton == stem or (len(stem) >= SHORTEST_STEM and skeleton.startswith(stem)):
                return "".join(map(_in_case_of, found, word)) + found[len(word) :]
        return found

    return WORD.sub(lambda match: respelled(match[0]), output) if spellings else output


def _skeleton(word: str) -> str:
    return "".join(plain_letter(letter).lower()[0] for letter in word)


def _in_case_of(written: str, letter: str) -> str:
    if plain_letter(letter) == letter:
        return written
    return letter.upper() if written.isupper() else letter.lower()
