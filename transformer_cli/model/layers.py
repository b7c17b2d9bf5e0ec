"""The layers of the encoder and decoder (sections 3.1 and 3.3 of the paper)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from transformer_cli.model.attention import MultiHeadAttention
from transformer_cli.model.cache import LayerCache
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.positions import Order


class FeedForward(nn.Module):
    """Equation 2, max(0, x W₁ + b₁) W₂ + b₂, applied to each position on its own."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.expand = nn.Linear(config.d_model, config.d_ff)
        self.activation: Callable[[Tensor], Tensor] = torch.relu
        self.dropout = nn.Dropout(config.inner_dropout_rate)
        self.contract = nn.Linear(config.d_ff, config.d_model)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.activation(self.expand(x))  # (batch, position, d_ff)
        return self.contract(self.dropout(hidden))


class Neighbours(nn.Module):
    """Not in the paper. Adds to each position a learned share of those on either side of it.

    Attention can learn to look one token to the left, but this gives it that from the start.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.left_share = nn.Parameter(torch.zeros(config.d_model))
        self.right_share = nn.Parameter(torch.zeros(config.d_model))

    def forward(self, x: Tensor, is_real: Tensor) -> Tensor:
        """`is_real` is (batch, position, 1), and keeps padding from being anyone's neighbour."""
        real = x * is_real
        left = functional.pad(real, (0, 0, 1, -1))
        right = functional.pad(real, (0, 0, -1, 1))
        return x.addcmul(left, self.left_share).addcmul(right, self.right_share)


class Residual(nn.Module):
    """The "Add & Norm" of figure 1. The paper's own order is `PostNorm`, in ablations.py."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, norm: nn.Module, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return x + self.dropout(sublayer(norm(x)))


class EncoderLayer(nn.Module):
    """Each source position gathers from the others, and then works on what it has."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.neighbours = Neighbours(config) if config.neighbours else None
        self.self_norm = nn.LayerNorm(config.d_model)
        self.self_attention = MultiHeadAttention(config)
        self.feed_norm = nn.LayerNorm(config.d_model)
        self.feed_forward = FeedForward(config)
        self.residual = Residual(config)

    def forward(
        self,
        x: Tensor,  # (batch, source, d_model)
        mask: Tensor,  # (batch, 1, 1 or source, source)
        order: Order,
    ) -> Tensor:
        def attend_to_source(x: Tensor) -> Tensor:
            return self.self_attention(x, x, mask, order)

        if self.neighbours:
            is_real = mask.any(dim=2).mT  # no query may attend to padding
            x = self.neighbours(x, is_real)
        x = self.residual(x, self.self_norm, attend_to_source)
        return self.residual(x, self.feed_norm, self.feed_forward)


class DecoderLayer(nn.Module):
    """Each target position gathers from the output so far and from the source, and works on it."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(config.d_model)
        self.self_attention = MultiHeadAttention(config)
        self.cross_norm = nn.LayerNorm(config.d_model) if config.cross_attention else None
        self.cross_attention = MultiHeadAttention(config) if config.cross_attention else None
        self.feed_norm = nn.LayerNorm(config.d_model)
        self.feed_forward = FeedForward(config)
        self.residual = Residual(config)

    def forward(
        self,
        x: Tensor,  # (batch, target, d_model)
        memory: Tensor,  # (batch, source, d_model)
        self_mask: Tensor,  # (batch, 1, target, target)
        cross_mask: Tensor,  # (batch, 1, 1, source)
        self_order: Order,
        cross_order: Order,
        cache: LayerCache | None,
    ) -> Tensor:
        self_cache = cache.target if cache else None
        cross_cache = cache.memory if cache else None

        def attend_to_target(x: Tensor) -> Tensor:
            return self.self_attention(x, x, self_mask, self_order, self_cache)

        def attend_to_source(x: Tensor) -> Tensor:
            assert self.cross_attention
            return self.cross_attention(x, memory, cross_mask, cross_order, cross_cache)

        x = self.residual(x, self.self_norm, attend_to_target)
        if self.cross_attention:
            x = self.residual(x, self.cross_norm, attend_to_source)
        return self.residual(x, self.feed_norm, self.feed_forward)
