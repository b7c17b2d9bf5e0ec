"""Scored pairs, with their least likely tokens marked."""

import math
import sys
from collections.abc import Sequence

from rich.text import Text

from transformer_cli.evaluation.likelihood import Likelihood
from transformer_cli.views.console import show, show_json, table, visible
from transformer_cli.views.decoding import WRONG
from transformer_cli.views.grids import label

UNLIKELY = 0.05
MOST_MARKED = 3


def show_likelihoods(results: Sequence[Likelihood], first_line: int, format: str) -> None:
    if format == "json":
        for result in results:
            show_json(result)
    else:
        numbers = ["line", "logprob", "per token"]
        rows = table("line", "source", "reference", "logprob", "per token", numbers=numbers)
        rows.padding = (0, 1, 0, 0)
        for index in (0, 3, 4):
            rows.columns[index].no_wrap = True
        for line, result in enumerate(results, start=first_line):
            mean = result.logprob / max(1, len(result.tokens))
            cells = (
                visible(result.source),
                _marked(result),
                f"{result.logprob:.2f}",
                f"{mean:.2f}",
            )
            rows.add_row(str(line), *cells)
        legend = f" marks a pair's least likely tokens, if they are below {UNLIKELY:.0%}."
        show(rows, Text.assemble(("«x»", WRONG), legend))
    sys.stdout.flush()


def _marked(result: Likelihood) -> Text:
    bar = min([math.log(UNLIKELY), *sorted(result.token_logprobs)[MOST_MARKED:][:1]])
    return Text(" ").join(
        Text(f"«{label(token)}»", WRONG) if value < bar else Text(label(token))
        for token, value in zip(result.tokens, result.token_logprobs, strict=True)
    )
