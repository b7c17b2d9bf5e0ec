"""Cross-entropy with label smoothing, summed over a batch's real tokens."""

from typing import Any

import torch
from torch import Tensor

from transformer_cli.model.transformer import Transformer
from transformer_cli.tasks.batches import Batch
from transformer_cli.training.shortlist import Shortlist

# Logits held at once. On a CPU, few enough to stay in its cache; on a GPU, enough to fill it.
CPU_LOGITS = 2**20
GPU_LOGITS = 2**27


def summed_loss(
    model: Transformer,
    batch: Batch,
    smoothing: float = 0.0,
    dtype: torch.dtype = torch.float32,
    shortlist: Shortlist | None = None,
) -> Tensor:
    """Teacher forcing: every position reads the right prefix and predicts the next token."""
    with torch.autocast(batch.source.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        memory = model.encode(batch.source, batch.source_mask)
        vectors = model.decode(memory, batch.source_mask, batch.target, batch.target_mask)
    real = vectors.flatten(0, 1).index_select(0, batch.real)
    projection = model.generator.projection
    weight: Tensor = projection.weight
    bias: Tensor = projection.bias
    labels, stands_for = batch.labels, torch.ones_like(bias)
    if shortlist:
        tokens, stands_for = shortlist
        weight, bias = weight.index_select(0, tokens), bias.index_select(0, tokens)
        labels = torch.searchsorted(tokens, labels)
    # Adding log n to a logit counts its token n times in the softmax.
    inputs = [tensor.to(dtype) for tensor in (real, weight, bias + stands_for.log())]
    spread = stands_for * (smoothing / stands_for.sum())
    options = (labels, 1 - smoothing, spread, torch.is_grad_enabled())
    loss = _GeneratorLoss.apply(*inputs, *options)  # type: ignore[no-untyped-call]
    # The smoothed share is scored by a token's own probability, not by that of all it stands for.
    return loss + len(labels) * (spread @ stands_for.log())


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
        rows = max(64, (CPU_LOGITS if vectors.is_cpu else GPU_LOGITS) // len(weight))
        loss = vectors.new_zeros((), dtype=torch.float32)
        d_vectors = torch.empty_like(vectors)
        d_weight, d_bias = (torch.zeros_like(t, dtype=torch.float32) for t in (weight, bias))
        for start in range(0, len(vectors), rows):
            x, label = vectors[start : start + rows], labels[start : start + rows, None]
            logits = torch.addmm(bias, x, weight.T).float()
            credit = confidence * logits.gather(1, label).squeeze(1) + logits @ spread
            highest = logits.amax(dim=1)
            probs = logits.softmax(dim=1)
            # log Σ exp(logits) is any logit minus its log-probability; the highest is the safest.
            loss += (highest - credit - probs.amax(dim=1).log()).sum()
            if needs_gradients:
                error = probs.sub_(spread)
                error.scatter_add_(1, label, error.new_full(label.shape, -confidence))
                d_bias += error.sum(dim=0)
                error = error.to(x.dtype)
                d_vectors[start : start + rows] = error @ weight
                d_weight += error.T @ x
        context.save_for_backward(d_vectors, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in context.saved_tensors), None, None, None, None
