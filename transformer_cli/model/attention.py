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
    # How well each query matches each key: (batch, heads, query, key).
    # Without the division, wide heads would give scores so large that the softmax stops learning.
    d_k = query.size(-1)
    scores = query @ key.transpose(-2, -1) / math.sqrt(d_k)
    if bias is not None:
        scores = scores + bias

    # A hidden key gets the lowest score there is, and so no weight.
    scores = scores.masked_fill(~mask, torch.finfo(scores.dtype).min)
    weights = scores.softmax(dim=-1)
    weights = weights * mask  # a query that may see no key at all gets zeros

    # Each query's output is the weighted mean of the values.
    kept_weights = dropout(weights) if dropout else weights
    return kept_weights @ value, weights


# What `model.attention` can name. A plug-in adds to it.
ATTENTIONS: dict[str, Callable[..., tuple[Tensor, Tensor | None]]] = {"dot_product": attention}


class MultiHeadAttention(nn.Module):
    """Concat(head_1, ..., head_h) Wᴼ, where head_i = attention(Q Wᵢ^Q, K Wᵢ^K, V Wᵢ^V).

    One linear map holds the Wᵢ^Q of all heads side by side, and likewise for keys and values.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads, self.d_k = config.heads, config.head_width
        width = self.heads * self.d_k  # in the paper, d_model
        self.query = nn.Linear(config.d_model, width)
        self.key = nn.Linear(config.d_model, width)
        self.value = nn.Linear(config.d_model, width)
        self.output = nn.Linear(width, config.d_model)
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
        key, value = self.keys_and_values(context, order, cache)
        heads, _ = self.attention(query, key, value, mask, order.bias, self.dropout)
        return self.output(self.join_heads(heads))

    def keys_and_values(
        self, context: Tensor, order: Order, cache: KeyValues | None
    ) -> tuple[Tensor, Tensor]:
        if cache and not context.size(1):  # nothing is new: the cache has all of the memory
            return cache.key, cache.value
        key = order.rotate(self.split_heads(self.key(context)))
        value = self.split_heads(self.value(context))
        return cache.extend(key, value) if cache else (key, value)

    def split_heads(self, x: Tensor) -> Tensor:
        """(batch, position, heads × d_k) to (batch, heads, position, d_k)."""
        batch, positions, _ = x.shape
        return x.view(batch, positions, self.heads, self.d_k).transpose(1, 2)

    def join_heads(self, heads: Tensor) -> Tensor:
        """(batch, heads, position, d_k) to (batch, position, heads × d_k)."""
        return heads.transpose(1, 2).flatten(2)
