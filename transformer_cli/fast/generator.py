"""Log-probabilities written over their logits, which spares decoding its largest copy."""

import torch
from torch import Tensor

from transformer_cli import model_code, registry
from transformer_cli.model.generator import Generator
from transformer_cli.model.transformer import Transformer


class InPlaceGenerator(Generator):
    def forward(self, x: Tensor) -> Tensor:
        logits = self.projection(x)
        in_place = logits.is_cpu and not logits.requires_grad
        return torch.log_softmax(logits, dim=-1, out=logits if in_place else None)


def use_in_place_generator(model: Transformer) -> None:
    """Only for a model that no code of a user's can reach: a hook might keep the logits."""
    if not (model_code.EDITS or registry.FILES):
        model.generator.__class__ = InPlaceGenerator
