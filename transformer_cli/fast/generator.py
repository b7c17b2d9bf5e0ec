"""Generators that spare decoding its largest copy, or the softmax altogether."""

import torch
from torch import Tensor

from transformer_cli import model_code
from transformer_cli.model.generator import Generator
from transformer_cli.model.transformer import Transformer


class InPlaceGenerator(Generator):
    def forward(self, x: Tensor) -> Tensor:
        logits = self.projection(x)
        in_place = logits.is_cpu and not logits.requires_grad
        return torch.log_softmax(logits, dim=-1, out=logits if in_place else None)


class RankingGenerator(Generator):
    """Logits put the tokens in the same order, which is all that greedy search needs."""

    def forward(self, x: Tensor) -> Tensor:
        return self.projection(x)


def use_fast_generator(model: Transformer, needs_logprobs: bool = True) -> None:
    """Only for the stock model: a user's hook might keep the logits."""
    if model_code.is_stock():
        model.generator.__class__ = InPlaceGenerator if needs_logprobs else RankingGenerator
