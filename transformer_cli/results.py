"""What the Python calls give back. In a notebook, each shows as a table or as heat maps."""

from typing import Any

from transformer_cli.decoding.translator import Decoded
from transformer_cli.evaluation.likelihood import Likelihood
from transformer_cli.evaluation.scoring import Evaluation
from transformer_cli.inspection.attention import Attention

SHOWN_ROWS = 50


def _html(macro: str, value: Any) -> str:
    from transformer_cli.views.html import fragment

    return fragment(macro, value)


def _first_rows(macro: str, rows: list[Any]) -> str:
    more = f"<p>The first {SHOWN_ROWS} of {len(rows):,}.</p>" if len(rows) > SHOWN_ROWS else ""
    return _html(macro, rows[:SHOWN_ROWS]) + more


class Decodes(list[Decoded]):
    def _repr_html_(self) -> str:
        return _first_rows("decodes", [(result, []) for result in self])


class Likelihoods(list[Likelihood]):
    def _repr_html_(self) -> str:
        return _first_rows("likelihoods", self)


class Scores(Evaluation):
    def _repr_html_(self) -> str:
        return _html("scores", self)


class AttentionWeights(Attention):
    def _repr_html_(self) -> str:
        return _html("heat_maps", self)
