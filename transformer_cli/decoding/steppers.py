"""Ways to ask the model for the next token. A search works with any of them."""

import torch
from torch import Tensor

from transformer_cli import model_code
from transformer_cli.data.tokenizers import END, START
from transformer_cli.fast.cache import RoomyKeyValues
from transformer_cli.fast.topk import top_k
from transformer_cli.model.cache import KeyValues, LayerCache
from transformer_cli.model.transformer import Transformer


class Stepper:
    """Runs the whole model at every step. It keeps a row of `context` for each hypothesis."""

    def __init__(self, model: Transformer, source: Tensor, source_mask: Tensor) -> None:
        self.model, self.context, self.source_mask = model, source, source_mask

    def start(self) -> Tensor:
        return torch.full((len(self.context), 1), START, device=self.context.device)

    def log_probs(self, prefixes: Tensor) -> Tensor:
        """(hypothesis, target) ids to (hypothesis, vocabulary) for the token after each."""
        return self.model(self.context, prefixes, self.source_mask)[:, -1]

    def best_tokens(self, prefixes: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The log-probabilities and ids of the likeliest. <pad> and <s> are never among them."""
        allowed = self.log_probs(prefixes)[:, END:]
        log_probs, tokens = top_k(allowed, min(count, allowed.size(1)))
        return log_probs, tokens + END

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        """Goes on with these rows. `sentences` says which remain, and is None if all do."""
        self.context, self.source_mask = self.context[hypotheses], self.source_mask[hypotheses]


class TextbookStepper(Stepper):
    """Encodes once. Runs the decoder over the whole prefix, and uses only the last row."""

    def __init__(self, model: Transformer, source: Tensor, source_mask: Tensor) -> None:
        super().__init__(model, model.encode(source, source_mask), source_mask)

    def log_probs(self, prefixes: Tensor) -> Tensor:
        vectors = self.model.decode(self.context, self.source_mask, prefixes)
        return self.model.generator(vectors[:, -1])


class CachedStepper(TextbookStepper):
    """Runs the decoder on the newest token alone."""

    def __init__(self, model: Transformer, source: Tensor, source_mask: Tensor) -> None:
        super().__init__(model, source, source_mask)
        growing = KeyValues if model_code.EDITS else RoomyKeyValues
        self.cache = [LayerCache(growing(), KeyValues()) for _ in model.decoder.layers]

    def log_probs(self, prefixes: Tensor) -> Tensor:
        newest = prefixes[:, self.cache[0].target.length :]
        vectors = self.model.decode(self.context, self.source_mask, newest, cache=self.cache)
        self.context = self.context[:, :0]  # the cache now has all of the memory
        return self.model.generator(vectors[:, -1])

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        for layer in self.cache:
            layer.target.keep(hypotheses)
        if (rows := self._memory_rows(hypotheses, sentences)) is not None:
            super().keep(rows, sentences)
            for layer in self.cache:
                layer.memory.keep(rows)

    def _memory_rows(self, hypotheses: Tensor, sentences: Tensor | None) -> Tensor | None:
        return hypotheses


class SharedMemoryStepper(CachedStepper):
    """Keeps one memory for all the hypotheses of a sentence. Only `fused_attention` allows it."""

    def _memory_rows(self, hypotheses: Tensor, sentences: Tensor | None) -> Tensor | None:
        return sentences
