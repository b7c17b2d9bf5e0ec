"""The loss and the generator in one, on real tokens alone and a few rows at a time."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from transformer_cli.data.batches import Batch
from transformer_cli.fast.linear import FrozenLinear, linear
from transformer_cli.fast.sampled_softmax import TokenSample
from transformer_cli.model.generator import Generator
from transformer_cli.model.transformer import Transformer

# Logits held at once. On a CPU, few enough to stay in its cache; on a GPU, enough to fill it.
CPU_LOGITS = 2**20
GPU_LOGITS = 2**27
FEWEST_ROWS = 128  # with fewer, the time goes into reading a large vocabulary's table


def chunked_loss(
    model: Transformer, batch: Batch, smoothing: float = 0.0, sample: TokenSample | None = None
) -> Tensor:
    """What `training.loss.summed_loss` gives, for the paper's output layer."""
    assert isinstance(model.generator, Generator)
    memory = model.encode(batch.source, batch.source_mask)
    vectors = model.decode(memory, batch.source_mask, batch.target, batch.target_mask)
    vectors, labels = batch.at_labels(vectors), batch.at_labels(batch.labels)

    weight: Tensor = model.generator.projection.weight
    bias: Tensor = model.generator.projection.bias
    stands_for = torch.ones_like(bias)
    if not sample and isinstance(model.generator.projection, FrozenLinear):
        weight = model.generator.projection.weight_to_use()
    if sample:
        tokens, stands_for = sample
        weight = functional.embedding(tokens, weight, sparse=weight.is_cpu)
        bias = bias.index_select(0, tokens)
        labels = torch.searchsorted(tokens, labels)
    bias = bias + stands_for.log()  # adding log n to a logit counts its token n times
    spread = stands_for * (smoothing / stands_for.sum())

    device = vectors.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
    inputs = [tensor.to(dtype) for tensor in (vectors, weight, bias)]
    options = (labels, 1 - smoothing, spread, torch.is_grad_enabled())
    with torch.autocast(device, enabled=False):
        loss = _GeneratorLoss.apply(*inputs, *options)
    # The smoothed share is scored by a token's own probability, not by that of all it stands for.
    return loss + len(labels) * (spread * stands_for.log()).sum()


class _GeneratorLoss(torch.autograd.Function):
    """`cross_entropy(linear(vectors))`, a few rows at a time.

    The (token, vocabulary) logits are a step's largest tensor. Their gradient is just the
    predicted minus the wanted distribution, so it is used at once and they are never stored.
    """

    @staticmethod
    def forward(
        context: Any,
        vectors: Tensor,
        weight: Tensor,
        bias: Tensor,
        labels: Tensor,
        confidence: float,  # the probability wanted for the label,
        spread: Tensor,  # and besides that for each token
        needs_gradients: bool,
    ) -> Tensor:
        rows = max(FEWEST_ROWS, (CPU_LOGITS if vectors.is_cpu else GPU_LOGITS) // len(weight))
        loss = vectors.new_zeros((), dtype=torch.float32)
        d_vectors = torch.empty_like(vectors)
        d_weight = d_bias = None
        if weight.requires_grad or bias.requires_grad:  # beside adapters, they are frozen
            d_weight, d_bias = (torch.zeros_like(t, dtype=torch.float32) for t in (weight, bias))
        for start in range(0, len(vectors), rows):
            x, label = vectors[start : start + rows], labels[start : start + rows, None]
            logits = linear(x, weight, bias).float()
            credit = confidence * logits.gather(1, label).squeeze(1) + logits @ spread
            highest = logits.amax(dim=1)
            probs = logits.softmax(dim=1)
            # log Σ exp(logits) is any logit minus its log-probability; the highest is the safest.
            loss += (highest - credit - probs.amax(dim=1).log()).sum()
            if needs_gradients:
                error = probs.sub_(spread)
                error.scatter_add_(1, label, error.new_full(label.shape, -confidence))
                rounded = error.to(x.dtype)
                d_vectors[start : start + rows] = rounded @ weight
                if d_weight is not None and d_bias is not None:
                    d_weight += rounded.T @ x
                    d_bias += error.sum(dim=0)
        context.save_for_backward(d_vectors, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [None if saved is None else saved * scale for saved in context.saved_tensors]
        return *gradients, None, None, None, None
