"""Dropout that draws fewer random numbers on a CPU, where they are most of its cost."""

import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 2**16


class Dropout(nn.Module):
    """In training, zeroes a share `p` of the values and scales the rest to keep their mean."""

    def __init__(self, p: float) -> None:
        super().__init__()
        if not 0 <= p < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {p}")
        self.p = p

    @property
    def rate(self) -> float:
        return self.p if self.training else 0.0

    def forward(self, x: Tensor) -> Tensor:
        if not self.rate:
            return x
        if not x.is_cpu:
            return functional.dropout(x, self.p)
        # Each 64-bit draw decides four values.
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape).float()
        dropped = int(self.p * LEVELS)
        scale = draws.ge_(dropped - LEVELS // 2).mul_(LEVELS / (LEVELS - dropped))
        return (x * scale).to(x.dtype)
