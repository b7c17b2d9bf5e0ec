"""The whole model (figure 1 of the paper): embeddings, encoder, decoder and generator."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from transformer_cli.model import masks
from transformer_cli.model.ablations import ablate
from transformer_cli.model.attention import MultiHeadAttention
from transformer_cli.model.cache import LayerCache
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.generator import Generator
from transformer_cli.model.layers import DecoderLayer, EncoderLayer, FeedForward
from transformer_cli.model.positions import SCHEMES

QUIET_EMBEDDING = 0.35  # its deviation once scaled: half that of a position wave
QUIET_BRANCH = 0.1


class Transformer(nn.Module):
    """Training calls `forward`. Generation calls `encode` once and `decode` for each token."""

    def __init__(
        self, config: ModelConfig, src_vocab: int, tgt_vocab: int | None, longest: int
    ) -> None:
        """Without `tgt_vocab`, the sides share a vocabulary. `longest` sizes learned positions."""
        super().__init__()
        self.config = config
        source = Embeddings(config, src_vocab, longest)
        target = Embeddings(config, tgt_vocab or src_vocab, longest)
        generator = Generator(config.d_model, tgt_vocab or src_vocab)
        if config.tie_embeddings:  # section 3.4
            if not tgt_vocab:
                target.table.weight = source.table.weight
            generator.projection.weight = target.table.weight
        self.encoder = Encoder(config, source)
        self.decoder = Decoder(config, target)
        self.generator = generator
        ablate(self)
        initialize(self, config.quiet_start)

    def forward(
        self, src: Tensor, tgt: Tensor, src_mask: Tensor, tgt_mask: Tensor | None = None
    ) -> Tensor:
        """Log-probabilities of the token after each of `tgt`: (batch, target, vocabulary)."""
        return self.generator(self.decode(self.encode(src, src_mask), src_mask, tgt, tgt_mask))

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


class Embeddings(nn.Module):
    """A learned vector for each token, times √d_model (section 3.4), with its position added."""

    def __init__(self, config: ModelConfig, vocabulary: int, longest: int) -> None:
        super().__init__()
        self.table = nn.Embedding(vocabulary, config.d_model)
        self.scale = math.sqrt(config.d_model)
        self.positions = SCHEMES[config.positions](config, longest)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.dropout(self.positions.add_to(self.table(tokens) * self.scale, positions))


class Encoder(nn.Module):
    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__()
        self.embeddings = embeddings
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.norm = nn.LayerNorm(config.d_model)
        self.padding_mask = masks.for_all_heads

    def forward(self, src: Tensor, src_mask: Tensor) -> Tensor:
        positions = torch.arange(src.size(1), device=src.device)
        mask = self.padding_mask(src_mask)
        order = self.embeddings.positions.self_order(mask, positions)
        x = self.embeddings(src, positions)
        for layer in self.layers:
            x = layer(x, mask, order)
        return self.norm(x)


class Decoder(nn.Module):
    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__()
        self.embeddings = embeddings
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.norm = nn.LayerNorm(config.d_model)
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
        start = cache[0].target.length if cache else 0
        end = start + tgt.size(1)
        positions = torch.arange(start, end, device=tgt.device)
        self_mask = masks.for_all_heads(self.causal_mask(end, tgt.device, start))
        if tgt_mask is not None:
            self_mask = self_mask & self.padding_mask(tgt_mask)
        cross_mask = self.padding_mask(src_mask)
        self_order = self.embeddings.positions.self_order(self_mask, positions)
        cross_order = self.embeddings.positions.cross_order(cross_mask, positions)
        x = self.embeddings(tgt, positions)
        for index, layer in enumerate(self.layers):
            own_cache = cache[index] if cache else None
            x = layer(x, memory, self_mask, cross_mask, self_order, cross_order, own_cache)
        return self.norm(x)


def initialize(model: Transformer, quiet_start: bool) -> None:
    """Xavier-uniform matrices.

    A quiet start keeps token vectors below the position signal and shrinks what each residual
    branch first adds, so that early steps are not spent undoing noise.
    """
    modules = list(model.modules()) if quiet_start else []
    tables = {m.weight for m in modules if isinstance(m, nn.Embedding)}
    branch_ends = {m.output.weight for m in modules if isinstance(m, MultiHeadAttention)}
    branch_ends |= {m.contract.weight for m in modules if isinstance(m, FeedForward)}
    for parameter in model.parameters():
        if parameter in tables:
            nn.init.normal_(parameter, std=QUIET_EMBEDDING / math.sqrt(parameter.size(1)))
        elif parameter.dim() == 2:
            nn.init.xavier_uniform_(parameter, gain=QUIET_BRANCH if parameter in branch_ends else 1)
