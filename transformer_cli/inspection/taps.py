"""Listening in on the model while it runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from transformer_cli.model.attention import Glimpse, MultiHeadAttention
from transformer_cli.model.transformer import Transformer
from transformer_cli.tasks.batches import Batch

KINDS = ("encoder", "decoder", "cross")


@contextmanager
def tapped(model: Transformer) -> Iterator[dict[str, list[Glimpse]]]:
    """Collects every attention call made inside the block, by kind and in order."""
    glimpses: dict[str, list[Glimpse]] = {kind: [] for kind in KINDS}
    blocks = {
        name: block
        for name, block in model.named_modules()
        if isinstance(block, MultiHeadAttention)
    }
    for name, block in blocks.items():
        kind = "cross" if name.endswith("cross_attention") else name.partition(".")[0]
        block.tap = glimpses[kind].append
    try:
        yield glimpses
    finally:
        for block in blocks.values():
            block.tap = None


def watch_forward(model: Transformer, batch: Batch) -> dict[str, list[Glimpse]]:
    """One glimpse for each layer, from a teacher-forced pass."""
    with tapped(model) as glimpses:
        model(batch.source, batch.target, batch.source_mask, batch.target_mask)
    return glimpses
