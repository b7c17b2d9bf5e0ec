"""How the model learns where a token stands (section 3.5 of the paper, and later ideas).

Attention alone treats a sentence as an unordered set. The paper adds order to the embeddings;
later schemes add it inside attention. `positions` numbers the tokens at hand: 0, 1, 2, ... for a
whole sentence, or just the newest one in a cached step.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from transformer_cli.model.config import ModelConfig


@dataclass(frozen=True)
class Order:
    """What a scheme tells attention about word order. In the paper, that is nothing."""

    rotate: Callable[[Tensor], Tensor] = lambda vectors: vectors  # applied to queries and keys
    bias: Tensor | None = None  # added to the scores


class Positions(nn.Module):
    """The scheme `none`, and the interface of the others. `longest` counts trained positions."""

    def __init__(self, config: ModelConfig, longest: int) -> None:
        super().__init__()
        self.d_model, self.heads, self.d_k = config.d_model, config.heads, config.head_width

    def add_to(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        return embeddings

    def self_order(self, mask: Tensor, positions: Tensor) -> Order:
        return Order()

    def cross_order(self, mask: Tensor, positions: Tensor) -> Order:
        return Order()


def angles(positions: Tensor, width: int) -> Tensor:
    """pos / 10000^(2i/width), as (position, i). Low dimensions turn fastest."""
    exponents = torch.arange(0, width, 2, device=positions.device) / width
    return positions.unsqueeze(1) / 10000**exponents


class Sinusoidal(Positions):
    """The paper's: PE(pos, 2i) is the sine of angle i, and PE(pos, 2i + 1) its cosine."""

    def add_to(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        angle = angles(positions, self.d_model)
        waves = torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(1)  # sin, cos, sin, ...
        waves = waves[:, : self.d_model]  # an odd width has no room for the last cosine
        return embeddings + waves.to(embeddings.dtype)


class Learned(Positions):
    """Adds a trained vector for each position. Positions past the table share its last row."""

    def __init__(self, config: ModelConfig, longest: int) -> None:
        super().__init__(config, longest)
        self.table = nn.Embedding(longest, config.d_model)

    def add_to(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        vectors = self.table(positions.clamp(max=self.table.num_embeddings - 1))
        return embeddings + vectors * self.d_model**0.5  # on the tokens' scale


class Rotary(Positions):
    """RoPE: turns queries and keys by their positions, so a score depends on their distance."""

    def self_order(self, mask: Tensor, positions: Tensor) -> Order:
        angle = angles(positions, self.d_k)
        signed = torch.cat([-angle, angle], dim=-1)
        sin, cos = signed.sin(), signed.cos()

        def rotate(vectors: Tensor) -> Tensor:
            """A vector's halves (x, y) become (x cos − y sin, y cos + x sin)."""
            vectors = vectors.contiguous()  # each head's side by side, which is faster
            swapped = vectors.roll(self.d_k // 2, dims=-1)
            return torch.addcmul(vectors * cos.to(vectors.dtype), swapped, sin.to(vectors.dtype))

        return Order(rotate=rotate)


class Relative(Positions):
    """As in ALiBi, each head subtracts slope × distance from its scores: 2, 2, 1, 1, ½, ...

    In cross-attention, the query that predicts token t measures from source token t in even
    heads, and from the t-th source token from the end in odd heads.
    """

    def self_order(self, mask: Tensor, positions: Tensor) -> Order:
        return self._measured_from(positions.unsqueeze(1), mask)

    def cross_order(self, mask: Tensor, positions: Tensor) -> Order:
        last_word = mask.sum(dim=-1, keepdim=True) - 2  # the source ends with </s>
        from_start = positions.unsqueeze(1)
        from_end = last_word - from_start
        is_odd_head = self._head_numbers(mask) % 2 == 1
        return self._measured_from(torch.where(is_odd_head, from_end, from_start), mask)

    def _measured_from(self, anchors: Tensor, mask: Tensor) -> Order:
        slopes = 2.0 ** (1 - self._head_numbers(mask) // 2)
        keys = torch.arange(mask.size(-1), device=mask.device)
        return Order(bias=-slopes * (anchors - keys).abs())

    def _head_numbers(self, mask: Tensor) -> Tensor:
        return torch.arange(self.heads, device=mask.device).view(1, -1, 1, 1)


class Buckets(Positions):
    """T5's: each head learns a number to add to its scores for each range of distances."""

    COUNT = 32
    FARTHEST = 128  # from this distance on, all keys share a bucket

    def __init__(self, config: ModelConfig, longest: int) -> None:
        super().__init__(config, longest)
        self.biases = nn.Embedding(self.COUNT, config.heads)
        self.looks_ahead = True  # the decoder's does not, and so has all its buckets for the past

    def self_order(self, mask: Tensor, positions: Tensor) -> Order:
        keys = torch.arange(mask.size(-1), device=mask.device)
        behind = positions.unsqueeze(1) - keys  # (query, key)
        if self.looks_ahead:
            half = self.COUNT // 2
            buckets = self._bucket(behind.abs(), half) + half * (behind < 0)
        else:
            buckets = self._bucket(behind.clamp(min=0), self.COUNT)
        bias = self.biases(buckets)  # (query, key, heads)
        return Order(bias=bias.permute(2, 0, 1).unsqueeze(0))

    def _bucket(self, distance: Tensor, count: int) -> Tensor:
        """Half of the buckets hold one distance each. The others grow wider and wider."""
        near = count // 2
        way_to_farthest = (distance.clamp(min=near) / near).log() / math.log(self.FARTHEST / near)
        far_bucket = near + (way_to_farthest * near).long()
        return torch.where(distance < near, distance, far_bucket.clamp(max=count - 1))


SCHEMES: dict[str, type[Positions]] = {
    "sinusoidal": Sinusoidal,
    "learned": Learned,
    "rotary": Rotary,
    "relative": Relative,
    "buckets": Buckets,
    "none": Positions,
}
