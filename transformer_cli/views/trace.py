"""A decoding trace: a row for each step, and one step in full."""

from rich.text import Text

from transformer_cli.inspection.trace import Step, Trace
from transformer_cli.views.console import counted, facts, show, table
from transformer_cli.views.grids import MASKED, OPEN, Grid, Grids, label, last_tokens, mask_cells

STEP_IN_FULL = 3
INPUT_WIDTH = 24


def show_trace(trace: Trace) -> None:
    if not trace.steps:
        show("An empty line gives an empty output, with no steps.", "")
        return
    show(f"The encoder reads {' '.join(map(label, trace.source_tokens))}, once.")
    steps = table("step", "the decoder reads", "writes", "from the likeliest", numbers=["step"])
    for number, step in enumerate(trace.steps, start=1):
        likeliest = "  ".join(f"{label(c.token)} ({c.probability:.2f})" for c in step.candidates)
        chosen = Text(label(step.chosen), "bold")
        steps.add_row(str(number), last_tokens(step.input, INPUT_WIDTH), chosen, likeliest)
    show(steps, "")

    number = min(STEP_IN_FULL, len(trace.steps))
    _show_in_full(number, trace.steps[number - 1])
    with_cache = counted(trace.positions_with_cache, "position")
    summary = [
        ("output", trace.output + ("" if trace.finished else " (cut at the length limit)")),
        ("logprob", f"{trace.logprob:.4f}"),
        ("computed", f"{with_cache} with the cache, {trace.positions_without_cache:,} without"),
    ]
    show("", facts(summary))


def _show_in_full(number: int, step: Step) -> None:
    notes = ["the cache skips this row"] * (len(step.input) - 1) + ["new"]
    title = f"Step {number}'s causal mask: {OPEN[0]} may attend, {MASKED[0]} masked"
    show(Grids([Grid(title, step.input, step.input, mask_cells(step.mask), notes)]))
    rows = [
        (f"{kind}-attention", "  ".join(f"{name} {tuple(shape)}" for name, shape in shapes.items()))
        for kind, shapes in step.shapes.items()
    ]
    show(facts([*rows, ("axes", "batch, heads, positions, d_k")]))
