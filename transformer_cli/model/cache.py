"""The KV cache: keys and values kept between decoding steps, so that each is computed once.

The causal mask keeps a position from seeing later ones, so its keys and values never change
as the output grows. Those of the memory never change at all.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor


class KeyValues:
    """The keys and values of one attention block, each (batch, heads, key, d_k)."""

    key: Tensor
    value: Tensor
    length = 0

    def extend(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Adds the newest positions and returns all of them."""
        if not self.length:
            self.key, self.value = key.contiguous(), value.contiguous()
        else:
            self.key = torch.cat([self.key, key], dim=2)
            self.value = torch.cat([self.value, value], dim=2)
        self.length = self.key.size(2)
        return self.key, self.value

    def keep(self, rows: Tensor) -> None:
        """Keeps these rows of the batch, in this order."""
        if self.length:
            self.key = self.key.index_select(0, rows)
            self.value = self.value.index_select(0, rows)


@dataclass
class LayerCache:
    """The search owns one for each decoder layer, and passes them to `decode` at every step."""

    target: KeyValues = field(default_factory=KeyValues)  # grows by one position a step
    memory: KeyValues = field(default_factory=KeyValues)  # filled at the first step
