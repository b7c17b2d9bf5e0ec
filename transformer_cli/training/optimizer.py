"""AdamW, and Muon for the layers' matrices.

They are written out here because building a `torch.optim` optimiser imports torch's compiler,
which takes about as long as the default run trains, and because its Muon cannot stack matrices.
"""

import torch
from torch import Tensor

from transformer_cli.config.schema import TrainConfig
from transformer_cli.training.parameters import FlatParameters

ADAM_BETAS = (0.9, 0.98)
ADAM_EPSILON = 1e-6  # large enough that a gradient of pure rounding noise moves nothing
NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)] * 5


class Optimizer:
    def __init__(self, parameters: FlatParameters, train: TrainConfig, dtype: torch.dtype) -> None:
        self.parameters, self.train, self.dtype = parameters, train, dtype
        self.momentum = torch.zeros_like(parameters.weights)
        self.variance = torch.zeros_like(parameters.weights)  # stays zero where Muon applies
        self.muon_stacks = parameters.hidden_stacks if train.optimizer == "muon" else []

    def step(self, step: int, rate_factor: float) -> None:
        """`step` counts from 1."""
        if self.train.clip_norm:
            gradients = self.parameters.gradients
            norm = torch.linalg.vector_norm(gradients)
            gradients.mul_((self.train.clip_norm / (norm + 1e-6)).clamp(max=1))
        start = 0
        for shape in self.muon_stacks:
            self._muon(slice(start, start + shape.numel()), shape, self.train.muon_lr * rate_factor)
            start += shape.numel()
        self._adamw(start, step, self.train.lr * rate_factor)

    def _muon(self, part: slice, shape: torch.Size, rate: float) -> None:
        """Nesterov momentum, with every direction of each matrix's step made equally long."""
        gradient = self.parameters.gradients[part]
        momentum = self.momentum[part].lerp_(gradient, 1 - self.train.muon_momentum)
        direction = gradient.lerp(momentum, self.train.muon_momentum).view(shape)
        _, rows, columns = shape
        weights = self.parameters.weights[part].view(shape)
        weights.mul_(1 - rate * self.train.weight_decay)
        weights.sub_(
            orthogonalize(direction, self.dtype), alpha=rate * max(1, rows / columns) ** 0.5
        )

    def _adamw(self, start: int, step: int, rate: float) -> None:
        first, second = ADAM_BETAS
        weights, gradient = self.parameters.weights, self.parameters.gradients[start:]
        momentum = self.momentum[start:].lerp_(gradient, 1 - first)
        variance = self.variance[start:].mul_(second).addcmul_(gradient, gradient, value=1 - second)
        deviation = (variance / (1 - second**step)).sqrt_().add_(ADAM_EPSILON)
        weights[start : self.parameters.matrices_end].mul_(1 - rate * self.train.weight_decay)
        weights[start:].addcdiv_(momentum, deviation, value=-rate / (1 - first**step))


def orthogonalize(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Brings the singular values of each matrix in a stack near 1, by Newton-Schulz iteration."""
    if matrices.size(1) > matrices.size(2):
        return orthogonalize(matrices.mT, dtype).mT
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    x = (matrices / norms.clamp(min=1e-7)).to(dtype)
    for a, b, c in NEWTON_SCHULZ:
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
