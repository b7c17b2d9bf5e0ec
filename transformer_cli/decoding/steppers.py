"""Ways to ask the model for the next token. A search works with any of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from transformer_cli.fast.topk import top_k
from transformer_cli.model.cache import LayerCache
from transformer_cli.model.masks import nothing_hidden
from transformer_cli.model.transformer import Transformer
from transformer_cli.text.tokenizers import END


class Stepper(ABC):
    """It has a row for each hypothesis. At first that is one for each sentence."""

    device: torch.device

    @abstractmethod
    def log_probs(self, prefixes: Tensor) -> Tensor:
        """(hypothesis, target) ids to (hypothesis, vocabulary) for the token after each."""

    @abstractmethod
    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        """Goes on with these rows. `sentences` says which remain, and is None if all do."""

    def best_tokens(self, prefixes: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The log-probabilities and ids of the likeliest. <pad> and <s> are never among them."""
        allowed = self.log_probs(prefixes)[:, END:]
        log_probs, tokens = top_k(allowed, min(count, allowed.size(1)))
        return log_probs, tokens + END


class WholeModelStepper(Stepper):
    """Runs the whole model at every step, so it is right for any edit to it."""

    def __init__(self, model: Transformer, source: Tensor, source_mask: Tensor) -> None:
        self.model, self.source, self.source_mask = model, source, source_mask
        self.device = source.device

    def log_probs(self, prefixes: Tensor) -> Tensor:
        return self.model(self.source, prefixes, self.source_mask)[:, -1]

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        self.source, self.source_mask = self.source[hypotheses], self.source_mask[hypotheses]


class TextbookStepper(WholeModelStepper):
    """Encodes once. Runs the decoder over the whole prefix, and uses only the last row."""

    def __init__(self, model: Transformer, source: Tensor, source_mask: Tensor) -> None:
        super().__init__(model, source, source_mask)
        self.memory = model.encode(source, source_mask)

    def log_probs(self, prefixes: Tensor) -> Tensor:
        vectors = self.model.decode(self.memory, self.source_mask, prefixes)
        state = self.model.generator.start(self.source, self.memory, self.source_mask)
        if state is None:  # an output layer that remembers nothing needs no earlier rows
            vectors, prefixes = vectors[:, -1:], prefixes[:, -1:]
        return self.model.generator(vectors, prefixes, state)[:, -1]

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        super().keep(hypotheses, sentences)
        self.memory = self.memory[hypotheses]


class CachedStepper(Stepper):
    """Runs the decoder on the newest token alone. The KV cache holds what it needs of the rest."""

    def __init__(
        self, model: Transformer, source: Tensor, source_mask: Tensor, shares_memory: bool = False
    ) -> None:
        """With `shares_memory`, the hypotheses of a sentence have one row of memory between them.

        Only `fused_attention` allows that.
        """
        if source_mask.all():  # no sentence is padded
            source_mask = nothing_hidden(source_mask.shape, source.device)
        self.model, self.source_mask, self.shares_memory = model, source_mask, shares_memory
        self.device = source.device
        self.memory = model.encode(source, source_mask)
        self.cache = [LayerCache() for _ in model.decoder.layers]
        self.state = model.generator.start(source, self.memory, source_mask)

    def log_probs(self, prefixes: Tensor) -> Tensor:
        newest = prefixes[:, self.cache[0].target.length :]
        vectors = self.model.decode(self.memory, self.source_mask, newest, cache=self.cache)
        self.memory = self.memory[:, :0]  # the cache now has all of it
        return self.model.generator(vectors, newest, self.state)[:, -1]

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        for layer in self.cache:
            layer.target.keep(hypotheses)
        if self.state:
            self.state.keep(hypotheses)
        memory_rows = sentences if self.shares_memory else hypotheses
        if memory_rows is not None:
            self.memory, self.source_mask = self.memory[memory_rows], self.source_mask[memory_rows]
            for layer in self.cache:
                layer.memory.keep(memory_rows)


class EnsembleStepper(Stepper):
    """Several models that decode as one."""

    def __init__(self, members: Sequence[Stepper]) -> None:
        self.members, self.device = members, members[0].device

    def log_probs(self, prefixes: Tensor) -> Tensor:
        return mean_of([member.log_probs(prefixes) for member in self.members])

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        for member in self.members:
            member.keep(hypotheses, sentences)


def mean_of(log_probs: Sequence[Tensor]) -> Tensor:
    """An ensemble gives a token the mean of its members' probabilities."""
    total = log_probs[0]
    for other in log_probs[1:]:
        total = torch.logaddexp(total, other)
    return total - math.log(len(log_probs)) if len(log_probs) > 1 else total
