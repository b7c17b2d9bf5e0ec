"""Dropout that draws one random number on a CPU, where drawing them is most of its cost."""

from functools import lru_cache

import torch
from torch import Tensor, nn

SMALLEST_POOL = 2**20


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        if not x.is_cpu or self.p == 1:
            return super().forward(x)
        return x * keep_factors(x, self.p)


def keep_factors(x: Tensor, rate: float) -> Tensor:
    """0 or 1 / (1 - rate) for each value of `x`, cut from a pool of them at a random place."""
    count = x.numel()
    size = max(SMALLEST_POOL, 2 ** (2 * count).bit_length())  # a few sizes serve every batch
    start = int(torch.randint(size - count, ()))
    return _pool(size, rate, x.dtype)[start : start + count].view(x.shape)


@lru_cache(maxsize=8)
def _pool(size: int, rate: float, dtype: torch.dtype) -> Tensor:
    """It is the same in every process, so a resumed run drops what an unbroken one does."""
    is_kept = torch.rand(size, generator=torch.Generator().manual_seed(0)) >= rate
    return is_kept.to(dtype) / (1 - rate)


def use_fast_dropout(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p).train(module.training))
