"""The unedited model's training pass, with the same weights and fewer copies.

Vectors are laid out position first, as (position × batch, d_model). The heads of all sentences
then form one stack of matrices without being copied.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from transformer_cli import model_code
from transformer_cli.data.batches import Batch
from transformer_cli.fast.attention import SHORT_SENTENCE
from transformer_cli.fast.dropout import keep_factors
from transformer_cli.model.attention import MultiHeadAttention
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.positions import angles
from transformer_cli.model.transformer import Decoder, Encoder, Transformer

# Any other setting must have its default.
HEEDED = (
    *("d_model", "heads", "d_ff", "encoder_layers", "decoder_layers", "dropout", "inner_dropout"),
    *("positions", "tie_embeddings", "quiet_start", "scale_embeddings"),
)


def has_twin(config: ModelConfig) -> bool:
    plain = replace(ModelConfig(), **{name: getattr(config, name) for name in HEEDED})
    return model_code.is_stock() and config == plain and config.positions != "relative"


class Twin:
    def __init__(
        self, model: Transformer, after_layer: Callable[[Tensor], None] = lambda _: None
    ) -> None:
        self.model, self.after_layer, self.config = model, after_layer, model.config
        self.heads, self.d_k = self.config.heads, self.config.d_model // self.config.heads

    def suits(self, batch: Batch) -> bool:
        """Elsewhere torch's attention kernel is the better choice."""
        is_short = max(batch.source.size(1), batch.target.size(1)) <= SHORT_SENTENCE
        return is_short and batch.source.is_cpu and not torch.is_autocast_enabled("cpu")

    def real_vectors(self, batch: Batch) -> Tensor:
        """The decoder's output where there is a label, in the order of `batch.real`."""
        sentences, length = batch.target.shape
        padding = torch.where(batch.source_mask, 0.0, -math.inf).repeat_interleave(self.heads, 0)
        future = torch.full((length, length), -math.inf).triu_(1)  # the padding lies there too
        memory = self._stack(self.model.encoder, batch.source, padding)
        vectors = self._stack(self.model.decoder, batch.target, future, memory, padding)
        return vectors.index_select(0, batch.real % length * sentences + batch.real // length)

    def _stack(
        self,
        stack: Encoder | Decoder,
        tokens: Tensor,
        mask: Tensor,
        memory: Tensor | None = None,
        padding: Tensor | None = None,
    ) -> Tensor:
        (sentences, length), embeddings = tokens.shape, stack.embeddings
        positions, by_head = torch.arange(length), (-1, sentences * self.heads, self.d_k)
        x = functional.embedding(tokens, embeddings.table.weight, sparse=True) * embeddings.scale
        x = embeddings.dropout(embeddings.positions.add_to(x, positions))
        x = x.transpose(0, 1).flatten(0, 1)
        turns = self._turns(positions) if self.config.positions == "rotary" else None

        def added(x: Tensor, branch: Tensor) -> Tensor:
            return x + self._dropped(branch, self.config.dropout, sentences)

        layer: Any
        for layer in stack.layers:
            block, normed = layer.self_attention, layer.self_norm(x)
            if turns is None:
                query, key = block.query(normed), block.key(normed)
            else:
                query, key = (self._turned(m, normed, turns) for m in (block.query, block.key))
            parts = (query, key, block.value(normed))
            x = added(x, self._attend(block, mask, *(t.view(by_head) for t in parts)))
            if memory is not None and padding is not None:
                block = layer.cross_attention
                parts = (block.query(layer.cross_norm(x)), block.key(memory), block.value(memory))
                x = added(x, self._attend(block, padding, *(t.view(by_head) for t in parts)))
            feed = layer.feed_forward
            inner = feed.expand(layer.feed_norm(x)).relu_()
            x = added(x, feed.contract(self._dropped(inner, feed.dropout.p, sentences)))
            self.after_layer(x)
        return stack.norm(x)

    def _turns(self, positions: Tensor) -> Tensor:
        angle = angles(positions, self.d_k).repeat(1, self.heads).unsqueeze(1)
        return torch.complex(angle.cos(), angle.sin())

    def _turned(self, linear: nn.Linear, x: Tensor, turns: Tensor) -> Tensor:
        """Rotary positions as a complex product. The values that turn together are put side by
        side, in queries and keys alike, which leaves their dot products as they were."""
        weight, bias = (
            tensor.unflatten(0, (self.heads, 2, -1)).transpose(1, 2).flatten(0, 2)
            for tensor in (linear.weight, linear.bias)
        )
        pairs = functional.linear(x, weight, bias).view(len(turns), -1, turns.size(2), 2)
        return torch.view_as_real(torch.view_as_complex(pairs) * turns)

    def _attend(
        self, block: MultiHeadAttention, mask: Tensor, query: Tensor, key: Tensor, value: Tensor
    ) -> Tensor:
        """Each of the three is (position, batch × heads, d_k)."""
        scores = torch.bmm(query.transpose(0, 1), key.permute(1, 2, 0))
        weights = torch.add(mask, scores, alpha=self.d_k**-0.5).softmax(dim=-1)
        heads = torch.bmm(block.dropout(weights), value.transpose(0, 1))
        return block.output(heads.transpose(0, 1).reshape(-1, self.config.d_model))

    def _dropped(self, x: Tensor, rate: float, sentences: int) -> Tensor:
        """The draws are made sentence first, so that they are those of the plain code."""
        if not (self.model.training and rate):
            return x
        factors = keep_factors((sentences, len(x) // sentences, x.size(1)), rate).transpose(0, 1)
        return (x.view(factors.shape) * factors).view(x.shape)
