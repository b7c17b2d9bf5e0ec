"""Listening in on the model while it runs: on its attention, and on the output of each part."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from transformer_cli.data.batches import Batch
from transformer_cli.fast.attention import fused_attention
from transformer_cli.model.attention import MultiHeadAttention, attention
from transformer_cli.model.transformer import Transformer


class AttentionCall(NamedTuple):
    query: Tensor
    key: Tensor
    value: Tensor
    mask: Tensor
    bias: Tensor | None
    scores: Tensor | None  # what its softmax was given, if it has one
    output: Tensor
    weights: Tensor


class _SoftmaxListener(TorchFunctionMode):
    """The scores never leave an attention function. This hears them go into its softmax."""

    scores: Tensor | None = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func in (Tensor.softmax, torch.softmax, functional.softmax) and args:
            self.scores = args[0]
        return func(*args, **kwargs or {})


def attention_blocks(model: Transformer) -> dict[str, list[MultiHeadAttention]]:
    """By kind, and then by layer. A model without cross-attention lacks that kind."""
    blocks: dict[str, list[MultiHeadAttention]] = {}
    for name, part in model.named_modules():
        if isinstance(part, MultiHeadAttention):
            kind = "cross" if name.endswith("cross_attention") else name.partition(".")[0]
            blocks.setdefault(kind, []).append(part)
    return blocks


@contextmanager
def recording(model: Transformer) -> Iterator[dict[str, list[AttentionCall]]]:
    """Collects every attention call made inside the block, by kind and in order."""
    calls: dict[str, list[AttentionCall]] = {}
    before = {}
    for kind, blocks in attention_blocks(model).items():
        calls[kind] = []
        for block in blocks:
            before[block] = block.attention
            # The fused kernel never has the weights, so the plain formula stands in for it.
            plain = attention if block.attention is fused_attention else block.attention
            block.attention = partial(_recorded, plain, calls[kind])
    try:
        yield calls
    finally:
        for block, function in before.items():
            block.attention = function


@contextmanager
def recording_outputs(model: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Collects what each part of the model last gave, by its name, as in decoder.layers.0."""
    outputs: dict[str, Tensor] = {}

    def keep(name: str, _part: nn.Module, _inputs: object, output: Tensor) -> None:
        outputs[name] = output

    with ExitStack() as hooks:
        for name, part in model.named_modules():
            hooks.enter_context(part.register_forward_hook(partial(keep, name)))
        yield outputs


def watch_forward(model: Transformer, batch: Batch) -> dict[str, list[AttentionCall]]:
    """One call for each layer, from a teacher-forced pass."""
    with recording(model) as calls:
        model(*batch.inputs)
    return calls


def _recorded(
    function: Callable[..., Any], calls: list[AttentionCall], *inputs: Any, **options: Any
) -> Any:
    with _SoftmaxListener() as listener:
        output, weights = function(*inputs, **options)
    query, key, value, mask, bias, *_ = inputs
    calls.append(AttentionCall(query, key, value, mask, bias, listener.scores, output, weights))
    return output, weights
