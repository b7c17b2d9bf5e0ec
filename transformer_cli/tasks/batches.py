"""Padded tensors and their masks. Training, decoding and inspection all get theirs here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy
import torch
from torch import Tensor

from transformer_cli.model import masks
from transformer_cli.tasks.examples import Pair
from transformer_cli.tasks.vocabulary import END, PAD, START


@dataclass(frozen=True)
class Batch:
    source: Tensor  # (batch, source): each sentence and </s>
    target: Tensor  # (batch, target): <s> and each sentence
    source_mask: Tensor  # (batch, 1, source), for the encoder and for cross-attention
    target_mask: Tensor  # (batch, target, target)
    real: Tensor  # (token,): where the flattened target is not padding
    labels: Tensor  # (token,): the token that should follow at each of those places


def make_batch(pairs: Sequence[Pair], device: torch.device, extra_padding: int = 0) -> Batch:
    source, source_mask = make_source([pair.source for pair in pairs], device, extra_padding)
    target = _padded([[START, *pair.target] for pair in pairs], extra_padding)
    labels = _padded([[*pair.target, END] for pair in pairs], extra_padding).flatten()
    real = (labels != PAD).nonzero().squeeze(1)  # here, since on a GPU it would wait for the host
    target, real, labels = (t.to(device, non_blocking=True) for t in (target, real, labels[real]))
    return Batch(source, target, source_mask, masks.decoder_mask(target, PAD), real, labels)


def make_source(
    sentences: Sequence[Sequence[int]], device: torch.device, extra_padding: int = 0
) -> tuple[Tensor, Tensor]:
    source = _padded([[*sentence, END] for sentence in sentences], extra_padding)
    source = source.to(device, non_blocking=True)
    return source, masks.padding_mask(source, PAD)


def _padded(rows: Sequence[list[int]], extra: int) -> Tensor:
    width = max(map(len, rows)) + extra
    filled = [row + [PAD] * (width - len(row)) for row in rows]
    return torch.from_numpy(numpy.array(filled, dtype=numpy.int64))
