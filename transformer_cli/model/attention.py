"""Scaled dot-product attention and its multi-head form (section 3.2 of the paper)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from transformer_cli.model.cache import KeyValues
from transformer_cli.model.dropout import Dropout

SHORT_SENTENCE = 64  # tokens


def attention(
    query: Tensor,  # (batch, heads, query, d_k)
    key: Tensor,  # (batch, heads, key, d_k)
    value: Tensor,  # (batch, heads, key, d_k)
    mask: Tensor,  # (batch, 1, query, key)
    bias: Tensor | None = None,  # (batch, heads, query, key)
    dropout: nn.Module | None = None,
) -> tuple[Tensor, Tensor]:
    """softmax(QKᵀ / √d_k) V, and the weights that the softmax gave.

    Where it is faster and no tap wants the weights, torch's kernel does the same sum instead.
    To try a change to this function everywhere, have `_can_fuse` return False.
    """
    scores = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
    if bias is not None:
        scores = scores + bias
    # A finite floor and a final product give a row with no visible key zeros rather than NaN.
    weights = scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim=-1) * mask
    return (dropout(weights) if dropout else weights) @ value, weights


@dataclass(frozen=True)
class Sight:
    """What queries may see, and what the position scheme tells them about where it lies."""

    mask: Tensor
    bias: Tensor | None = None  # added to the scores
    rotate: Callable[[Tensor], Tensor] = lambda vectors: vectors  # applied to queries and keys


class Glimpse(NamedTuple):
    """One call of `attention`, as a tap receives it."""

    query: Tensor
    key: Tensor
    value: Tensor
    mask: Tensor
    weights: Tensor
    output: Tensor


class MultiHeadAttention(nn.Module):
    """Projects to queries, keys and values, attends in each head, and mixes the heads."""

    def __init__(self, d_model: int, heads: int, dropout: float) -> None:
        super().__init__()
        if d_model % heads:
            raise ValueError(f"heads ({heads}) must divide d_model ({d_model})")
        self.heads = heads
        self.query = nn.Linear(d_model, d_model)
        self.key = nn.Linear(d_model, d_model)
        self.value = nn.Linear(d_model, d_model)
        self.output = nn.Linear(d_model, d_model)
        self.dropout = Dropout(dropout)
        self.tap: Callable[[Glimpse], None] | None = None  # set it to read the weights out

    def split_heads(self, x: Tensor) -> Tensor:
        """(batch, position, d_model) to (batch, heads, position, d_k)."""
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.split_heads(self.key(x)), self.split_heads(self.value(x))

    def attend(self, x: Tensor, key: Tensor, value: Tensor, sight: Sight) -> Tensor:
        query = sight.rotate(self.split_heads(self.query(x)))
        attend_in_heads = self._fused if self._can_fuse(query) else self._as_written
        attended = attend_in_heads(query, key, value, sight)
        return self.output(attended.transpose(1, 2).flatten(2))

    def _as_written(self, query: Tensor, key: Tensor, value: Tensor, sight: Sight) -> Tensor:
        with torch.autocast(query.device.type, enabled=False):
            exact = torch.promote_types(query.dtype, torch.float32)
            q, k, v = query.to(exact), key.to(exact), value.to(exact)
            output, weights = attention(q, k, v, sight.mask, sight.bias, self.dropout)
        if self.tap:
            self.tap(Glimpse(q, k, v, sight.mask, weights, output))
        return output.to(query.dtype)

    def _fused(self, query: Tensor, key: Tensor, value: Tensor, sight: Sight) -> Tensor:
        """The same result from one torch kernel, which never stores the weights."""
        mask = sight.mask
        if sight.bias is not None:
            mask = torch.where(mask, sight.bias.to(query.dtype), -math.inf)
        return functional.scaled_dot_product_attention(query, key, value, mask, self.dropout.rate)

    def _can_fuse(self, query: Tensor) -> bool:
        if self.tap:
            return False
        if query.is_cuda:
            return True
        # A CPU's kernel wins only in fp32 without dropout, and for one query or for many.
        few_queries = 1 < query.size(2) <= SHORT_SENTENCE
        return query.dtype == torch.float32 and not self.dropout.rate and not few_queries


class SelfAttention(MultiHeadAttention):
    """Queries, keys and values all come from `x`."""

    def forward(self, x: Tensor, sight: Sight, cache: KeyValues | None = None) -> Tensor:
        key, value = self.keys_and_values(x)
        key = sight.rotate(key)
        if cache:
            key, value = cache.extend(key, value)
        return self.attend(x, key, value, sight)


class CrossAttention(MultiHeadAttention):
    """Queries come from the decoder's `x`; keys and values from the encoder's `memory`."""

    def forward(
        self, x: Tensor, memory: Tensor, sight: Sight, cache: KeyValues | None = None
    ) -> Tensor:
        if not cache:
            return self.attend(x, *self.keys_and_values(memory), sight)
        if not cache.length:
            cache.fill(*self.keys_and_values(memory))
        key, value = cache.read()
        # In beam search `x` has one new position for each hypothesis, a sentence's in adjacent
        # rows. They share its memory and mask, so they can attend as that sentence's queries.
        by_sentence = x.reshape(len(key), -1, x.size(-1))
        return self.attend(by_sentence, key, value, sight).view_as(x)
