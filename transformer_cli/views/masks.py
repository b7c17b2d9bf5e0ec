"""Masks as grids, and the results of testing them."""

from collections.abc import Sequence

from rich.text import Text

from transformer_cli.inspection.masks import TOLERANCE, Check, Masks
from transformer_cli.views.console import show, table
from transformer_cli.views.grids import MASKED, OPEN, Grid, Grids, label, mask_cells

LEGEND = Text.assemble(
    OPEN, " may attend   ", MASKED, " masked   rows are queries, columns are keys"
)


def show_masks(masks: Masks) -> None:
    for index, source in enumerate(masks.source_tokens):
        target = masks.target_tokens[index]
        grids = [
            Grid("encoder", source, source, mask_cells(masks.encoder[index])),
            Grid("decoder", target, target, mask_cells(masks.decoder[index])),
        ]
        if masks.cross:
            grids.append(Grid("cross", target, source, mask_cells(masks.cross[index])))
        heading = f"Sentence {index + 1}: {' '.join(map(label, source))}"
        show(Text(heading, "bold underline"), Grids(grids), "")
    shapes = table("mask", "(batch, query, key)", "")
    for kind, shape in masks.shapes.items():
        shapes.add_row(
            kind, str(tuple(shape)), f"hides {' and '.join(masks.hides[kind]) or 'nothing'}"
        )
    show(shapes, "A query size of 1 means that every query shares one row.", LEGEND)


def show_causal_mask(mask: Sequence[Sequence[int]]) -> None:
    positions = [str(place) for place in range(len(mask))]
    title = f"subsequent_mask({len(mask)}), shape (1, {len(mask)}, {len(mask)})"
    show(Grids([Grid(title, positions, positions, mask_cells(mask))]), LEGEND)


def show_checks(checks: Sequence[Check]) -> None:
    results = table("change", "watch", "should", "moved", "", numbers=["moved"], compact=True)
    for check in checks:
        failure = "BLOCKED" if check.should_move else "LEAK"
        results.add_row(
            check.changed,
            check.watched,
            "move" if check.should_move else "stay",
            f"{check.largest_change:.2g}",
            Text("ok", "green") if check.passed else Text(failure, "bold red"),
        )
    show(results, f"“moved” is the largest change in any value; up to {TOLERANCE:g} is rounding.")
