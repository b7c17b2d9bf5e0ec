"""Trying a trick against the plain code, on a narrow model with random weights."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

import torch
from torch import Tensor

from transformer_cli.data.batches import Batch, make_batch
from transformer_cli.model.building import build_model
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.transformer import Transformer
from transformer_cli.provenance import edits, registry
from transformer_cli.system.devices import CPU, seeded
from transformer_cli.text.pairs import Pair
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.text.tokenizers import RESERVED, Characters

TOKENS = Characters(list("abcdefABC12-"))
D_K = 8


def probe_length() -> int:
    """Code that is not ours may act only on long sentences, as a sliding window does."""
    return 300 if edits.edited_files() or registry.PARTS else 9


def probe(config: ModelConfig) -> tuple[Transformer, Batch]:
    """A narrow model, and a batch of two pairs. One source is padded, and neither target is."""
    length = probe_length()
    narrow = replace(config, d_model=D_K * config.heads, d_ff=D_K, d_k="auto")
    vocabulary = Preprocessor(TOKENS, TOKENS, copies=config.pointer).vocabulary
    with seeded(0), torch.no_grad():
        model = build_model(narrow, vocabulary, length)
        for parameter in model.parameters():  # biases of 0 and gains of 1 would hide differences
            parameter.add_(torch.randn_like(parameter), alpha=0.2)
    random, ids = Random(0), range(len(RESERVED), len(TOKENS))
    pairs = [
        Pair(random.choices(ids, k=source_length), random.choices(ids, k=length))
        for source_length in (length, length // 2)
    ]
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
