"""A decoding trace: the first steps in full, and later ones in brief."""

from rich.padding import Padding
from rich.text import Text

from transformer_cli.inspection.trace import Step, Trace
from transformer_cli.views.console import counted, facts, show
from transformer_cli.views.grids import Grid, Grids, label, mask_cells
from transformer_cli.views.masks import LEGEND

FULL_STEPS = 8
INPUT_TAIL = 6


def show_trace(trace: Trace) -> None:
    if not trace.steps:
        show("An empty line gives an empty output, with no steps.", "")
        return
    show(
        facts([("source", " ".join(map(label, trace.source_tokens)))]),
        "The encoder runs once. Shapes are (batch, heads, positions, d_k).",
        LEGEND,
        "",
    )
    for number, step in enumerate(trace.steps, start=1):
        if number == FULL_STEPS + 1:
            show("From here on, masks are described, and the input's last tokens shown.", "")
        (_show_in_full if number <= FULL_STEPS else _show_in_brief)(number, step)
    summary = [
        ("output", trace.output + ("" if trace.finished else " (cut at the length limit)")),
        ("logprob", f"{trace.logprob:.4f}"),
        ("without the cache", f"{counted(trace.positions_without_cache, 'position')} computed"),
        ("with the cache", f"{counted(trace.positions_with_cache, 'position')} computed"),
    ]
    show(facts(summary), "")


def _show_in_full(number: int, step: Step) -> None:
    notes = ["the cache skips this row"] * (len(step.input) - 1) + ["new"]
    grid = Grid("causal mask", step.input, step.input, mask_cells(step.mask), notes)
    show(_heading(number, step.input), Padding(Grids([grid]), (0, 0, 0, 2), expand=False))
    _show_choice(step, [])


def _show_in_brief(number: int, step: Step) -> None:
    size, open_cells = len(step.mask), sum(row.count("1") for row in step.mask)
    mask = f"{size}×{size}, {open_cells} cells open; the cache skips {size - 1} rows"
    show(_heading(number, ["…", *step.input[-INPUT_TAIL:]]))
    _show_choice(step, [("mask", mask)])


def _heading(number: int, tokens: list[str]) -> Text:
    return Text.assemble(
        (f"Step {number}", "bold underline"), "  input: ", " ".join(map(label, tokens))
    )


def _show_choice(step: Step, rows: list[tuple[str, str]]) -> None:
    for kind, shapes in step.shapes.items():
        rows.append((kind, "  ".join(f"{name} {tuple(shape)}" for name, shape in shapes.items())))
    likeliest = "   ".join(f"{label(c.token)} ({c.probability:.3f})" for c in step.candidates)
    rows.append(("next", f"{likeliest}   → chose {label(step.chosen)}"))
    show(Padding(facts(rows), (0, 0, 1, 2), expand=False))
