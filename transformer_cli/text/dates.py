"""Where the targets are dates, an output that is in no calendar is pointed out.

A model that copies digits writes 2021-02-31 as surely as any other day.
"""

from collections.abc import Sequence
from datetime import datetime

from transformer_cli.text.pairs import Row, evenly_spaced

ORDERS = [("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y")]
FORMATS = [mark.join(order) for order in ORDERS for mark in "-/."]
FORMATS += ["%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"]
SAMPLE = 50
SHARE_OF_DATES = 0.9  # the rest may be slips


def date_formats(rows: Sequence[Row]) -> list[str]:
    """Those that nearly all the targets have. With no day above 12, that may be two."""
    targets = [row.target for row in evenly_spaced(rows, SAMPLE) if _has_digits(row.target)]
    if len(targets) <= min(len(rows), SAMPLE) / 2:
        return []
    counts = {form: sum(_is_date(target, form) for target in targets) for form in FORMATS}
    most = max(counts.values())
    is_enough = most >= SHARE_OF_DATES * len(targets)
    return [form for form, count in counts.items() if is_enough and count == most]


def is_impossible(output: str, formats: Sequence[str]) -> bool:
    """An answer such as `unknown` does not claim to be a date."""
    is_date = any(_is_date(output, form) for form in formats)
    return bool(formats) and _has_digits(output) and not is_date


def _has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def _is_date(text: str, form: str) -> bool:
    try:
        datetime.strptime(text, form)
    except ValueError:
        return False
    return True
