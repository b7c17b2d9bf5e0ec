"""All of a model's weights in one tensor, and all of its gradients in another.

An update, a clip, an average or a sum over ranks is then a few large operations instead of
hundreds of small ones, and matrices of one shape form a stack without being copied.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor


class Groups(NamedTuple):
    """Tensors by name, in the order in which they are laid out."""

    hidden: dict[str, Tensor]  # the matrices inside the layers
    tables: dict[str, Tensor]  # the other matrices: embeddings and the output layer
    vectors: dict[str, Tensor]


class FlatParameters:
    def __init__(self, groups: Groups) -> None:
        hidden = dict(sorted(groups.hidden.items(), key=lambda item: item[1].shape))
        self._tensors = hidden | groups.tables | groups.vectors
        self._parts, start = {}, 0
        for name, tensor in self._tensors.items():
            self._parts[name] = slice(start, start + tensor.numel())
            start += tensor.numel()
        self.hidden_stacks = [
            torch.Size([len(list(alike)), *shape])
            for shape, alike in groupby(matrix.shape for matrix in hidden.values())
        ]
        self.matrices_end = sum(matrix.numel() for matrix in (hidden | groups.tables).values())
        self.weights = torch.cat([tensor.detach().flatten() for tensor in self._tensors.values()])
        self.gradients = torch.zeros_like(self.weights)
        self._gradients = self.by_name(self.gradients)
        self._use(self.weights)

    def by_name(self, flat: Tensor) -> dict[str, Tensor]:
        """Views into any tensor that is laid out like `weights`."""
        return {name: flat[self._parts[name]].view(t.shape) for name, t in self._tensors.items()}

    @contextmanager
    def using(self, flat: Tensor) -> Iterator[None]:
        """Has the model compute with these weights for a while."""
        self._use(flat)
        try:
            yield
        finally:
            self._use(self.weights)

    def _use(self, flat: Tensor) -> None:
        for name, view in self.by_name(flat).items():
            self._tensors[name].data = view

    def zero_gradients(self) -> None:
        self.gradients.zero_()
        for name, tensor in self._tensors.items():
            tensor.grad = self._gradients[name] if tensor.requires_grad else None

    def gather_gradients(self) -> Tensor:
        """`zero_grad()` cuts a parameter's tie to the flat tensor, so that tie is checked."""
        for name, tensor in self._tensors.items():
            tied = self._gradients[name]
            if tensor.grad is None or not tensor.requires_grad:
                tied.zero_()
            elif tensor.grad is not tied:
                tensor.grad = tied.copy_(tensor.grad.to_dense())
        return self.gradients

    def frozen_parts(self) -> list[slice]:
        return [self._parts[name] for name, t in self._tensors.items() if not t.requires_grad]
