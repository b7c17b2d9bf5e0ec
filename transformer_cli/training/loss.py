"""Cross-entropy with label smoothing, summed over a batch's real tokens."""

from typing import Any

import torch
from torch import Tensor

from transformer_cli.model.transformer import Transformer
from transformer_cli.tasks.batches import Batch

# Logits held at once. On a CPU, few enough to stay in its cache; on a GPU, enough to fill it.
CPU_LOGITS = 2**20
GPU_LOGITS = 2**27


def summed_loss(
    model: Transformer, batch: Batch, smoothing: float = 0.0, dtype: torch.dtype = torch.float32
) -> Tensor:
    """Teacher forcing: every position reads the right prefix and predicts the next token."""
    with torch.autocast(batch.source.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        memory = model.encode(batch.source, batch.source_mask)
        vectors = model.decode(memory, batch.source_mask, batch.target, batch.target_mask)
    real = vectors.flatten(0, 1).index_select(0, batch.real)
    projection = model.generator.projection
    inputs = [tensor.to(dtype) for tensor in (real, projection.weight, projection.bias)]
    options = (smoothing, torch.is_grad_enabled())
    return _GeneratorLoss.apply(*inputs, batch.labels, *options)  # type: ignore[no-untyped-call]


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
        smoothing: float,
        needs_gradients: bool,
    ) -> Tensor:
        vocabulary = len(weight)
        rows = max(64, (CPU_LOGITS if vectors.is_cpu else GPU_LOGITS) // vocabulary)
        loss = vectors.new_zeros((), dtype=torch.float32)
        d_vectors = torch.empty_like(vectors)
        d_weight, d_bias = (torch.zeros_like(t, dtype=torch.float32) for t in (weight, bias))
        for start in range(0, len(vectors), rows):
            x, label = vectors[start : start + rows], labels[start : start + rows, None]
            log_probs = torch.addmm(bias, x, weight.T).log_softmax(dim=-1, dtype=torch.float32)
            loss -= (1 - smoothing) * log_probs.gather(1, label).sum()
            loss -= smoothing / vocabulary * log_probs.sum()
            if needs_gradients:
                error = log_probs.exp_().sub_(smoothing / vocabulary)
                error.scatter_add_(1, label, error.new_full(label.shape, smoothing - 1))
                d_bias += error.sum(dim=0)
                error = error.to(x.dtype)
                d_vectors[start : start + rows] = error @ weight
                d_weight += error.T @ x
        context.save_for_backward(d_vectors, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in context.saved_tensors), None, None, None
