"""Results of the Python calls that a notebook shows as tables and heat maps."""

from functools import cache
from typing import Any

SHOWN_ROWS = 50


def displayed[Result](result: Result, macro: str) -> Result:
    """The same list or record, which a notebook now draws with that macro of pages/parts.html."""
    base: type = type(result)
    kind = _with_html(base, macro)
    return kind(result) if isinstance(result, list) else kind(**vars(result))


@cache
def _with_html(base: type, macro: str) -> Any:
    def as_html(result: Any) -> str:
        from transformer_cli.views.html import fragment

        if not isinstance(result, list) or len(result) <= SHOWN_ROWS:
            return fragment(macro, result)
        more = f"<p>The first {SHOWN_ROWS} of {len(result):,}.</p>"
        return fragment(macro, result[:SHOWN_ROWS]) + more

    def reduce(result: Any) -> Any:
        """pickle cannot find a class that was made here, so it is told how to make it again."""
        plain = list(result) if isinstance(result, list) else base(**vars(result))
        return displayed, (plain, macro)

    return type(base.__name__, (base,), {"_repr_html_": as_html, "__reduce__": reduce})
