"""Likely mistakes in the user's own file: rows that the rest of it contradicts."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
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
    disputed = {
        index: result.output
        for index, (example, result) in enumerate(zip(examples, decoded, strict=True))
        if result.tokens and not is_exact(result, example.references)
    }
    # The spoiled rows themselves lower the ceiling, so it must not hide them.
    curve = calibration.model_copy(update={"ceiling": 1.0})
    candidates = [
        index
        for index in unsupported(examples, disputed)
        if chance_of_being_right(curve, decoded[index].logprob, decoded[index].tokens) >= DOUBTFUL
        and not translator.preprocessor.unusual_output(decoded[index].output)
    ]
    candidates = sorted(candidates, key=lambda index: -decoded[index].logprob)[:MOST_CANDIDATES]

    def preference(index: int) -> float:
        """How much likelier the member finds its own output than the row's target."""
        example = examples[index]
        pair = (example.source, example.references[0])
        [target] = score_pairs(translator.of_member(example.member), [pair])
        return decoded[index].logprob - target.logprob

    return sorted(candidates, key=preference, reverse=True)[:MOST_SUSPECTS]


def unsupported(examples: Sequence[Example], outputs: Mapping[int, str]) -> list[int]:
    """Of the examples whose target is not this output, those that no other row agrees with.

    Rows agree if they differ from their outputs in the same way, or if the dispute is about source
    words, and the other rows with those words mostly keep or drop them alike.
    """
    sources = [set(_parts(example.source)) for example in examples]
    targets = [_parts(example.references[0]) for example in examples]
    treatments = Counter(
        (word, word in target)
        for source, target in zip(sources, targets, strict=True)
        for word in source
    )
    differences = {
        index: (
            tuple(sorted((targets[index] - _parts(output)).elements())),
            tuple(sorted((_parts(output) - targets[index]).elements())),
        )
        for index, output in outputs.items()
    }
    repeats = Counter(differences.values())

    def is_usual(word: str, is_kept: bool) -> bool:
        return treatments[word, is_kept] - 1 > treatments[word, not is_kept]

    def is_supported(index: int) -> bool:
        lacking, extra = differences[index]
        if (lacking or extra) and repeats[lacking, extra] > 1:
            return True
        kept = [word for word in lacking if word.isalnum()]
        # An output may break off inside a word that the target drops.
        beginnings = tuple(word for word in extra if word.isalnum())
        dropped = [
            word for word in sources[index] - {*targets[index]} if word.startswith(beginnings)
        ]
        verdicts = [is_usual(word, True) for word in kept]
        verdicts += [is_usual(word, False) for word in dropped]
        return bool(verdicts) and all(verdicts) and sources[index].issuperset(kept)

    return [index for index in outputs if not is_supported(index)]


def _parts(text: str) -> Counter[str]:
    """Its words and marks."""
    return Counter(re.findall(r"\w+|\S", text.lower()))


def stored_suspects(translator: Translator) -> list[Suspect]:
    """A run stores only which rows they are, so that it holds none of the user's text."""
    result = translator.result
    if not (result and result.suspects):
        return []
    scored = translator.task.examples_by_fold()
    examples = [scored[index] for index in result.suspects]
    examples = [example for example in examples if translator.member in (None, example.member)]
    decoded = decode_examples(translator, examples, Search())
    return [
        Suspect(example.file, example.line, example.source, example.references[0], result.output)
        for example, result in zip(examples, decoded, strict=True)
    ]
