"""Dropout that draws fewer random numbers on a CPU, where they are most of its cost."""

import torch
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        if not x.is_cpu or self.p == 1:
            return super().forward(x)
        # Each 64-bit draw decides four values.
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape).float()
        dropped = int(self.p * LEVELS)
        scale = draws.ge_(dropped - LEVELS // 2).mul_(LEVELS / (LEVELS - dropped))
        return (x * scale).to(x.dtype)


def use_fast_dropout(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p).train(module.training))
