"""Dropout that draws fewer random numbers on a CPU, where they are most of its cost."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        if not x.is_cpu or self.p == 1:
            return super().forward(x)
        return (x * keep_factors(x.shape, self.p)).to(x.dtype)


def keep_factors(shape: Sequence[int], rate: float) -> Tensor:
    """0 or 1 / (1 - rate) for each value. Each 64-bit draw decides four."""
    size, dropped = math.prod(shape), int(rate * LEVELS)
    bits = torch.empty(size // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    draws = bits.view(torch.int16)[:size].view(shape).float()
    return draws.ge_(dropped - LEVELS // 2).mul_(LEVELS / (LEVELS - dropped))


def use_fast_dropout(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p).train(module.training))
