"""Switching attention heads off, by hooks on the model as it is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError, excerpt
from transformer_cli.inspection.recording import attention_blocks
from transformer_cli.model.transformer import Transformer

PATTERN = re.compile(r"(encoder|decoder|cross|\*):(\d{1,4}|\*):(\d{1,4}|\*)")


class Head(NamedTuple):
    kind: str
    layer: int
    head: int


def all_heads(model: Transformer) -> list[Head]:
    return [
        Head(kind, layer, head)
        for kind, blocks in attention_blocks(model).items()
        for layer, block in enumerate(blocks)
        for head in range(block.heads)
    ]


def heads_named(model: Transformer, names: Iterable[str]) -> set[Head]:
    """Each name is KIND:LAYER:HEAD, where * means all."""
    heads, found = all_heads(model), set()
    for name in names:
        if not (parts := PATTERN.fullmatch(name)):
            raise InputError(
                f"`without_head` is {excerpt(name)}, but takes KIND:LAYER:HEAD, as in cross:1:0 or "
                "encoder:*:*. The kinds are encoder, decoder and cross."
            )
        kind, layer, number = parts.groups()
        matches = {
            head
            for head in heads
            if kind in ("*", head.kind)
            and (layer == "*" or int(layer) == head.layer)
            and (number == "*" or int(number) == head.head)
        }
        if not matches:
            last = {head.kind: f"{head.kind}:{head.layer}:{head.head}" for head in heads}
            raise InputError(
                f"`without_head`: the model has no head {name}. Layers and heads count from 0, and "
                f"its last ones are {', '.join(last.values())}."
            )
        found |= matches
    return found


@contextmanager
def switched_off(model: Transformer, by_row: Sequence[set[Head]]) -> Iterator[None]:
    """Each row of the batch goes without its own heads. A single set holds for every row."""
    with ExitStack() as hooks:
        for kind, blocks in attention_blocks(model).items():
            for layer, block in enumerate(blocks):
                heads = [Head(kind, layer, number) for number in range(block.heads)]
                is_on = torch.tensor([[head not in off for head in heads] for off in by_row])
                if not is_on.all():
                    hook = partial(_silence, is_on.to(next(block.parameters()).device))
                    hooks.enter_context(block.output.register_forward_pre_hook(hook))
        yield


@contextmanager
def without_heads(translator: Translator, names: Sequence[str]) -> Iterator[Translator]:
    """An ensemble's members do not number their heads alike, so this is one member alone."""
    translator.backend.models("`without_head`")
    alone = copy(translator.first_member())
    alone.drop_confidence()
    with switched_off(alone.model, [heads_named(alone.model, names)]):
        yield alone


def _silence(is_on: Tensor, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Wᴼ reads the heads side by side. One that is off gives it zeros."""
    by_head = inputs[0].unflatten(-1, (is_on.size(1), -1))  # (batch, query, heads, d_k)
    return (by_head * is_on[:, None, :, None]).flatten(-2)
