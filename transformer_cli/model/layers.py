"""The layers of the encoder and decoder (sections 3.1 and 3.3 of the paper)."""

from collections.abc import Callable

from torch import Tensor, nn

from transformer_cli.model.attention import MultiHeadAttention
from transformer_cli.model.cache import LayerCache
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.positions import Order


class FeedForward(nn.Module):
    """Equation 2, max(0, x W₁ + b₁) W₂ + b₂, applied to each position on its own."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.expand = nn.Linear(config.d_model, config.d_ff)
        self.dropout = nn.Dropout(config.inner_dropout_rate)
        self.contract = nn.Linear(config.d_ff, config.d_model)

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(self.dropout(self.expand(x).relu()))


class Residual(nn.Module):
    """The "Add & Norm" of figure 1. The paper's own order is `PostNorm`, in ablations.py."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, norm: nn.Module, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        return x + self.dropout(sublayer(norm(x)))


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(config.d_model)
        self.self_attention = MultiHeadAttention(config)
        self.feed_norm = nn.LayerNorm(config.d_model)
        self.feed_forward = FeedForward(config)
        self.residual = Residual(config)

    def forward(self, x: Tensor, mask: Tensor, order: Order) -> Tensor:
        x = self.residual(x, self.self_norm, lambda x: self.self_attention(x, x, mask, order))
        return self.residual(x, self.feed_norm, self.feed_forward)


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(config.d_model)
        self.self_attention = MultiHeadAttention(config)
        self.cross_norm = nn.LayerNorm(config.d_model)
        self.cross_attention = MultiHeadAttention(config)
        self.feed_norm = nn.LayerNorm(config.d_model)
        self.feed_forward = FeedForward(config)
        self.residual = Residual(config)

    def forward(
        self,
        x: Tensor,  # (batch, target, d_model)
        memory: Tensor,  # (batch, source, d_model)
        self_mask: Tensor,
        cross_mask: Tensor,
        self_order: Order,
        cross_order: Order,
        cache: LayerCache | None,
    ) -> Tensor:
        self_cache, cross_cache = (cache.target, cache.memory) if cache else (None, None)

        def attend_to_target(x: Tensor) -> Tensor:
            return self.self_attention(x, x, self_mask, self_order, self_cache)

        def attend_to_source(x: Tensor) -> Tensor:
            return self.cross_attention(x, memory, cross_mask, cross_order, cross_cache)

        x = self.residual(x, self.self_norm, attend_to_target)
        x = self.residual(x, self.cross_norm, attend_to_source)
        return self.residual(x, self.feed_norm, self.feed_forward)
