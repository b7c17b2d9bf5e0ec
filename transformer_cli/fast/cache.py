"""Cached keys and values with room to grow, so that a step need not copy them to add one."""

import torch
from torch import Tensor

from transformer_cli.model.cache import KeyValues


class RoomyKeyValues(KeyValues):
    _keys = _values = torch.empty(0, 0, 0, 0)

    def extend(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        start, end = self.length, self.length + key.size(2)
        if end > self._keys.size(2):
            self._keys, self._values = self._grown(self._keys, key), self._grown(self._values, key)
        self._keys[:, :, start:end], self._values[:, :, start:end] = key, value
        self.length = end
        return self._keys[:, :, :end], self._values[:, :, :end]

    def keep(self, rows: Tensor) -> None:
        self._keys = self._keys.index_select(0, rows)
        self._values = self._values.index_select(0, rows)

    def _grown(self, store: Tensor, new: Tensor) -> Tensor:
        # Room for the next few steps only, because `keep` copies the spare room as well.
        batch, heads, added, d_k = new.shape
        larger = new.new_empty(batch, heads, (self.length + added) * 5 // 4 + 3, d_k)
        if self.length:
            larger[:, :, : self.length] = store[:, :, : self.length]
        return larger
