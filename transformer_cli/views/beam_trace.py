"""Beam search as a table, with a row for each prefix that a step weighed."""

from itertools import groupby
from typing import TYPE_CHECKING

from rich.table import Table

from transformer_cli.views.console import as_columns, console, facts, show, table
from transformer_cli.views.decoding import decoded_record
from transformer_cli.views.grids import last_tokens

if TYPE_CHECKING:
    from transformer_cli.decoding.translator import Output
    from transformer_cli.inspection.beam_trace import BeamStep, BeamTrace

STYLES = {"kept": "", "finished": "bold green", "dropped": "dim"}
OTHER_COLUMNS = 48  # the width that the numbers and the fate take


def beam_record(trace: BeamTrace) -> dict[str, object]:
    """What `decode` prints without a trace, and the search."""
    added = ("beam", "length_penalty", "steps", "greedy")
    return decoded_record(trace, []) | {name: getattr(trace, name) for name in added}


def show_beam_trace(trace: BeamTrace) -> None:
    if not trace.steps:
        show("The model is not run on this line, so there are no steps.", "")
    for sentence, steps in by_sentence(trace):
        show(f"The encoder reads {as_columns(sentence)}", _table(steps), "")
    if trace.steps:
        show(*beam_rules(trace), "")
    show(facts(beam_summary(trace)))


def by_sentence(trace: BeamTrace) -> list[tuple[str, list[BeamStep]]]:
    searches = groupby(trace.steps, key=lambda step: step.sentence)
    return [(trace.read[sentence], list(steps)) for sentence, steps in searches]


def beam_rules(trace: BeamTrace) -> list[str]:
    length = "length" if trace.length_penalty == 1 else f"length^{trace.length_penalty:g}"
    return [
        f"Each step extends the kept prefixes by a token, and keeps the likeliest {trace.beam}.",
        f"Finished outputs compete by score, which is logprob / {length}.",
        f"The search ends once {trace.beam} are finished and no prefix promises a better one.",
    ]


def beam_summary(trace: BeamTrace) -> list[tuple[str, str]]:
    def described(output: Output) -> str:
        cut = "" if output.finished else ", cut at the length limit"
        return f"{output.output} (logprob {output.logprob:z.3f}{cut})"

    is_same = (trace.greedy.output, trace.greedy.finished) == (trace.output, trace.finished)
    runners_up = enumerate(trace.alternatives[1:], start=2)
    return [
        ("output", described(trace)),
        *((f"number {rank}", described(output)) for rank, output in runners_up),
        ("greedy", "finds the same" if is_same else described(trace.greedy)),
    ]


def _table(steps: list[BeamStep]) -> Table:
    numbers = ["probability", "logprob", "score"]
    rows = table("step", "prefix", *numbers, "", numbers=["step", *numbers], compact=True)
    room = max(1, console().width - OTHER_COLUMNS)
    for step in steps:
        for rank, (prefix, fate) in enumerate(step.ranked()):
            rows.add_row(
                "" if rank else str(step.step),
                last_tokens(prefix.tokens, room),
                *(f"{getattr(prefix, name):z.3f}" for name in numbers),
                fate,
                style=STYLES[fate],
            )
    return rows
