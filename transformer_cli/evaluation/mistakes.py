"""Where outputs differ from their references: the worst of them, and the commonest swaps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from transformer_cli.data.examples import Example
from transformer_cli.evaluation.metrics import Scored, is_exact
from transformer_cli.text.pairs import canonical

LISTED_SUBSTITUTIONS = 10


class Span(NamedTuple):
    text: str  # empty where the output lacks something
    is_wrong: bool


@dataclass(frozen=True)
class Mistake:
    source: str
    output: str
    finished: bool
    references: list[str]
    edits: int  # to the nearest reference
    error_rate: float  # those, over that reference's length


@dataclass(frozen=True)
class Substitution:
    expected: str
    output: str
    count: int


def spans(output: str, references: Sequence[str]) -> list[Span]:
    """The output in parts, with the spaces between them, against its nearest reference."""
    got, wanted, separator = _units(output, references)
    parts: list[Span] = []
    for edit in Levenshtein.opcodes(got, wanted):
        text, is_wrong = separator.join(got[edit.src_start : edit.src_end]), edit.tag != "equal"
        if parts and parts[-1].is_wrong and is_wrong:  # two edits in a row are one span
            text = separator.join(filter(None, [parts.pop().text, text]))
        elif parts:
            parts.append(Span(separator, False))
        parts.append(Span(text, is_wrong))
    return parts


def worst_mistakes(
    examples: Sequence[Example], results: Sequence[Scored], count: int
) -> list[Mistake]:
    mistakes = []
    for (source, references, *_), result in zip(examples, results, strict=True):
        if not is_exact(result, references):
            got, wanted, _ = _units(result.output, references)
            edits = Levenshtein.distance(got, wanted)
            rate = edits / max(1, len(wanted))
            mistakes.append(
                Mistake(source, result.output, result.finished, references, edits, rate)
            )
    return sorted(mistakes, key=lambda mistake: (-mistake.error_rate, -mistake.edits))[:count]


def commonest_substitutions(
    examples: Sequence[Example], results: Sequence[Scored]
) -> list[Substitution]:
    counts: Counter[tuple[str, str]] = Counter()
    for example, result in zip(examples, results, strict=True):
        got, wanted, _ = _units(result.output, example.references)
        edits = (edit for edit in Levenshtein.editops(got, wanted) if edit.tag == "replace")
        counts.update((wanted[edit.dest_pos], got[edit.src_pos]) for edit in edits)
    return [Substitution(*swap, count) for swap, count in counts.most_common(LISTED_SUBSTITUTIONS)]


def _units(output: str, references: Sequence[str]) -> tuple[list[str], list[str], str]:
    """The output and its nearest reference in words, or in characters if neither has a space."""
    output = canonical(output)
    nearest = min(map(canonical, references), key=lambda text: Levenshtein.distance(output, text))
    if " " in output + nearest:
        return output.split(), nearest.split(), " "
    return list(output), list(nearest), ""
