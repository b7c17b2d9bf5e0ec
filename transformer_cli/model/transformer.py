"""The whole model (figure 1 of the paper): embeddings, encoder, decoder and generator."""

import math

import torch
from torch import Tensor, nn

from transformer_cli.model.attention import MultiHeadAttention
from transformer_cli.model.cache import DecoderCache
from transformer_cli.model.dropout import Dropout
from transformer_cli.model.layers import DecoderLayer, EncoderLayer, FeedForward, LayerSizes
from transformer_cli.model.masks import for_all_heads
from transformer_cli.model.positions import Positions, make_positions

QUIET_EMBEDDING = 0.35  # its deviation once scaled: half that of a position wave
QUIET_BRANCH = 0.1


class Embeddings(nn.Module):
    """A learned vector for each token, multiplied by √d_model, with its position added."""

    def __init__(self, vocabulary: int, sizes: LayerSizes, positions: Positions) -> None:
        super().__init__()
        self.table = nn.Embedding(vocabulary, sizes.d_model)
        self.positions = positions
        self.dropout = Dropout(sizes.dropout)

    def forward(self, tokens: Tensor, places: Tensor) -> Tensor:
        x = self.table(tokens) * math.sqrt(self.table.embedding_dim)
        return self.dropout(self.positions.add_to(x, places))


class Encoder(nn.Module):
    def __init__(self, embeddings: Embeddings, sizes: LayerSizes, layers: int) -> None:
        super().__init__()
        self.embeddings = embeddings
        self.layers = nn.ModuleList(EncoderLayer(sizes) for _ in range(layers))
        self.norm = nn.LayerNorm(sizes.d_model)

    def forward(self, src: Tensor, src_mask: Tensor) -> Tensor:
        places = torch.arange(src.size(1), device=src.device)
        sight = self.embeddings.positions.self_sight(for_all_heads(src_mask), places)
        x = self.embeddings(src, places)
        for layer in self.layers:
            x = layer(x, sight)
        return self.norm(x)


class Decoder(nn.Module):
    def __init__(self, embeddings: Embeddings, sizes: LayerSizes, layers: int) -> None:
        super().__init__()
        self.embeddings = embeddings
        self.layers = nn.ModuleList(DecoderLayer(sizes) for _ in range(layers))
        self.norm = nn.LayerNorm(sizes.d_model)

    def forward(
        self,
        memory: Tensor,
        src_mask: Tensor,
        tgt: Tensor,
        tgt_mask: Tensor,
        cache: DecoderCache | None,
    ) -> Tensor:
        start = cache.length if cache else 0
        places = torch.arange(start, start + tgt.size(1), device=tgt.device)
        self_sight = self.embeddings.positions.self_sight(for_all_heads(tgt_mask), places)
        cross_sight = self.embeddings.positions.cross_sight(for_all_heads(src_mask), places)
        x = self.embeddings(tgt, places)
        for index, layer in enumerate(self.layers):
            x = layer(x, memory, self_sight, cross_sight, cache.layers[index] if cache else None)
        return self.norm(x)


class Generator(nn.Module):
    """Turns the decoder's vector at a position into log-probabilities of the next token."""

    def __init__(self, d_model: int, vocabulary: int) -> None:
        super().__init__()
        self.projection = nn.Linear(d_model, vocabulary)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.projection(x)
        in_place = logits.is_cpu and not logits.requires_grad  # spares decoding its largest copy
        return torch.log_softmax(logits, dim=-1, out=logits if in_place else None)


class Transformer(nn.Module):
    """Training calls `forward`. Generation calls `encode` once and `decode` for each token."""

    def __init__(self, encoder: Encoder, decoder: Decoder, generator: Generator) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder
        self.generator = generator

    def forward(self, src: Tensor, tgt: Tensor, src_mask: Tensor, tgt_mask: Tensor) -> Tensor:
        """Log-probabilities of the token after each of `tgt`: (batch, target, vocabulary)."""
        return self.generator(self.decode(self.encode(src, src_mask), src_mask, tgt, tgt_mask))

    def encode(
        self,
        src: Tensor,  # (batch, source)
        src_mask: Tensor,  # (batch, 1, source)
    ) -> Tensor:
        """The memory: (batch, source, d_model)."""
        return self.encoder(src, src_mask)

    def decode(
        self,
        memory: Tensor,  # (batch, source, d_model)
        src_mask: Tensor,  # (batch, 1, source)
        tgt: Tensor,  # (batch, target); with a cache, only the tokens that it lacks
        tgt_mask: Tensor,  # (batch, query, key); with a cache, only those tokens' rows
        cache: DecoderCache | None = None,
    ) -> Tensor:
        """A vector for each of `tgt`: (batch, target, d_model)."""
        return self.decoder(memory, src_mask, tgt, tgt_mask, cache)


def make_model(
    src_vocab: int,
    tgt_vocab: int,
    d_model: int = 512,
    d_ff: int = 2048,
    h: int = 8,
    dropout: float = 0.1,
    *,
    encoder_layers: int = 2,
    decoder_layers: int = 2,
    inner_dropout: float | None = None,
    tie_embeddings: bool = False,
    positions: str = "sinusoidal",
    learned_positions: int = 512,
    quiet_start: bool = False,
) -> Transformer:
    """A Transformer with fresh weights. `h` is the number of heads, as in the paper."""
    inner_dropout = dropout if inner_dropout is None else inner_dropout
    sizes = LayerSizes(d_model, d_ff, h, dropout, inner_dropout)
    source, target = (
        Embeddings(vocabulary, sizes, make_positions(positions, d_model, h, learned_positions))
        for vocabulary in (src_vocab, tgt_vocab)
    )
    generator = Generator(d_model, tgt_vocab)
    if tie_embeddings:
        if src_vocab != tgt_vocab:
            raise ValueError("tied embeddings need one vocabulary for source and target")
        generator.projection.weight = target.table.weight = source.table.weight
    encoder = Encoder(source, sizes, encoder_layers)
    decoder = Decoder(target, sizes, decoder_layers)
    model = Transformer(encoder, decoder, generator)
    initialize(model, quiet_start)
    return model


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
