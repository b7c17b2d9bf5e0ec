"""All of a model's weights in one tensor, and all of its gradients in another.

An update, a clip, an average or a sum over ranks is then a few large operations instead of
hundreds of small ones, and matrices of one shape form a stack without being copied.
"""

from itertools import groupby

import torch
from torch import Tensor

from transformer_cli.model.transformer import Transformer


class FlatParameters:
    """The order is: the layers' matrices by shape, the embedding tables, then the vectors."""

    def __init__(self, model: Transformer) -> None:
        parameters = dict(model.named_parameters())
        matrices = [name for name, parameter in parameters.items() if parameter.dim() == 2]
        hidden = [name for name in matrices if ".layers." in name]
        hidden.sort(key=lambda name: parameters[name].shape)
        order = list(dict.fromkeys([*hidden, *matrices, *parameters]))

        self.shapes = {name: parameters[name].shape for name in order}
        self.hidden_stacks = [
            torch.Size([len(list(names)), *shape])
            for shape, names in groupby(hidden, key=self.shapes.__getitem__)
        ]
        self.matrices_end = sum(self.shapes[name].numel() for name in matrices)
        self.weights = torch.cat([parameters[name].detach().flatten() for name in order])
        self.gradients = torch.zeros_like(self.weights)
        weights, gradients = self.by_name(self.weights), self.by_name(self.gradients)
        for name, parameter in parameters.items():
            parameter.data, parameter.grad = weights[name], gradients[name]

    def by_name(self, flat: Tensor) -> dict[str, Tensor]:
        """Views into any tensor that is laid out like `weights`."""
        pieces = flat.split([shape.numel() for shape in self.shapes.values()])
        return {
            name: piece.view(shape)
            for (name, shape), piece in zip(self.shapes.items(), pieces, strict=True)
        }
