"""Trying a trick against the plain code, on a narrow model with random weights."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

import torch
from torch import Tensor

from transformer_cli import model_code, registry
from transformer_cli.data.batches import Batch, make_batch
from transformer_cli.data.examples import Pair
from transformer_cli.data.tokenizers import RESERVED
from transformer_cli.devices import CPU, seeded
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.transformer import Transformer

VOCABULARY = 16
D_K = 8
# Code that is not ours may act only on long sentences, as a sliding window does.
SHORT, LONG = 9, 300


def probe(config: ModelConfig, dropout: float = 0.0) -> tuple[Transformer, Batch]:
    """The batch has two pairs. One source is padded, and neither target is."""
    length = LONG if model_code.EDITS or registry.PARTS else SHORT
    narrow = replace(
        config, d_model=D_K * config.heads, d_ff=D_K, dropout=dropout, inner_dropout="auto"
    )
    with seeded(0), torch.no_grad():
        model = Transformer(narrow, VOCABULARY, None, length)
        for parameter in model.parameters():  # biases of 0 and gains of 1 would hide differences
            parameter.add_(torch.randn_like(parameter), alpha=0.2)
    random, words = Random(0), range(len(RESERVED), VOCABULARY)
    sizes = [(length, length), (length // 2, length)]
    pairs = [Pair(*(random.choices(words, k=size) for size in sides)) for sides in sizes]
    return model.eval(), make_batch(pairs, CPU)


def agree(plain: Callable[[], Tensor], trick: Callable[[], Tensor]) -> bool:
    results = []
    try:
        for work in (plain, trick):
            with seeded(0):
                results.append(work())
        gap, size = (results[0] - results[1]).abs().max(), results[0].abs().max()
        return bool(gap <= 1e-4 + 1e-5 * size)
    except Exception:  # if the fault is the plain code's own, it will show when that runs
        return False
