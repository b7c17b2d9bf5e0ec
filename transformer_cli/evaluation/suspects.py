"""Likely mistakes in the user's own file: rows that the rest of it contradicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli.data.examples import Example
from transformer_cli.decoding.confidence import DOUBTFUL, chance_of_being_right
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.evaluation.likelihood import score_pairs
from transformer_cli.evaluation.metrics import is_exact
from transformer_cli.results import Calibration

MOST_SUSPECTS = 5
MOST_CANDIDATES = 200


@dataclass(frozen=True)
class Suspect:
    file: str
    line: int
    source: str
    target: str
    output: str  # what the member that never saw the row writes


def find_suspects(
    translator: Translator,
    examples: Sequence[Example],
    decoded: Sequence[Decoded],
    calibration: Calibration,
) -> list[int]:
    """Indices into `examples`, the likeliest mistake first. Each was decoded by a blind member."""
    candidates = [
        index
        for index, (example, own) in enumerate(zip(examples, decoded, strict=True))
        if own.tokens
        and not is_exact(own, example.references)
        and chance_of_being_right(calibration, own.logprob, own.tokens) >= DOUBTFUL
    ]
    candidates = sorted(candidates, key=lambda index: -decoded[index].logprob)[:MOST_CANDIDATES]

    def preference(index: int) -> float:
        """How much likelier the member finds its own output than the row's target."""
        example = examples[index]
        pair = (example.source, example.references[0])
        [target] = score_pairs(translator.of_member(example.member), [pair])
        return decoded[index].logprob - target.logprob

    return sorted(candidates, key=preference, reverse=True)[:MOST_SUSPECTS]


def stored_suspects(translator: Translator) -> list[Suspect]:
    """A run stores only which rows they are, so that it holds none of the user's text."""
    result = translator.result
    if not (result and result.suspects):
        return []
    scored = translator.task.examples_by_fold()
    examples = [scored[index] for index in result.suspects]
    examples = [own for own in examples if translator.member in (None, own.member)]
    decoded = decode_examples(translator, examples, Search())
    return [
        Suspect(example.file, example.line, example.source, example.references[0], own.output)
        for example, own in zip(examples, decoded, strict=True)
    ]
