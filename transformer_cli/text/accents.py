"""Letters that a pretrained vocabulary lacks, read without their accents and then given them back.

A tuned model copies `Diaz` far more reliably than `D<unk>az`.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache, lru_cache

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


def with_accents(output: str, source: str, letters: Collection[str]) -> str:
    """Each word that was copied from the source gets those `letters` back, in the output's case."""
    words = WORD.findall(source)
    copies: Counter[str] = Counter()

    def respelled(found: str) -> str:
        originals = _originals(found, words, letters)
        if not originals:
            return found
        # Twins, such as Lodz and Łódź, are taken to keep their order.
        word = originals[min(copies[originals[0]], len(originals) - 1)]
        copies[originals[0]] += 1
        if not words_with(letters, word):
            return found
        return "".join(map(_in_case_of, found, word, strict=False)) + found[len(word) :]

    return WORD.sub(lambda match: respelled(match[0]), output) if letters else output


def twins(source: str, letters: Collection[str]) -> list[list[str]]:
    """The groups of different words that read alike without the accents of those `letters`."""
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for word in WORD.findall(source):
        spellings[without_accents(word, letters).lower()].setdefault(word.lower(), word)
    return [list(words.values()) for words in spellings.values() if len(words) > 1]


def _originals(written: str, words: Sequence[str], letters: Collection[str]) -> list[str]:
    """The words of the source that it is most like, in order."""
    read_alike = [w for w in words if without_accents(w, letters).lower() == written.lower()]
    skeleton = _skeleton(written)
    same_letters = [word for word in words if _skeleton(word) == skeleton]
    stems = [w for w in words if len(w) >= SHORTEST_STEM and skeleton.startswith(_skeleton(w))]
    longest = max(map(len, stems), default=0)
    return read_alike or same_letters or [word for word in stems if len(word) == longest]


@lru_cache(maxsize=4096)
def _skeleton(word: str) -> str:
    return "".join(plain_letter(letter).lower()[0] for letter in word)


def _in_case_of(written: str, letter: str) -> str:
    if plain_letter(letter) == letter:
        return written
    return letter.upper() if written.isupper() else letter.lower()
