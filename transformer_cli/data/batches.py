"""Padded tensors and their masks. Training, decoding and inspection all get theirs here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy
import torch
from torch import Tensor

from transformer_cli.model import masks
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import END, PAD, START


@dataclass(frozen=True)
class Batch:
    source: Tensor  # (batch, source): each sentence and </s>
    target: Tensor  # (batch, target): <s> and each sentence
    labels: Tensor  # (batch, target): each sentence and </s>; what should follow each of `target`
    source_mask: Tensor  # (batch, 1, source): hides padding
    target_mask: Tensor  # (batch, 1, target): likewise. The decoder adds the causal mask.
    real: Tensor  # (token,): where the flattened labels are not padding

    @property
    def inputs(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The arguments of `Transformer.forward`."""
        return self.source, self.target, self.source_mask, self.target_mask

    def at_labels(self, tensor: Tensor) -> Tensor:
        """From (batch, target, ...) to (token, ...), without the padding."""
        return tensor.flatten(0, 1).index_select(0, self.real)


def make_batch(pairs: Sequence[Pair], device: torch.device, extra_padding: int = 0) -> Batch:
    source, source_mask = make_source([pair.source for pair in pairs], device, extra_padding)
    target = _padded([[START, *pair.target] for pair in pairs], extra_padding)
    labels = _padded([[*pair.target, END] for pair in pairs], extra_padding)
    real = (labels.flatten() != PAD).nonzero().squeeze(1)  # here, since a GPU would have to wait
    target, labels, real = (t.to(device, non_blocking=True) for t in (target, labels, real))
    return Batch(source, target, labels, source_mask, masks.padding_mask(target, PAD), real)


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
