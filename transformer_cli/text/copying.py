"""What a pointer needs to know of the tokens, so that it can copy even those it never saw.

A token that the vocabulary lacks gets a spare id, for one sentence. The id tells the model only its
class, and whatever the model copies under that id is turned back into the token.
"""

import unicodedata
from collections.abc import Sequence

from transformer_cli.model.vocabulary import CharacterClass, CopyTable
from transformer_cli.text.tokenizers import END, RESERVED, UNKNOWN, Tokenizer

SPARE_LETTERS = 48  # in each case
SPARE_CLASSES = (
    [CharacterClass.LOWER] * SPARE_LETTERS
    + [CharacterClass.UPPER] * SPARE_LETTERS
    + [CharacterClass.DIGIT] * 10
    + [CharacterClass.MARK] * 22
    + [CharacterClass.LOWER] * SPARE_LETTERS  # for those with no other case, such as ß and 李
)


def class_of(token: str) -> CharacterClass:
    if len(token) > 1:
        return CharacterClass.NONE
    if token.isupper():
        return CharacterClass.UPPER
    if unicodedata.category(token)[0] in "LM":  # an accent counts as a letter
        return CharacterClass.LOWER
    return CharacterClass.DIGIT if token.isdigit() else CharacterClass.MARK


def other_case(token: str) -> str:
    swapped = token.swapcase()
    return swapped if len(swapped) == len(token) else token  # ß has no single capital


def with_both_cases(tokenizer: Tokenizer) -> Tokenizer:
    """So that a letter can be copied in the other case, even if training never wrote that."""
    return tokenizer.with_tokens({other_case(t) for t in tokenizer.tokens if len(t) == 1})


def copy_table(source: Tokenizer, target: Tokenizer) -> CopyTable:
    reserved = [END if n == END else UNKNOWN for n in range(len(RESERVED))]  # only </s> is copied
    tokens = source.tokens[len(RESERVED) :]
    spares = range(len(SPARE_CLASSES))
    same = [target.id_of(token) for token in tokens] + [len(target) + n for n in spares]
    swapped = [target.id_of(other_case(token)) for token in tokens]
    swapped += [len(target) + _spare_of_other_case(n) for n in spares]
    return CopyTable(
        source_classes=[*map(class_of, source.tokens), *SPARE_CLASSES],
        target_classes=[*map(class_of, target.tokens), *SPARE_CLASSES],
        same=reserved + same,
        other_case=reserved + swapped,
    )


def with_spare_ids(
    tokenizer: Tokenizer, columns: Sequence[list[str]]
) -> tuple[list[list[int]], dict[int, str]]:
    """Each column's ids, and the token that each spare stands for. Past the last, it is <unk>."""
    unseen: dict[int, str] = {}
    for token in dict.fromkeys(token for column in columns for token in column):
        if tokenizer.id_of(token) == UNKNOWN and token not in unseen.values():
            unseen |= _spares_for(token, unseen)
    ids = {token: len(tokenizer) + spare for spare, token in unseen.items()}

    def id_of(token: str) -> int:
        known = tokenizer.id_of(token)
        return ids.get(token, UNKNOWN) if known == UNKNOWN else known

    return [[id_of(token) for token in column] for column in columns], unseen


def _spares_for(token: str, taken: dict[int, str]) -> dict[int, str]:
    """A letter with two cases takes two, one for each. So does such a word."""
    wanted = CharacterClass.LOWER if len(token) > 1 else class_of(token)
    has_two_cases = other_case(token) != token
    if wanted.is_letter and not has_two_cases:
        wanted = CharacterClass.LOWER
    free = (
        spare
        for spare, kind in enumerate(SPARE_CLASSES)
        if kind == wanted and spare not in taken
        if (_spare_of_other_case(spare) != spare) == (has_two_cases and kind.is_letter)
    )
    if (spare := next(free, None)) is None:
        return {}
    return {_spare_of_other_case(spare): other_case(token), spare: token}


def _spare_of_other_case(spare: int) -> int:
    if spare >= 2 * SPARE_LETTERS:
        return spare
    return (spare + SPARE_LETTERS) % (2 * SPARE_LETTERS)
