"""Switches on each speed trick that is right for a model, and says which are not.

The code in `model/` is there to be edited. So a trick that stands in for part of it is first tried
against it, on a small model with random weights. An edit may cost speed, but never goes unheeded.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor, nn

from transformer_cli.data.batches import Batch
from transformer_cli.fast.attention import use_fused_attention
from transformer_cli.fast.dropout import use_fast_dropout
from transformer_cli.fast.linear import use_frozen_linears
from transformer_cli.fast.loss import chunked_loss
from transformer_cli.fast.moves import use_routes
from transformer_cli.fast.norm import use_frozen_norms
from transformer_cli.fast.probe import agree, probe
from transformer_cli.model.cache import LayerCache
from transformer_cli.model.generator import Generator
from transformer_cli.model.transformer import Transformer


@dataclass
class Tricks:
    """Those that work for a model. Each is tried when it is first asked about."""

    model: Transformer
    fused_attention: bool

    @cached_property
    def encode_once(self) -> bool:
        """Whether `forward` is no more than `encode`, `decode` and the output layer."""
        return self._gives_log_probs(partial(_in_parts, cached=False))

    @cached_property
    def kv_cache(self) -> bool:
        return self._gives_log_probs(partial(_in_parts, cached=True))

    @cached_property
    def chunked_loss(self) -> bool:
        """It holds the paper's output layer, and is what makes the sampled softmax possible."""
        if not isinstance(self.model.generator, Generator):
            return False
        small, batch = self._probe

        def plain() -> Tensor:
            log_probs = batch.at_labels(small(*batch.inputs))
            return small.generator.loss(log_probs, batch.at_labels(batch.labels), 0.1)

        def with_gradients(loss: Callable[[], Tensor]) -> Tensor:
            mean = loss() / len(batch.real)
            learning = [parameter for parameter in small.parameters() if parameter.requires_grad]
            gradients = torch.autograd.grad(mean, learning, materialize_grads=True)
            return torch.cat([part.to_dense().flatten() for part in (mean.detach(), *gradients)])

        chunked = partial(chunked_loss, small, batch, 0.1)
        return agree(partial(with_gradients, plain), partial(with_gradients, chunked))

    def lost_in_decoding(self) -> list[str]:
        """By name, for the user."""
        tricks = {"fused attention": self.fused_attention, "the decoding cache": self.kv_cache}
        return [name for name, works in tricks.items() if not works]

    @cached_property
    def _probe(self) -> tuple[Transformer, Batch]:
        return probe(self.model.config)

    def _gives_log_probs(self, trick: Callable[[Transformer, Batch], Tensor]) -> bool:
        small, batch = self._probe
        with torch.no_grad():
            return agree(partial(_whole, small, batch), partial(trick, small, batch))


def optimize(*members: Transformer) -> Tricks:
    """Changes a model in place, or each member of an ensemble. Forward hooks still fire."""
    together = nn.ModuleList(members)
    use_fast_dropout(together)
    use_frozen_linears(together)
    use_frozen_norms(together)
    use_routes(together)
    # Members differ only in their weights, so a trick that is right for one is right for all.
    return Tricks(members[0], fused_attention=use_fused_attention(together))


def _ends(batch: Batch) -> list[int]:
    """Of the prefixes that are tried: two steps, a leap to near the end, and a last step."""
    length = batch.target.size(1)
    return [1, 2, length - 1, length]


def _whole(model: Transformer, batch: Batch) -> Tensor:
    steps = [model(batch.source, batch.target[:, :end], batch.source_mask) for end in _ends(batch)]
    return torch.cat([log_probs[:, -1] for log_probs in steps])


def _in_parts(model: Transformer, batch: Batch, cached: bool) -> Tensor:
    memory = model.encode(batch.source, batch.source_mask)
    cache = [LayerCache() for _ in model.decoder.layers] if cached else None
    state, start, steps = None, 0, []
    for end in _ends(batch):
        if not start:
            state = model.generator.start(batch.source, memory, batch.source_mask)
        newest = batch.target[:, start:end]
        vectors = model.decode(
            memory[:, :0] if start else memory, batch.source_mask, newest, None, cache
        )
        steps.append(model.generator(vectors, newest, state)[:, -1])
        start = end if cached else 0
    return torch.cat(steps)
