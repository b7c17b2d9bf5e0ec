"""The kinds of string in a sentence that the text rules tell apart."""

from functools import lru_cache

import regex

PLACEHOLDERS = "①②③④⑤⑥"

# A word also ends where letters with a case meet letters without, as a name does in Chinese.
WORD = regex.compile(r"\p{LC}[\p{LC}\p{M}]*|[\p{Lo}\p{Lm}][\p{Lo}\p{Lm}\p{M}]*")
NUMBER = regex.compile(r"\d+(?:[.,:/-]\d+)*")  # whole: 3.5, 1,000 or 12:30

# A typed placeholder counts as an emoji, so that it is not taken for one of ours.
EMOJI = regex.compile(
    rf"(?:(?=[\p{{Extended_Pictographic}}\p{{Regional_Indicator}}{PLACEHOLDERS}])\X)+"
)
_URL = r"(?i:https?://|www\.)[^\s<>\"]*[^\s<>\".,;:!?)\]'”’»]"  # a last mark is the sentence's
_EMAIL = r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+"
# What reads the same in every language.
VERBATIM = regex.compile(f"{_URL}|{_EMAIL}|{EMOJI.pattern}")

STRING = regex.compile(f"{VERBATIM.pattern}|{WORD.pattern}|{NUMBER.pattern}")


def find_strings(text: str) -> list[str]:
    """The matches of STRING. None holds a space, so a word that comes again needs no new search."""
    return [string for word in text.split(" ") for string in _strings_of_word(word)]


@lru_cache(maxsize=2**15)
def _strings_of_word(word: str) -> list[str]:
    return STRING.findall(word)


def kind_of(string: str) -> str:
    """For a match of STRING: `verbatim`, `number`, `name` (it has a capital) or `word`."""
    if string.isalpha() or WORD.fullmatch(string):
        return "word" if string == string.lower() else "name"
    return "number" if NUMBER.fullmatch(string) else "verbatim"


def words_in(text: str) -> list[str]:
    """Without those inside an address."""
    return [string for string in find_strings(text) if kind_of(string) in ("word", "name")]
