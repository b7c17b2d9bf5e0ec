"""Everything that a report shows, read from a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli import limits
from transformer_cli.data.examples import Example
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.errors import InputError
from transformer_cli.evaluation.mistakes import (
    Mistake,
    Substitution,
    commonest_substitutions,
    worst_mistakes,
)
from transformer_cli.evaluation.scoring import Evaluation, evaluate
from transformer_cli.inspection.attention import Attention, attention_over
from transformer_cli.inspection.beam_trace import BeamTrace, trace_beam
from transformer_cli.inspection.explanation import Explanation, HeadEffect, explain
from transformer_cli.inspection.masks import Masks, read_masks
from transformer_cli.inspection.sentences import reading_of, sample_pairs, source_to_inspect
from transformer_cli.inspection.worked import Worked, work_head
from transformer_cli.runs.loading import open_translator
from transformer_cli.runs.members import MemberFiles
from transformer_cli.text.pairs import Pair, evenly_spaced

SCORED_EXAMPLES = 2000
SHOWN_EXAMPLES = 6
SHOWN_MISTAKES = 10
ATTENDED_EXAMPLES = 3
SHORT_EXAMPLE = 24  # tokens
MASKED_TOKENS = 8  # of a text, which are enough to show the pattern
MASKED_PADDING = 2
LONGEST_OUTPUT = 2 * limits.REPORTED_TOKENS
LONGEST_WORKED = 32  # tokens on either side, since the tables grow with the square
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
    decodes: list[Decoded]
    expected: list[list[str]]  # the references of each of those
    mistakes: list[Mistake]
    substitutions: list[Substitution]
    member: int | None  # of an ensemble, the one that the rest is about
    masks: Masks
    moments: list[Moment]  # the model itself comes last
    explanations: list[Explanation]  # one for each sentence, as are the next two
    worked: list[list[Worked]]
    searches: list[BeamTrace]


def read_report(
    translator: Translator,
    name: str,
    texts: Sequence[str],
    examples: Sequence[Example],
    traced: Search,
) -> Report:
    """`name` says which weights `translator` has, and `traced` which beam search to show.

    A report is made to be shared. So with `texts`, the examples are scored but never quoted:
    in a run with folds, they are the rows that it was trained on.
    """
    sources = [source_to_inspect(translator, text, f"text {n}") for n, text in enumerate(texts, 1)]
    if any(len(source.ids) > limits.REPORTED_TOKENS for source in sources):
        raise InputError(f"A sentence in a report is limited to {limits.REPORTED_TOKENS} tokens.")
    decoded = decode_examples(translator, examples, Search())
    alone = translator.first_member()
    if texts:
        shown = translator.search(texts, Search())
        expected = [translator.references_of(text) for text in texts]
        mistakes, substitutions = [], []
        masks = _masks_of(alone, texts[0])
    else:
        shown = decoded[:SHOWN_EXAMPLES]
        expected = [example.references for example in examples[:SHOWN_EXAMPLES]]
        mistakes = worst_mistakes(examples, decoded, SHOWN_MISTAKES)
        substitutions = commonest_substitutions(examples, decoded)
        masks = read_masks(alone, sample_pairs(alone))
        texts = _short_sources(decoded)

    moments = _moments(alone, name, texts) if texts else []
    explanations = [explain(alone, text, None, LONGEST_OUTPUT) for text in texts]
    return Report(
        translator,
        evaluate(translator, examples, decoded, Search(), group=True) if examples else None,
        shown,
        expected,
        mistakes,
        substitutions,
        alone.member,
        masks,
        moments,
        explanations,
        [_worked(alone, moments[-1].attention[n], found) for n, found in enumerate(explanations)],
        [trace_beam(alone, text, traced, "the text", LONGEST_OUTPUT) for text in texts],
    )


def _worked(translator: Translator, attention: Attention, explanation: Explanation) -> list[Worked]:
    """Of each kind of attention, the head that matters most to this output."""
    if attention.pair.width > LONGEST_WORKED:
        return []
    best_of_kind: dict[str, HeadEffect] = {}
    for head in explanation.heads:
        best_of_kind.setdefault(head.kind, head)
    return [
        work_head(translator, attention, head.kind, head.layer, head.head)
        for head in best_of_kind.values()
    ]


def _masks_of(translator: Translator, text: str) -> Masks:
    reading = reading_of(translator, text, None, MASKED_TOKENS)
    start = Pair(reading.source.ids[:MASKED_TOKENS], reading.output[:MASKED_TOKENS])
    return read_masks(translator, [start], MASKED_PADDING)


def _short_sources(decoded: Sequence[Decoded]) -> list[str]:
    """The first few that are short and ordinary, or else the shortest."""

    def can_be_inspected(result: Decoded) -> bool:
        is_one_sentence = len(result.read) == 1 and result.length < limits.REPORTED_TOKENS
        return is_one_sentence and "never had the tag" not in "".join(result.unusual)

    fitting = [result for result in decoded if can_be_inspected(result)]
    fitting.sort(key=lambda result: (bool(result.unusual), max(result.length, SHORT_EXAMPLE)))
    return list(dict.fromkeys(result.source for result in fitting))[:ATTENDED_EXAMPLES]


def _moments(translator: Translator, name: str, texts: Sequence[str]) -> list[Moment]:
    """As many snapshots as a page has room for, and then the model itself."""
    readings = {text: reading_of(translator, text, None, LONGEST_OUTPUT) for text in texts}

    def attention_of(model: Translator) -> list[Attention]:
        return [attention_over(model, text, readings[text]) for text in texts]

    final, moments = attention_of(translator), []
    if run := translator.run:
        size = sum(weights.numel() for found in final for weights in found.weights.values())
        room = max(1, MOST_WEIGHTS // size - 2)  # beside the last snapshot and the model itself
        steps = MemberFiles(run, translator.member or 0).snapshot_steps()
        # An early snapshot may never write </s>.
        search = Search(max_length=max(len(reading.output) for reading in readings.values()) + 10)
        for step in evenly_spaced(steps[:-1], room) + steps[-1:]:
            snapshot = open_translator(run, translator.device, step, translator.member)
            outputs = [result.output for result in snapshot.search(texts, search)]
            moments.append(Moment(f"step {step:,}", outputs, attention_of(snapshot)))
    return [*moments, Moment(name, [found.output for found in final], final)]
