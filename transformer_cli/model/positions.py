"""How the model learns where a token stands (section 3.5 of the paper, and later ideas).

Attention alone treats a sentence as an unordered set. A scheme can add order in three places:
to the embeddings, to self-attention and to cross-attention. `places` are the positions of the
tokens at hand: 0, 1, 2, ... for a whole sentence, or just the newest one in a cached step.
"""

import torch
from torch import Tensor, nn

from transformer_cli.model.attention import Sight


class Positions(nn.Module):
    """The scheme `none`, and the interface of the others."""

    def add_to(self, embeddings: Tensor, places: Tensor) -> Tensor:
        return embeddings

    def self_sight(self, mask: Tensor, places: Tensor) -> Sight:
        return Sight(mask)

    def cross_sight(self, mask: Tensor, places: Tensor) -> Sight:
        return Sight(mask)


def angles(places: Tensor, width: int) -> Tensor:
    """pos / 10000^(2i/width), as (position, i). Low dimensions turn fastest."""
    exponents = torch.arange(0, width, 2, device=places.device) / width
    return places.unsqueeze(1) / 10000**exponents


class Sinusoidal(Positions):
    """Adds the sine of angle i to dimension 2i, and its cosine to dimension 2i + 1."""

    def add_to(self, embeddings: Tensor, places: Tensor) -> Tensor:
        d_model = embeddings.size(-1)
        angle = angles(places, d_model)
        waves = torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(1)[:, :d_model]
        return embeddings + waves.to(embeddings.dtype)


class Learned(Positions):
    """Adds a trained vector for each position. Positions past the table share its last row."""

    def __init__(self, rows: int, d_model: int) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, d_model)

    def add_to(self, embeddings: Tensor, places: Tensor) -> Tensor:
        vectors = self.table(places.clamp(max=self.table.num_embeddings - 1))
        return embeddings + vectors * self.table.embedding_dim**0.5  # on the tokens' scale


class Rotary(Positions):
    """Turns queries and keys by their positions, so a score depends on the distance between."""

    def __init__(self, d_k: int) -> None:
        super().__init__()
        if d_k % 2:
            raise ValueError(f"rotary positions need an even d_model / heads, not {d_k}")
        self.d_k = d_k

    def self_sight(self, mask: Tensor, places: Tensor) -> Sight:
        angle = angles(places, self.d_k)
        signed = torch.cat([-angle, angle], dim=-1)
        sin, cos = signed.sin(), signed.cos()

        def rotate(vectors: Tensor) -> Tensor:
            """A vector's halves (x, y) become (x cos − y sin, y cos + x sin)."""
            swapped = vectors.roll(self.d_k // 2, dims=-1)
            return torch.addcmul(vectors * cos, swapped, sin).to(vectors.dtype)

        return Sight(mask, rotate=rotate)


class Relative(Positions):
    """Each head subtracts slope × distance from its scores. The slopes are 2, 2, 1, 1, ½, ...

    In cross-attention, the query that predicts token t measures from source token t in even
    heads, and from the t-th source token from the end in odd heads.
    """

    slopes: Tensor
    mirrored: Tensor

    def __init__(self, heads: int) -> None:
        super().__init__()
        head = torch.arange(heads).view(1, heads, 1, 1)
        self.register_buffer("slopes", 2.0 ** (1 - head // 2), persistent=False)
        self.register_buffer("mirrored", head % 2 == 1, persistent=False)

    def self_sight(self, mask: Tensor, places: Tensor) -> Sight:
        return self._measured_from(places.unsqueeze(1), mask)

    def cross_sight(self, mask: Tensor, places: Tensor) -> Sight:
        last_word = mask.sum(dim=-1, keepdim=True) - 2  # the source ends with </s>
        offsets = places.unsqueeze(1)
        return self._measured_from(torch.where(self.mirrored, last_word - offsets, offsets), mask)

    def _measured_from(self, anchors: Tensor, mask: Tensor) -> Sight:
        keys = torch.arange(mask.size(-1), device=mask.device)
        return Sight(mask, bias=-self.slopes * (anchors - keys).abs())


def make_positions(scheme: str, d_model: int, heads: int, learned_rows: int) -> Positions:
    match scheme:
        case "sinusoidal":
            return Sinusoidal()
        case "learned":
            return Learned(learned_rows, d_model)
        case "rotary":
            return Rotary(d_model // heads)
        case "relative":
            return Relative(heads)
        case "none":
            return Positions()
    raise ValueError(f"unknown position scheme {scheme!r}")
