"""Attention weights as heat maps in the terminal."""

from collections.abc import Sequence

from rich.text import Text

from transformer_cli.inspection.attention import Attention, AttentionMap
from transformer_cli.views.console import facts, show
from transformer_cli.views.grids import MASKED, Cell, Grid, Grids, label

# Each cell stands for weights from its number up.
SHADES: list[tuple[float, Cell]] = [
    (0.7, ("██", "yellow")),
    (0.4, ("▓▓", "yellow")),
    (0.2, ("▒▒", "yellow")),
    (0.05, ("░░", "yellow")),
    (0.0, ("·", "dim")),
]
READING = {
    "encoder": "Each row is a source token; the columns are the source tokens that it reads.",
    "decoder": "Each row is “token read → next token”; the columns are the output so far.",
    "cross": "Each row is “token read → next token”; the columns are the source.",
    "pointer": "Each row is “token read → next token”, and shows where it stood to write that.",
}


def show_attention(attention: Attention, kind: str, maps: Sequence[AttentionMap]) -> None:
    grids = [
        Grid(heat.title, heat.queries, heat.keys, shaded(heat.weights), heat.notes) for heat in maps
    ]
    legend = Text.assemble(MASKED, " masked   ", SHADES[-1][1], f" below {SHADES[-2][0]}")
    for lowest, cell in reversed(SHADES[:-1]):
        legend += Text.assemble("   ", cell, f" {lowest}+")
    heading = [
        ("source", " ".join(map(label, attention.source_tokens))),
        ("output", attention.output + ("" if attention.finished else " (cut)")),
        ("attention", kind),
    ]
    show(facts(heading), "", Grids(grids), "", READING[kind], legend)


def attention_record(
    attention: Attention, kind: str | None, layer: int | None, head: int | None
) -> dict[str, object]:
    record: dict[str, object] = {
        "source_tokens": attention.source_tokens,
        "target_tokens": attention.target_tokens,
        "output": attention.output,
    }
    for name in [kind] if kind else attention.weights:
        if name == "pointer":
            record |= {"pointer": attention.pointer, "copied": attention.copied}
        else:
            record[name] = attention.narrowed(name, layer, head).tolist()
    return record


def shaded(weights: Sequence[Sequence[float | None]]) -> list[list[Cell]]:
    return [[_shade(weight) for weight in row] for row in weights]


def _shade(weight: float | None) -> Cell:
    if weight is None:
        return MASKED
    return next((cell for lowest, cell in SHADES if weight >= lowest), SHADES[-1][1])
