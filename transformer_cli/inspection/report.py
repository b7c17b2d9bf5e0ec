"""Everything that a report shows, read from a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli import limits
from transformer_cli.data.examples import Example
from transformer_cli.decoding.frontend import Decoded
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.evaluation.mistakes import (
    Mistake,
    Substitution,
    commonest_substitutions,
    worst_mistakes,
)
from transformer_cli.evaluation.scoring import Evaluation, evaluate
from transformer_cli.inspection.attention import Attention, attention_over, read_attention
from transformer_cli.inspection.masks import Masks, read_masks
from transformer_cli.inspection.sentences import sample_pairs, source_to_inspect
from transformer_cli.runs.snapshots import stored_steps

SCORED_EXAMPLES = 2000
SHOWN_EXAMPLES = 6
SHOWN_MISTAKES = 10
ATTENDED_EXAMPLES = 3
MOST_WEIGHTS = 1_500_000  # a byte each. Past this, fewer snapshots are shown.


@dataclass(frozen=True)
class Moment:
    """The model at one step, with the decoder reading the final model's output."""

    name: str
    outputs: list[str]  # its own, for each sentence
    attention: list[Attention]


@dataclass(frozen=True)
class Report:
    translator: Translator
    evaluation: Evaluation | None  # None if the validation data is not at hand
    decodes: list[tuple[Decoded, list[str]]]  # with their references
    mistakes: list[Mistake]
    substitutions: list[Substitution]
    masks: Masks
    moments: list[Moment]  # the model itself comes last


def read_report(
    translator: Translator,
    name: str,
    texts: Sequence[str],
    examples: Sequence[Example],
) -> Report:
    """`name` says which weights `translator` has."""
    sources = [source_to_inspect(translator, text, f"text {n}") for n, text in enumerate(texts, 1)]
    if any(len(source.ids) > limits.REPORTED_TOKENS for source in sources):
        raise InputError(f"A sentence in a report is limited to {limits.REPORTED_TOKENS} tokens.")
    decoded = translator.search([example.source for example in examples], Search())
    if texts:
        expected = [[*filter(None, [translator.task.expected(text)])] for text in texts]
        decodes = list(zip(translator.search(texts, Search()), expected, strict=True))
    else:
        decodes = [
            (d, e.references) for d, e in zip(decoded[:SHOWN_EXAMPLES], examples, strict=False)
        ]
        short = (
            d.source
            for d in decoded
            if 0 < len(translator.codec.encode_source(d.source, "").ids) <= 24
        )
        texts = list(dict.fromkeys(short))[:ATTENDED_EXAMPLES]
    return Report(
        translator,
        evaluate(translator, examples, decoded, Search(), group=True) if examples else None,
        decodes,
        worst_mistakes(examples, decoded, SHOWN_MISTAKES),
        commonest_substitutions(examples, decoded),
        read_masks(translator, sample_pairs(translator)),
        _moments(translator, name, texts) if texts else [],
    )


def _moments(translator: Translator, name: str, texts: Sequence[str]) -> list[Moment]:
    final = [read_attention(translator, text, None, 2 * limits.REPORTED_TOKENS) for text in texts]
    size = sum(weights.numel() for own in final for weights in own.weights.values())
    run = translator.run
    steps = stored_steps(run) if run else []
    count, moments = min(len(steps), max(2, MOST_WEIGHTS // size - 1)), []
    for step in (steps[round(n * (len(steps) - 1) / max(1, count - 1))] for n in range(count)):
        assert run
        then = Translator.of_run(run, translator.device, step)
        search = Search(max_length=max(len(own.output_ids) for own in final) + 10)
        attention = [
            attention_over(then, text, own.output_ids, own.finished)
            for text, own in zip(texts, final, strict=True)
        ]
        outputs = [result.output for result in then.search(texts, search)]
        moments.append(Moment(f"step {step:,}", outputs, attention))
    return [*moments, Moment(name, [own.output for own in final], final)]
