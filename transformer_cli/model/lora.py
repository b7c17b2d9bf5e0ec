"""LoRA (Hu et al., 2021): tuning a large model by training a small change beside each matrix.

The pretrained matrix W is frozen, and the layer computes x Wᵀ + x Aᵀ Bᵀ. A takes a vector down to
a few numbers, the rank, and B takes those up again. At rank 8, the two have 8,192 values where a
W of 512 × 512 has 262,144. Only they need gradients, an optimiser's state and room on disk.
"""

import math
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from transformer_cli.model.building import WithoutWeights
from transformer_cli.model.transformer import Transformer

# B starts at zero, and so has further to go than A. This lengthens its steps.
GAIN = 4  # stored adapters count on this value


class Adapted(nn.Module):
    """A frozen linear layer with an adapter."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        outputs, inputs = frozen.weight.shape
        self.down = nn.Parameter(torch.randn(rank, inputs) / math.sqrt(inputs))  # A
        self.up = nn.Parameter(torch.zeros(outputs, rank))  # B: at first, nothing is changed
        # Matrices differ greatly in size. Measured against each, one learning rate suits all.
        typical_row = torch.linalg.vector_norm(frozen.weight).item() / math.sqrt(outputs)
        self.scale = GAIN * typical_row / math.sqrt(rank)

    def forward(self, x: Tensor) -> Tensor:
        narrow = functional.linear(x, self.down) * self.scale  # (batch, position, rank)
        return self.frozen(x) + functional.linear(narrow, self.up)

    @torch.no_grad()
    def merged(self) -> nn.Linear:
        """An ordinary layer with the matrix W + B A, which gives the same at no extra cost."""
        weight = self.frozen.weight + self.scale * self.up @ self.down
        with WithoutWeights():
            layer = nn.Linear(self.frozen.in_features, self.frozen.out_features)
        layer.weight, layer.bias = nn.Parameter(weight, requires_grad=False), self.frozen.bias
        return layer


def with_adapters(pretrained: Transformer, rank: int) -> Transformer:
    """A model with an adapter on every matrix in its layers. It freezes `pretrained`, and uses
    those very tensors, so the members of an ensemble hold them once between them."""
    pretrained.requires_grad_(False)
    already_copied = {id(parameter): parameter for parameter in pretrained.parameters()}
    model = deepcopy(pretrained, already_copied)
    for name, part in list(model.named_modules()):
        if isinstance(part, nn.Linear) and ".layers." in name:
            model.set_submodule(name, Adapted(part, rank))
    return model


def adapter_weights(model: nn.Module) -> dict[str, Tensor]:
    """Every A and B, by name."""
    adapted = [(name, part) for name, part in model.named_modules() if isinstance(part, Adapted)]
    return dict(
        named for name, part in adapted for named in part.named_parameters(name, recurse=False)
    )
