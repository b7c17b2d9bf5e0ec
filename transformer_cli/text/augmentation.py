"""Augmentation for sentences: pairs made from the user's own, to teach what those would not."""

from collections.abc import Mapping, Sequence
from random import Random

from transformer_cli.text.lexicon import learn_lexicon
from transformer_cli.text.pairs import Row
from transformer_cli.text.placeholders import Placeholders, hide
from transformer_cli.text.strings import PLACEHOLDERS, find_strings

MADE_SHARE = 0.04  # of each of the two kinds of made pair, for each of the user's


def augmented(
    rows: Sequence[Row], placeholders: Placeholders | None, is_translation: bool
) -> list[Row]:
    """The user's rows in their order, with names and numbers hidden, and then the made ones."""
    random = Random("augment")
    written = (
        [_with_copies_hidden(row, placeholders, random) for row in rows] if placeholders else rows
    )
    if not is_translation:
        return list(written)
    lexicon, count = learn_lexicon(rows), int(MADE_SHARE * len(rows))
    # A translator that saw only sentences would answer a single word with a sentence.
    made = [Row((word,), lexicon[word]) for word in list(lexicon)[:count]]
    if placeholders:
        # Real names are too few to show a placeholder in every part of a sentence.
        for row in random.sample(rows, count):
            if words := _some_words(row, lexicon, random):
                made.append(_hidden(row, words, random))
    return [*written, *made]


def _with_copies_hidden(row: Row, placeholders: Placeholders, random: Random) -> Row:
    strings = placeholders.strings_in(row.source)
    in_target = find_strings(row.target) if strings else []
    return _hidden(row, {string: string for string in strings if string in in_target}, random)


def _some_words(row: Row, lexicon: Mapping[str, str], random: Random) -> dict[str, str]:
    """One to three words of the source, each with its translation in the target."""
    in_target = find_strings(row.target)
    in_source = dict.fromkeys(find_strings(row.source))
    words = [word for word in in_source if lexicon.get(word) in in_target]
    chosen = random.sample(words, min(len(words), random.randint(1, 3)))
    return {word: lexicon[word] for word in chosen}


def _hidden(row: Row, counterparts: Mapping[str, str], random: Random) -> Row:
    """Placeholders are drawn at random, so that the model learns the last as well as the first."""
    if not counterparts:
        return row
    marks = random.sample(PLACEHOLDERS, len(counterparts))
    source = hide(row.source, dict(zip(counterparts, marks, strict=True)))
    target = hide(row.target, dict(zip(counterparts.values(), marks, strict=True)))
    return row._replace(cells=(source,), target=target)
