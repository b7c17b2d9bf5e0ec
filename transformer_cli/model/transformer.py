"""The whole model (figure 1 of the paper): an encoder, a decoder and an output layer."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from transformer_cli.model import masks
from transformer_cli.model.cache import LayerCache
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.embeddings import Embeddings
from transformer_cli.model.generator import OutputLayer
from transformer_cli.model.layers import DecoderLayer, EncoderLayer


class Transformer(nn.Module):
    """Training calls `forward`. Decoding calls `encode` once, and `decode` for each token."""

    def __init__(
        self, config: ModelConfig, source: Embeddings, target: Embeddings, generator: OutputLayer
    ) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config, source)
        self.decoder = Decoder(config, target)
        self.generator = generator

    def forward(
        self,
        src: Tensor,  # (batch, source)
        tgt: Tensor,  # (batch, target)
        src_mask: Tensor,  # (batch, 1, source)
        tgt_mask: Tensor | None = None,  # (batch, 1, target)
    ) -> Tensor:
        """Log-probabilities of the token after each of `tgt`: (batch, target, vocabulary)."""
        memory = self.encode(src, src_mask)
        vectors = self.decode(memory, src_mask, tgt, tgt_mask)
        state = self.generator.start(src, memory, src_mask)  # None, in the paper's model
        return self.generator(vectors, tgt, state)

    def encode(
        self,
        src: Tensor,  # (batch, source)
        src_mask: Tensor,  # (batch, 1, source), from masks.padding_mask
    ) -> Tensor:
        """The memory: (batch, source, d_model)."""
        return self.encoder(src, src_mask)

    def decode(
        self,
        memory: Tensor,  # (batch, source, d_model); empty once a cache holds it
        src_mask: Tensor,  # (batch, 1, source)
        tgt: Tensor,  # (batch, target); with a cache, only the newest tokens
        tgt_mask: Tensor | None = None,  # (batch, 1, target): what to hide besides the future
        cache: list[LayerCache] | None = None,
    ) -> Tensor:
        """A vector for each of `tgt`: (batch, target, d_model)."""
        return self.decoder(memory, src_mask, tgt, tgt_mask, cache)


class Encoder(nn.Module):
    """Turns each source token into a vector that knows its context."""

    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__()
        self.embeddings = embeddings
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.norm = nn.LayerNorm(config.d_model)
        self.window = config.window
        self.padding_mask = masks.for_all_heads  # an attribute, so that an ablation can swap it

    def forward(self, src: Tensor, src_mask: Tensor) -> Tensor:
        positions = torch.arange(src.size(1), device=src.device)
        mask = self.padding_mask(src_mask)
        if self.window:
            mask = mask & masks.window_mask(positions, src.size(1), self.window)
        order = self.embeddings.positions.self_order(mask, positions)

        x = self.embeddings(src, positions)
        for layer in self.layers:
            x = layer(x, mask, order)
        return self.norm(x)


class Decoder(nn.Module):
    """Turns each output token so far into a vector that says what should come next."""

    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__()
        self.embeddings = embeddings
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.norm = nn.LayerNorm(config.d_model)
        self.window = config.window
        self.padding_mask = masks.for_all_heads
        self.causal_mask: Callable[..., Tensor] = masks.subsequent_mask

    def forward(
        self,
        memory: Tensor,
        src_mask: Tensor,
        tgt: Tensor,
        tgt_mask: Tensor | None,
        cache: list[LayerCache] | None,
    ) -> Tensor:
        # With a cache, `tgt` goes on from the tokens that it already holds.
        start = cache[0].target.length if cache else 0
        end = start + tgt.size(1)
        positions = torch.arange(start, end, device=tgt.device)

        self_mask = masks.for_all_heads(self.causal_mask(end, tgt.device, start))
        if tgt_mask is not None:
            self_mask = self_mask & self.padding_mask(tgt_mask)
        if self.window:
            self_mask = self_mask & masks.window_mask(positions, end, self.window)
        cross_mask = self.padding_mask(src_mask)
        self_order = self.embeddings.positions.self_order(self_mask, positions)
        cross_order = self.embeddings.positions.cross_order(cross_mask, positions)

        x = self.embeddings(tgt, positions)
        for index, layer in enumerate(self.layers):
            layer_cache = cache[index] if cache else None
            x = layer(x, memory, self_mask, cross_mask, self_order, cross_order, layer_cache)
        return self.norm(x)
