"""Listening in on the model's attention while it runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

from transformer_cli.data.batches import Batch
from transformer_cli.fast.attention import fused_attention
from transformer_cli.model.attention import MultiHeadAttention, attention
from transformer_cli.model.transformer import Transformer

KINDS = ("encoder", "decoder", "cross")


class AttentionCall(NamedTuple):
    query: Tensor
    key: Tensor
    value: Tensor
    mask: Tensor
    output: Tensor
    weights: Tensor


@contextmanager
def tapped(model: Transformer) -> Iterator[dict[str, list[AttentionCall]]]:
    """Collects every attention call made inside the block, by kind and in order."""
    calls: dict[str, list[AttentionCall]] = {kind: [] for kind in KINDS}
    blocks = {
        n: block for n, block in model.named_modules() if isinstance(block, MultiHeadAttention)
    }
    before = {block: block.attention for block in blocks.values()}
    for name, block in blocks.items():
        kind = "cross" if name.endswith("cross_attention") else name.partition(".")[0]
        plain = attention if block.attention is fused_attention else block.attention
        block.attention = partial(_recorded, plain, calls[kind])
    try:
        yield calls
    finally:
        for block, function in before.items():
            block.attention = function


def watch_forward(model: Transformer, batch: Batch) -> dict[str, list[AttentionCall]]:
    """One call for each layer, from a teacher-forced pass."""
    with tapped(model) as calls:
        model(*batch.inputs)
    return calls


def _recorded(
    function: Callable[..., Any], calls: list[AttentionCall], *inputs: Any, **options: Any
) -> Any:
    results = function(*inputs, **options)
    calls.append(AttentionCall(*inputs[:4], *results))
    return results
