"""The model with a part moved or taken out. `ablate` swaps them in once it is built."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from transformer_cli.model.attention import MultiHeadAttention
from transformer_cli.model.layers import Residual
from transformer_cli.model.transformer import Transformer


class PostNorm(Residual):
    """The paper's LayerNorm(x + Sublayer(x)). As in torch, each stack's last norm stays."""

    def forward(self, x: Tensor, norm: nn.Module, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return norm(x + self.dropout(sublayer(x)))


class NoResidual(Residual):
    def forward(self, x: Tensor, norm: nn.Module, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return self.dropout(sublayer(norm(x)))


class PostNormNoResidual(Residual):
    def forward(self, x: Tensor, norm: nn.Module, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return norm(self.dropout(sublayer(x)))


def unscaled(attention: Callable[..., Any], query: Tensor, *others: Any) -> Any:
    """Cancels the division by √d_k."""
    return attention(query * math.sqrt(query.size(-1)), *others)


def see_the_future(size: int, device: torch.device, start: int) -> Tensor:
    return torch.ones(1, size - start, size, dtype=torch.bool, device=device)


def see_padding(mask: Tensor) -> Tensor:
    return torch.ones_like(mask, dtype=torch.bool).unsqueeze(1)


def ablate(model: Transformer) -> None:
    config = model.config
    is_post = config.norm == "post"
    for name, part in list(model.named_modules()):
        if isinstance(part, Residual) and not config.residuals:
            model.set_submodule(name, (PostNormNoResidual if is_post else NoResidual)(config))
        elif isinstance(part, Residual) and is_post:
            model.set_submodule(name, PostNorm(config))
        elif isinstance(part, nn.LayerNorm | nn.RMSNorm) and config.norm == "none":
            model.set_submodule(name, nn.Identity())
        elif isinstance(part, MultiHeadAttention) and not config.scale_attention:
            part.attention = partial(unscaled, part.attention)
    if not config.scale_embeddings:
        model.encoder.embeddings.scale = model.decoder.embeddings.scale = 1.0
    if not config.causal_mask:
        model.decoder.causal_mask = see_the_future
    if not config.padding_mask:
        model.encoder.padding_mask = model.decoder.padding_mask = see_padding
