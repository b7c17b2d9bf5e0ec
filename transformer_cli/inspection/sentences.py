"""The sentence pairs to inspect: the user's own, or a few that show padding."""

from collections.abc import Sequence
from random import Random

from transformer_cli import limits
from transformer_cli.data.codec import Source
from transformer_cli.data.examples import Pair
from transformer_cli.data.tokenizers import RESERVED
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError

SAMPLE_LENGTHS = (2, 4)
WIDEST_SAMPLE = 40


def source_to_inspect(translator: Translator, text: str, where: str) -> Source:
    """The text as one sentence, even if `decode` would take it in parts."""
    source = translator.codec.encode_source(text, where)
    _check_length(source.ids, where)
    return source


def target_to_inspect(translator: Translator, text: str, source: Source, where: str) -> list[int]:
    return _check_length(translator.codec.encode_target(text, source, where), where)


def given_pairs(translator: Translator, texts: Sequence[str], targets: Sequence[str]) -> list[Pair]:
    """Without `targets`, each is the task's expected output, or else the source."""
    pairs = []
    for number, text in enumerate(texts, start=1):
        source = source_to_inspect(translator, text, f"text {number}")
        target = targets[number - 1] if targets else translator.task.expected(text) or text
        pairs.append(
            Pair(source.ids, target_to_inspect(translator, target, source, f"target {number}"))
        )
    return pairs


def sample_pairs(translator: Translator) -> list[Pair]:
    """Two short pairs of unequal length."""
    codec, examples = translator.codec, translator.task.short_examples(translator.digests)
    pairs = (codec.encode_pair(e.source, e.references[0], e.where) for e in examples)
    by_length = {len(p.source): p for p in pairs if p.source and p.width <= WIDEST_SAMPLE}
    if len(by_length) >= 2:
        return [by_length[length] for length in sorted(by_length)[:2]]
    random = Random(0)
    sides = [range(len(RESERVED), len(side)) for side in (codec.source, codec.target)]
    return [Pair(*(random.choices(ids, k=length) for ids in sides)) for length in SAMPLE_LENGTHS]


def _check_length(ids: list[int], where: str) -> list[int]:
    if len(ids) > limits.INSPECTED_TOKENS:
        raise InputError(
            f"{where}: {len(ids):,} tokens, and inspection is limited to {limits.INSPECTED_TOKENS}."
        )
    return ids
