"""Two ways to ask the model for the next token. A search works with either."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from transformer_cli.model import masks
from transformer_cli.model.cache import DecoderCache
from transformer_cli.model.transformer import Transformer
from transformer_cli.tasks.vocabulary import PAD, START


class Hypothesis(NamedTuple):
    ids: list[int]  # without <s> and </s>
    logprob: float
    finished: bool  # False if the length limit came before </s>


class Stepper(ABC):
    """Holds a batch's memory. Every sentence has equally many hypotheses, in adjacent rows."""

    def __init__(self, model: Transformer, source: Tensor, source_mask: Tensor) -> None:
        self.model = model
        self.source_mask = source_mask
        self.memory = model.encode(source, source_mask)

    def start(self) -> Tensor:
        return torch.full((len(self.memory), 1), START, device=self.memory.device)

    def log_probs(self, prefixes: Tensor) -> Tensor:
        """(hypothesis, target) ids to (hypothesis, vocabulary) for the token after each."""
        log_probs = self.model.generator(self._newest_vectors(prefixes))
        log_probs[:, PAD] = log_probs[:, START] = -math.inf  # neither can be part of an output
        return log_probs

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        """Goes on with these rows only. `sentences` is None when all of them go on."""
        if sentences is not None:
            self.memory, self.source_mask = self.memory[sentences], self.source_mask[sentences]

    @abstractmethod
    def _newest_vectors(self, prefixes: Tensor) -> Tensor: ...


class TextbookStepper(Stepper):
    """Runs the decoder over the whole prefix at every step, and uses only the last row."""

    def _newest_vectors(self, prefixes: Tensor) -> Tensor:
        each = len(prefixes) // len(self.memory)
        memory = self.memory.repeat_interleave(each, dim=0)
        source_mask = self.source_mask.repeat_interleave(each, dim=0)
        causal = masks.subsequent_mask(prefixes.size(1), prefixes.device)
        return self.model.decode(memory, source_mask, prefixes, causal)[:, -1]


class CachedStepper(Stepper):
    """Runs the decoder on the newest token alone."""

    def __init__(self, model: Transformer, source: Tensor, source_mask: Tensor) -> None:
        super().__init__(model, source, source_mask)
        self.cache = DecoderCache(len(model.decoder.layers))

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        super().keep(hypotheses, sentences)
        self.cache.keep_hypotheses(hypotheses)
        if sentences is not None:
            self.cache.keep_sentences(sentences)

    def _newest_vectors(self, prefixes: Tensor) -> Tensor:
        last_causal_row = self.source_mask.new_ones(1, 1, prefixes.size(1))
        newest = prefixes[:, -1:]
        vectors = self.model.decode(
            self.memory, self.source_mask, newest, last_causal_row, self.cache
        )
        return vectors[:, -1]
