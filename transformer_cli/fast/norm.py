"""Norms that make fewer passes over their input and output."""

from typing import Any

import torch
from torch import Tensor, nn


class FrozenRMSNorm(nn.RMSNorm):
    """On a CPU, torch's is far slower than LayerNorm."""

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.requires_grad or not x.is_cpu:
            return super().forward(x)
        normed = _Normalize.apply(x.float(), self.weight, self.eps)
        return _cast_once(normed) if torch.is_autocast_enabled("cpu") else normed.to(x.dtype)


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


def _cast_once(normed: Tensor) -> Tensor:
    """Autocast would do it anew for each of the linear layers that read it."""
    device = normed.device.type
    is_cast = torch.is_autocast_enabled(device)
    return normed.to(torch.get_autocast_dtype(device)) if is_cast else normed


def cast_norms_once(model: nn.Module) -> None:
    """Only for pre-norm. With post-norm, the residual stream would lose its precision."""
    for part in model.modules():
        if type(part) is nn.LayerNorm:
            part.register_forward_hook(lambda _norm, _inputs, normed: _cast_once(normed))


def use_frozen_norms(model: nn.Module) -> None:
    for part in model.modules():
        if type(part) is nn.RMSNorm and not part.weight.requires_grad:
            part.__class__ = FrozenRMSNorm
