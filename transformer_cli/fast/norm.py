"""RMSNorm in few passes over its input. On a CPU, torch's is far slower than LayerNorm."""

from typing import Any

import torch
from torch import Tensor, nn


class FrozenRMSNorm(nn.RMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        if self.weight.requires_grad or not x.is_cpu:
            return super().forward(x)
        normed = _Normalize.apply(x.float(), self.weight, self.eps)
        # Cast once here, and not by each of the linear layers that read it.
        is_cast = torch.is_autocast_enabled("cpu")
        return normed.to(torch.get_autocast_dtype("cpu") if is_cast else x.dtype)


class _Normalize(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, gain: Tensor, epsilon: float) -> Tensor:
        mean_square = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_() / x.size(-1)
        factor = (mean_square + epsilon).rsqrt_()
        context.save_for_backward(x, gain, factor)
        return (x * factor).mul_(gain)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        """A change along x itself is normalised away, so that part of the gradient is taken out."""
        x, gain, factor = context.saved_tensors
        gradient = gradient * gain
        along_x = (gradient * x).mean(dim=-1, keepdim=True) * factor.square()
        return gradient.addcmul_(x, along_x, value=-1).mul_(factor), None, None


def use_frozen_norms(model: nn.Module) -> None:
    for part in model.modules():
        if type(part) is nn.RMSNorm and not part.weight.requires_grad:
            part.__class__ = FrozenRMSNorm
