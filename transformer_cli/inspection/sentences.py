"""The sentence pairs to inspect: the user's own, or a few that show padding."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from transformer_cli import limits
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.text.pairs import Pair
from transformer_cli.text.preprocessor import Source
from transformer_cli.text.tokenizers import END, RESERVED, START

SAMPLE_LENGTHS = (2, 4)
WIDEST_SAMPLE = 40


class Reading(NamedTuple):
    """A source, and the output that the decoder is to read with it."""

    source: Source
    output: list[int]
    finished: bool

    @property
    def following(self) -> list[int]:
        """What comes after each token that the decoder reads."""
        return [*self.output, END] if self.finished else self.output

    @property
    def pair(self) -> Pair:
        return Pair(self.source.ids, self.following[:-1])


def reading_of(
    translator: Translator, text: str, target: str | None, longest: int = limits.INSPECTED_TOKENS
) -> Reading:
    """With `target`, or else with the model's own greedy output of up to `longest` tokens."""
    source = source_to_inspect(translator, text, "the text")
    if target is not None:
        return Reading(source, target_to_inspect(translator, target, source, "--target"), True)
    [request] = translator.requests([source], Search())
    request = request._replace(limit=min(request.limit, longest + 1))
    [[output]] = translator.backend.search([request], Search())
    return Reading(source, output.ids, output.finished)


def source_to_inspect(translator: Translator, text: str, where: str) -> Source:
    """The text as one sentence, even if `decode` would take it in parts."""
    translator.preprocessor.columns.check_tags(text, where)
    source = translator.preprocessor.encode_source(text, where)
    check_length(source.ids, where)
    return source


def target_to_inspect(translator: Translator, text: str, source: Source, where: str) -> list[int]:
    return check_length(translator.preprocessor.encode_target(text, source, where), where)


def given_pairs(translator: Translator, texts: Sequence[str], targets: Sequence[str]) -> list[Pair]:
    """Without `targets`, each is the task's expected output, or else the source."""
    pairs = []
    for number, text in enumerate(texts, start=1):
        source = source_to_inspect(translator, text, f"text {number}")
        target = targets[number - 1] if targets else (translator.task.expected(text) or text)
        ids = target_to_inspect(translator, target, source, f"target {number}")
        pairs.append(Pair(source.ids, ids))
    return pairs


def sample_pairs(translator: Translator) -> list[Pair]:
    """Two short pairs of unequal length."""
    preprocessor, by_length = translator.preprocessor, {}
    for example in translator.task.short_examples():
        pair = preprocessor.encode_pair(example.source, example.references[0], example.where)
        if pair.source and pair.width <= WIDEST_SAMPLE:
            by_length[len(pair.source)] = pair
    if len(by_length) >= 2:
        return [by_length[length] for length in sorted(by_length)[:2]]

    # With no data at hand, any tokens will do. A pointer's source opens with <s>.
    random, opening = Random(0), [START] if preprocessor.copies else []
    sources = range(len(RESERVED), len(preprocessor.source))
    targets = range(len(RESERVED), len(preprocessor.target))
    return [
        Pair(opening + random.choices(sources, k=length), random.choices(targets, k=length))
        for length in SAMPLE_LENGTHS
    ]


def check_length(ids: list[int], where: str) -> list[int]:
    if len(ids) > limits.INSPECTED_TOKENS:
        raise InputError(
            f"{where}: {len(ids):,} tokens, and inspection is limited to {limits.INSPECTED_TOKENS}."
        )
    return ids
