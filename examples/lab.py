"""An example plug-in: a task, an attention function and a position scheme of one's own.

transformer-cli check --plugin lab.py
transformer-cli train --plugin lab.py --set task.name=dates --set model.attention=plain
transformer-cli decode runs/copy "july 4 , 1 9 7 6" --plugin lab.py
"""

import torch

from transformer_cli import Positions, Puzzle, register_attention, register_positions, register_task

MONTHS = [
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
]


@register_task("dates")
class Dates(Puzzle):
    """`july 4 , 1 9 7 6` and `4 july 1 9 7 6` both become `1 9 7 6 - 0 7 - 0 4`."""

    # Every token that a source or an answer may hold. Without this they are the digits.
    tokens = (*"0123456789,-", *MONTHS)
    # Config keys that suit this task better than their usual defaults.
    defaults = {"train.steps": 300}  # noqa: RUF012

    def draw(self, random, length):
        """One source. Use only `random`, so that a run can be repeated. `length` is a wish."""
        day, month = [*str(random.randint(1, 28))], random.choice(MONTHS)
        year = [*str(random.randint(1000, 2999))]
        return [month, *day, ",", *year] if random.random() < 0.5 else [*day, month, *year]

    def solve(self, source):
        """The right answer. For a typed source that has none, raise a ValueError."""
        [month] = [MONTHS.index(token) + 1 for token in source if token in MONTHS]
        digits = "".join(token for token in source if token.isdigit())
        return [*f"{digits[-4:]}-{month:02}-{int(digits[:-4]):02}"]


@register_attention("plain")
def plain(query, key, value, mask):
    """query, key and value are (batch, heads, position, d_k). In `mask`, True means may attend."""
    scores = query @ key.transpose(-2, -1) / query.size(-1) ** 0.5
    weights = scores.masked_fill(~mask, -1e9).softmax(dim=-1)
    return weights @ value, weights


@register_positions("binary")
class Binary(Positions):
    """Adds a position's binary digits as ±1, over and over: square waves in place of sines."""

    def add_to(self, embeddings, positions):
        """`positions` numbers the tokens at hand. In a cached step it holds only the newest."""
        bit = torch.arange(self.d_model, device=positions.device) % 8
        return embeddings + (positions.unsqueeze(1) >> bit & 1) * 2 - 1
