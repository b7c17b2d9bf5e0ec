"""Scaled dot-product attention and its multi-head form (section 3.2 of the paper)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from transformer_cli.model.cache import KeyValues
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.positions import Order


def attention(
    query: Tensor,  # (batch, heads, query, d_k)
    key: Tensor,  # (batch, heads, key, d_k)
    value: Tensor,  # (batch, heads, key, d_k)
    mask: Tensor,  # (batch, 1, query, key)
    bias: Tensor | None = None,  # (batch, heads, query, key); only some position schemes have one
    dropout: nn.Module | None = None,
) -> tuple[Tensor, Tensor]:
    """Equation 1, softmax(QKᵀ / √d_k) V, and the weights that the softmax gave."""
    scores = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
    if bias is not None:
        scores = scores + bias
    # A finite floor and a final product give a row with no visible key zeros rather than NaN.
    weights = scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim=-1) * mask
    return (dropout(weights) if dropout else weights) @ value, weights


# What `model.attention` can name. A plug-in adds to it.
ATTENTIONS: dict[str, Callable[..., tuple[Tensor, Tensor | None]]] = {"dot_product": attention}


class MultiHeadAttention(nn.Module):
    """Concat(head_1, ..., head_h) Wᴼ, where head_i = attention(Q Wᵢ^Q, K Wᵢ^K, V Wᵢ^V).

    One linear map holds the Wᵢ^Q of all heads side by side, and likewise for keys and values.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = nn.Linear(config.d_model, config.d_model)
        self.key = nn.Linear(config.d_model, config.d_model)
        self.value = nn.Linear(config.d_model, config.d_model)
        self.output = nn.Linear(config.d_model, config.d_model)
        self.dropout = nn.Dropout(config.inner_dropout_rate)
        self.attention = ATTENTIONS[config.attention]

    def forward(
        self,
        x: Tensor,  # (batch, query, d_model)
        context: Tensor,  # (batch, key, d_model): x itself, or the memory for cross-attention
        mask: Tensor,  # (batch, 1, query, key)
        order: Order,
        cache: KeyValues | None = None,
    ) -> Tensor:
        query = order.rotate(self.split_heads(self.query(x)))
        if cache and not context.size(1):  # nothing is new: the cache has all of the memory
            key, value = cache.key, cache.value
        else:
            key = order.rotate(self.split_heads(self.key(context)))
            value = self.split_heads(self.value(context))
            if cache:
                key, value = cache.extend(key, value)
        heads, _ = self.attention(query, key, value, mask, order.bias, self.dropout)
        return self.output(heads.transpose(1, 2).flatten(2))

    def split_heads(self, x: Tensor) -> Tensor:
        """(batch, position, d_model) to (batch, heads, position, d_k)."""
        return x.view(*x.shape[:2], self.heads, x.size(2) // self.heads).transpose(1, 2)
