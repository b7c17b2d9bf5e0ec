"""The layers of the encoder and decoder (sections 3.1 and 3.3 of the paper).

Each sub-layer is a pre-norm residual branch: x + dropout(sublayer(norm(x))).
"""

from dataclasses import dataclass

from torch import Tensor, nn

from transformer_cli.model.attention import CrossAttention, SelfAttention, Sight
from transformer_cli.model.cache import LayerCache
from transformer_cli.model.dropout import Dropout


@dataclass(frozen=True)
class LayerSizes:
    d_model: int
    d_ff: int
    heads: int
    dropout: float  # on the embeddings and on each residual branch
    inner_dropout: float  # on attention weights and inside the feed-forward block


class FeedForward(nn.Module):
    """Two linear maps with a ReLU between, applied to each position on its own."""

    def __init__(self, d_model: int, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.expand = nn.Linear(d_model, d_ff)
        self.dropout = Dropout(dropout)
        self.contract = nn.Linear(d_ff, d_model)

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(self.dropout(self.expand(x).relu()))


class EncoderLayer(nn.Module):
    def __init__(self, sizes: LayerSizes) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(sizes.d_model)
        self.self_attention = SelfAttention(sizes.d_model, sizes.heads, sizes.inner_dropout)
        self.feed_norm = nn.LayerNorm(sizes.d_model)
        self.feed_forward = FeedForward(sizes.d_model, sizes.d_ff, sizes.inner_dropout)
        self.dropout = Dropout(sizes.dropout)

    def forward(self, x: Tensor, sight: Sight) -> Tensor:
        x = x + self.dropout(self.self_attention(self.self_norm(x), sight))
        return x + self.dropout(self.feed_forward(self.feed_norm(x)))


class DecoderLayer(nn.Module):
    def __init__(self, sizes: LayerSizes) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(sizes.d_model)
        self.self_attention = SelfAttention(sizes.d_model, sizes.heads, sizes.inner_dropout)
        self.cross_norm = nn.LayerNorm(sizes.d_model)
        self.cross_attention = CrossAttention(sizes.d_model, sizes.heads, sizes.inner_dropout)
        self.feed_norm = nn.LayerNorm(sizes.d_model)
        self.feed_forward = FeedForward(sizes.d_model, sizes.d_ff, sizes.inner_dropout)
        self.dropout = Dropout(sizes.dropout)

    def forward(
        self,
        x: Tensor,
        memory: Tensor,
        self_sight: Sight,
        cross_sight: Sight,
        cache: LayerCache | None,
    ) -> Tensor:
        self_kv, src_kv = (cache.target, cache.memory) if cache else (None, None)
        x = x + self.dropout(self.self_attention(self.self_norm(x), self_sight, self_kv))
        x = x + self.dropout(self.cross_attention(self.cross_norm(x), memory, cross_sight, src_kv))
        return x + self.dropout(self.feed_forward(self.feed_norm(x)))
