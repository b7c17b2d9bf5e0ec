"""Keys and values kept between decoding steps, so that each is computed once.

The causal mask keeps a position from seeing later ones, so its keys and values never change
as the output grows. Those of the memory never change at all.
"""

import torch
from torch import Tensor


class KeyValues:
    """The keys and values of one attention block, each (batch, heads, key, d_k)."""

    def __init__(self) -> None:
        self.length = 0
        self._keys = self._values = torch.empty(0, 0, 0, 0)

    def read(self) -> tuple[Tensor, Tensor]:
        return self._keys[:, :, : self.length], self._values[:, :, : self.length]

    def fill(self, key: Tensor, value: Tensor) -> None:
        self._keys, self._values, self.length = key.contiguous(), value.contiguous(), key.size(2)

    def extend(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Adds the newest positions and returns all of them."""
        start, end = self.length, self.length + key.size(2)
        if end > self._keys.size(2):
            self._keys, self._values = self._grown(self._keys, key), self._grown(self._values, key)
        self._keys[:, :, start:end], self._values[:, :, start:end] = key, value
        self.length = end
        return self.read()

    def keep(self, rows: Tensor) -> None:
        """Keeps these rows of the batch, in this order."""
        self._keys = self._keys.index_select(0, rows)
        self._values = self._values.index_select(0, rows)

    def _grown(self, store: Tensor, new: Tensor) -> Tensor:
        # Room for the next few steps only, because `keep` copies the spare room as well.
        batch, heads, added, d_k = new.shape
        larger = new.new_empty(batch, heads, (self.length + added) * 5 // 4 + 3, d_k)
        if self.length:
            larger[:, :, : self.length] = store[:, :, : self.length]
        return larger


class LayerCache:
    def __init__(self) -> None:
        self.target = KeyValues()  # for self-attention; grows by one position a step
        self.memory = KeyValues()  # for cross-attention; filled at the first step


class DecoderCache:
    """The search owns one of these and passes it to `Transformer.decode` at every step."""

    def __init__(self, layers: int) -> None:
        self.layers = [LayerCache() for _ in range(layers)]

    @property
    def length(self) -> int:
        return self.layers[0].target.length

    def keep_hypotheses(self, rows: Tensor) -> None:
        for layer in self.layers:
            layer.target.keep(rows)

    def keep_sentences(self, rows: Tensor) -> None:
        for layer in self.layers:
            layer.memory.keep(rows)
