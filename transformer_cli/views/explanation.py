"""Why a model gave an output: by source token, by layer and by head."""

from rich.text import Text

from transformer_cli.inspection.explanation import Explanation, Prediction
from transformer_cli.views.attention import SHADES, shaded
from transformer_cli.views.console import facts, show, table
from transformer_cli.views.grids import Grid, Grids, label

SHOWN_HEADS = 4
BAR = 30


def show_explanation(explanation: Explanation) -> None:
    output = explanation.output + ("" if explanation.finished else " (cut)")
    show(facts([("output", output)]), "")
    _show_sources(explanation)
    _show_layers(explanation)
    _show_heads(explanation)


def _show_sources(explanation: Explanation) -> None:
    title = "Hide a source token (across): which output token (down) suffers?"
    cells = shaded(explanation.shares_lost())
    show(Grids([Grid(title, explanation.output_tokens, explanation.source_tokens, cells)]))
    legend = Text("Its probability falls by:", "dim")
    for lowest, cell in reversed(SHADES[:-1]):
        legend += Text.assemble("  ", cell, f" {lowest:.0%}+")
    show(legend, "")


def _show_layers(explanation: Explanation) -> None:
    show(Text("Stop the decoder after a layer: what would it write?", "bold"))
    rows = table("", "")
    rows.show_header, rows.box, rows.columns[0].no_wrap = False, None, True
    for layer, predictions in enumerate(explanation.layers):
        tokens = map(_prediction, predictions, explanation.output_tokens, strict=True)
        rows.add_row(f"layer {layer}", Text("  ").join(tokens))
    show(rows, "")


def _prediction(prediction: Prediction, written: str) -> Text:
    style = "green" if prediction.token == written else "red"
    # A no-break space keeps a token on the same line as its number.
    return Text.assemble(
        (label(prediction.token), style), (f"\xa0{prediction.probability:.0%}", "dim")
    )


def _show_heads(explanation: Explanation) -> None:
    heads = explanation.heads[:SHOWN_HEADS]
    show(Text("Switch a head off: how far does the output's log-probability fall?", "bold"))
    rows = table("", "effect", "", numbers=["effect"])
    rows.show_header, rows.box = False, None
    largest = max(1.0, heads[0].effect)
    for head in heads:
        bar = Text("█" * round(BAR * head.effect / largest), "cyan")
        rows.add_row(f"{head.kind}:{head.layer}:{head.head}", f"{head.effect:.2f}", bar)
    show(rows)
