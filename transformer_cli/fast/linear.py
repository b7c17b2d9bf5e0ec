"""Faster products for the wide linear layers of a pretrained model, whose weights stay fixed."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

FEWEST_ROWS_FOR_ONEDNN = 16


class FrozenLinear(nn.Linear):
    """Autocast would cast the weights anew at every step. This keeps the cast."""

    _cast: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight_to_use(), self.bias)

    def weight_to_use(self) -> Tensor:
        device = self.weight.device.type
        if self.weight.requires_grad or not torch.is_autocast_enabled(device):
            self._cast = None
            return self.weight
        if self._cast is None or self._cast.device != self.weight.device:
            with torch.inference_mode(False):  # training may use it next
                self._cast = self.weight.to(torch.get_autocast_dtype(device))
        return self._cast


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear`, by the faster of torch's two libraries."""
    is_fp32 = x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    is_large = x.numel() >= FEWEST_ROWS_FOR_ONEDNN * x.size(-1)
    if not (x.is_cpu and is_fp32 and is_large and _onednn_is_faster()):
        return functional.linear(x, weight, bias)
    rows = x.reshape(-1, x.size(-1)).to_mkldnn()
    return functional.linear(rows, weight, bias).to_dense().unflatten(0, x.shape[:-1])


@cache
def _onednn_is_faster() -> bool:
    """MKL, which torch takes for fp32, leaves AVX-512 unused on AMD's CPUs: half their speed."""
    cpu = torch.cpu.get_capabilities()
    is_amd = str(cpu.get("cpu_name", "")).startswith("AMD")
    return is_amd and bool(cpu.get("avx512_f")) and torch.backends.mkldnn.is_available()


def use_frozen_linears(model: nn.Module) -> None:
    for part in model.modules():
        if type(part) is nn.Linear and not part.weight.requires_grad:
            part.__class__ = FrozenLinear
