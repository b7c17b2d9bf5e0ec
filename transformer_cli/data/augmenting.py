"""Training pairs made from the user's own, to teach what those alone would not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from random import Random

from transformer_cli.data.examples import Row
from transformer_cli.data.placeholders import PLACEHOLDERS, STRING, Placeholders, hide

LEXICON_ROWS = 20_000
FEWEST_MEETINGS = 4
LEAST_OVERLAP = 0.4
COMMONEST_SHARE = 0.3  # words in more of the sentences than this are grammar, not lexicon
WORD_PAIR_SHARE = 0.04
PLACEHOLDER_SHARE = 0.04


def augmented(rows: Sequence[Row], placeholders: Placeholders | None) -> Iterator[Row]:
    """The rows with their names hidden; lone words; and rows with ordinary words hidden."""
    random, lexicon = Random("augment"), _lexicon(rows[:: len(rows) // LEXICON_ROWS + 1])
    for row in rows:
        strings = placeholders.strings_in(row.source) if placeholders else []
        yield _hidden(row, [(s, s) for s in strings if s in STRING.findall(row.target)], random)
    for word in [*lexicon][: int(WORD_PAIR_SHARE * len(rows))]:
        yield Row(word, lexicon[word])
    # Real names are too few to show a placeholder in every part of a sentence.
    for row in random.sample(rows, int(PLACEHOLDER_SHARE * len(rows))) if placeholders else []:
        targets = STRING.findall(row.target)
        words = [w for w in dict.fromkeys(STRING.findall(row.source)) if lexicon.get(w) in targets]
        if chosen := random.sample(words, min(len(words), random.randint(1, 3))):
            yield _hidden(row, [(word, lexicon[word]) for word in chosen], random)


def _hidden(row: Row, strings: Sequence[tuple[str, str]], random: Random) -> Row:
    """Placeholders are drawn at random, so that the model learns the last as well as the first."""
    if not strings:
        return row
    marks = random.sample(PLACEHOLDERS, len(strings))
    source, target = (dict(zip(side, marks, strict=True)) for side in zip(*strings, strict=True))
    return row._replace(source=hide(row.source, source), target=hide(row.target, target))


def _lexicon(rows: Sequence[Row]) -> dict[str, str]:
    """Words that are each other's likeliest partners by Dice's coefficient, commonest first."""
    sides = [[sorted(set(STRING.findall(text))) for text in (r.source, r.target)] for r in rows]
    counts = [Counter(word for side in sides for word in side[index]) for index in (0, 1)]
    most = COMMONEST_SHARE * len(rows)
    meetings: Counter[tuple[str, ...]] = Counter()
    for side in sides:
        useful = ([w for w in side[i] if FEWEST_MEETINGS <= counts[i][w] <= most] for i in (0, 1))
        meetings.update(product(*useful))
    overlaps = [
        (2 * n / (counts[0][source] + counts[1][target]), source, target)
        for (source, target), n in meetings.items()
        if n >= FEWEST_MEETINGS
    ]
    lexicon: dict[str, str] = {}
    taken = set()
    for overlap, source, target in sorted(overlaps, reverse=True):
        if overlap >= LEAST_OVERLAP and source not in lexicon and target not in taken:
            lexicon[source] = target
            taken.add(target)
    return dict(sorted(lexicon.items(), key=lambda pair: -counts[0][pair[0]]))
