"""AdamW, and Muon for the layers' matrices.

No `torch.optim` optimiser is built, because that imports torch's compiler, which is slow to load,
and because its Muon cannot stack matrices.
"""

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from transformer_cli.config.schema import TrainConfig
from transformer_cli.model.transformer import Transformer
from transformer_cli.training.parameters import FlatParameters, Groups
from transformer_cli.training.weights import learned_tensors

ADAM_BETAS = (0.9, 0.98)
ADAM_EPSILON = 1e-6  # large enough that a gradient of pure rounding noise moves nothing
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def parameter_groups(model: Transformer) -> Groups:
    in_layers = {*model.encoder.layers.parameters(), *model.decoder.layers.parameters()}
    groups = Groups({}, {}, {})
    for name, tensor in learned_tensors(model).items():
        if tensor in in_layers and tensor.dim() == 2:
            groups.hidden[name] = tensor
        else:
            (groups.tables if tensor.dim() >= 2 else groups.vectors)[name] = tensor
    return groups


class Optimizer:
    """Muon or AdamW for the hidden matrices, AdamW for the rest, and no decay for the vectors."""

    def __init__(self, parameters: FlatParameters, train: TrainConfig, dtype: torch.dtype) -> None:
        self.parameters, self.train, self.dtype = parameters, train, dtype
        self.momentum = torch.zeros_like(parameters.weights)
        self.variance = torch.zeros_like(parameters.weights)  # stays zero where Muon applies
        self.muon_stacks = parameters.hidden_stacks if train.optimizer == "muon" else []

    def step(self, step: int, rate_factor: float) -> None:
        """`step` counts from 1. As in torch, what needs no gradient is left as it is."""
        gradients = self.parameters.gather_gradients()
        frozen = self._frozen_values()
        if self.train.clip_norm:
            norm = torch.linalg.vector_norm(gradients)
            gradients.mul_((self.train.clip_norm / (norm + 1e-6)).clamp(max=1))

        # The stacks of matrices that Muon moves lie first in the flat tensors.
        start = 0
        for shape in self.muon_stacks:
            self._muon(slice(start, start + shape.numel()), shape, self.train.muon_lr * rate_factor)
            start += shape.numel()
        self._adamw(start, step, self.train.lr * rate_factor)

        for part, before in frozen:
            part.copy_(before)

    def _frozen_values(self) -> list[tuple[Tensor, Tensor]]:
        """An update moves a whole flat tensor, so its frozen parts are put back afterwards."""
        flats = (self.parameters.weights, self.momentum, self.variance)
        parts = self.parameters.frozen_parts()
        return [(flat[part], flat[part].clone()) for flat in flats for part in parts]

    def _muon(self, part: slice, shape: torch.Size, rate: float) -> None:
        """Nesterov momentum, with every direction of each matrix's step made equally long."""
        gradient, beta = self.parameters.gradients[part], self.train.muon_momentum
        momentum = self.momentum[part].lerp_(gradient, 1 - beta)
        direction = gradient.lerp(momentum, beta).view(shape)
        update = orthogonalize(direction, self.train.muon_iterations, self.dtype)

        _, rows, columns = shape
        size = max(1, rows / columns) ** 0.5  # so that a tall matrix's outputs move as much
        weights = self.parameters.weights[part].view(shape)
        weights.mul_(1 - rate * self.train.weight_decay)
        weights.sub_(update, alpha=rate * size)

    def _adamw(self, start: int, step: int, rate: float) -> None:
        first, second = ADAM_BETAS
        flats = (self.parameters.weights, self.parameters.gradients, self.momentum, self.variance)
        end = self.parameters.matrices_end
        for part, decay in [(slice(start, end), self.train.weight_decay), (slice(end, None), 0.0)]:
            weights, gradients, momentum, variance = (flat[part] for flat in flats)
            adamw(
                [weights],
                [gradients],
                [momentum],
                [variance],
                max_exp_avg_sqs=[],
                state_steps=[weights.new_full((), step - 1)],
                lr=rate,
                beta1=first,
                beta2=second,
                eps=ADAM_EPSILON,
                weight_decay=decay,
                amsgrad=False,
                maximize=False,
                fused=True,
            )


def orthogonalize(matrices: Tensor, iterations: int, dtype: torch.dtype) -> Tensor:
    """Brings the singular values of each matrix in a stack near 1, by Newton-Schulz iteration."""
    if matrices.size(1) > matrices.size(2):
        return orthogonalize(matrices.mT, iterations, dtype).mT
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    x = (matrices / norms.clamp(min=1e-7)).to(dtype)
    a, b, c = NEWTON_SCHULZ
    for _ in range(iterations):
        # x ← a x + (b G + c G²) x with G = x xᵀ, which takes a singular value s
        # to a s + b s³ + c s⁵.
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, polynomial, x, beta=a)
    return x
