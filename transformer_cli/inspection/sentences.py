"""The sentence pairs to inspect: the user's own, or a few that show padding."""

from collections.abc import Sequence
from random import Random

from transformer_cli import limits
from transformer_cli.config.schema import SyntheticConfig
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.tasks.data import expected_output, split_examples
from transformer_cli.tasks.examples import Pair, encode_checked, encode_example
from transformer_cli.tasks.generated import draw_examples
from transformer_cli.tasks.vocabulary import RESERVED

SAMPLE_LENGTHS = (2, 4)


def encode_for_inspection(translator: Translator, text: str, where: str) -> list[int]:
    ids = encode_checked(translator.vocabulary, text, where)
    if len(ids) > limits.INSPECTED_TOKENS:
        raise InputError(
            f"{where}: {len(ids):,} tokens, and inspection is limited to {limits.INSPECTED_TOKENS}."
        )
    return ids


def given_pairs(translator: Translator, texts: Sequence[str], targets: Sequence[str]) -> list[Pair]:
    """Without `targets`, each is the task's expected output, or else the source."""
    pairs = []
    for number, text in enumerate(texts, start=1):
        source = encode_for_inspection(translator, text, f"text {number}")
        target = (
            targets[number - 1] if targets else expected_output(translator.config, text) or text
        )
        pairs.append(Pair(source, encode_for_inspection(translator, target, f"target {number}")))
    return pairs


def sample_pairs(translator: Translator) -> list[Pair]:
    """Two short pairs of unequal length."""
    vocabulary, task = translator.vocabulary, translator.config.task
    if isinstance(task, SyntheticConfig):
        examples = [draw_examples(task, f"inspect {n}", 1, n)[0] for n in SAMPLE_LENGTHS]
        return [encode_example(vocabulary, example) for example in examples]
    try:
        examples = split_examples(translator.config, "valid", None, translator.run)
    except InputError:  # the run has moved away from its data
        examples = []
    by_length = {len(p.source): p for p in (encode_example(vocabulary, e) for e in examples)}
    shortest = [by_length[n] for n in sorted(by_length) if n and by_length[n].width <= 40][:2]
    if len(shortest) == 2:
        return shortest
    words, random = range(len(RESERVED), len(vocabulary)), Random(0)
    return [Pair(random.choices(words, k=n), random.choices(words, k=n)) for n in SAMPLE_LENGTHS]
