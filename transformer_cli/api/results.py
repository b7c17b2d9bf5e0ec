"""What the Python calls give back. In a notebook, each shows as a table or as heat maps."""

from typing import Any

from transformer_cli.decoding.frontend import Decoded
from transformer_cli.evaluation.scoring import Evaluation

SHOWN_ROWS = 50


def as_html(macro: str, value: Any) -> str:
    from transformer_cli.views.html import fragment

    return fragment(macro, value)


def first_rows(macro: str, rows: list[Any]) -> str:
    more = f"<p>The first {SHOWN_ROWS} of {len(rows):,}.</p>" if len(rows) > SHOWN_ROWS else ""
    return as_html(macro, rows[:SHOWN_ROWS]) + more


class Decodes(list[Decoded]):
    def _repr_html_(self) -> str:
        return first_rows("decodes", [(result, []) for result in self])


class Scores(Evaluation):
    def _repr_html_(self) -> str:
        return as_html("scores", self)
