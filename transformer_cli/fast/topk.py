"""Finding the few likeliest tokens in a large vocabulary."""

import torch
from torch import Tensor

BLOCK = 64


def top_k(log_probs: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`log_probs.topk(count)`, several times faster on a CPU.

    There, `topk` reads values one by one and `amax` many at a time. The `count` largest values
    lie in the `count` blocks with the largest maxima, so only those blocks need `topk`.
    """
    rows, vocabulary = log_probs.shape
    blocks = vocabulary // BLOCK
    if not log_probs.is_cpu or blocks < 4 * count:
        return log_probs.topk(count)
    if log_probs.dtype == torch.bfloat16:
        log_probs = log_probs.float()  # `amax` in bf16 is slower than this cast
    maxima = log_probs[:, : blocks * BLOCK].unflatten(1, (blocks, BLOCK)).amax(dim=-1)
    inside = maxima.topk(count).indices.unsqueeze(-1) * BLOCK + torch.arange(BLOCK)
    leftover = torch.arange(blocks * BLOCK, vocabulary).expand(rows, -1)
    tokens = torch.cat([inside.flatten(1), leftover], dim=1)
    values, chosen = log_probs.gather(1, tokens).topk(count)
    return values, tokens.gather(1, chosen)
