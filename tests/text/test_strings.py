"""Finding strings and counting pieces, against the plain ways to do so."""

from random import Random

from transformer_cli.text.evidence import FEWEST_TO_STORE
from transformer_cli.text.strings import STRING, find_strings
from transformer_cli.text.tokenizers import _occurs_often

PARTS = [*"aÄ1.,@ \t\u00a0\u0301\u200d語①👩🇩", "  ", "www.", "https://", "b.org", "3:4"]


def test_searching_word_by_word_finds_what_searching_the_line_does():
    random = Random(0)
    for _ in range(2000):
        line = "".join(random.choices(PARTS, k=10))
        assert find_strings(line) == STRING.findall(line)


def test_a_piece_is_common_if_a_full_count_says_so():
    random = Random(0)
    for _ in range(500):
        text, piece = ("".join(random.choices("ab", k=length)) for length in (12, 2))
        assert _occurs_often(piece, text) == (text.count(piece) >= FEWEST_TO_STORE)
