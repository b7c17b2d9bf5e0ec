"""Attention through torch's fused kernel, where that is faster than the formula."""

import math
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from transformer_cli.fast.probe import agree, probe_length
from transformer_cli.model.attention import MultiHeadAttention, attention

SHORT_SENTENCE = 64  # tokens
# cuDNN is left out: it plans anew for every shape of batch, and a corpus has many.
GPU_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def use_fused_attention(model: nn.Module) -> bool:
    """Whether it could be used."""
    blocks = [module for module in model.modules() if isinstance(module, MultiHeadAttention)]
    if any(block.attention not in (attention, fused_attention) for block in blocks):
        return False
    # Large values, so that an edit which only caps or clips the scores shows too.
    random = torch.Generator().manual_seed(0)
    query, key, value = 4 * torch.randn(3, 2, 2, probe_length(), 8, generator=random)
    mask = torch.rand(2, 1, 1, probe_length(), generator=random) < 0.8
    inputs = (query, key, value, mask, None)
    if not agree(lambda: attention(*inputs)[0], partial(_kernel, *inputs, 0.0)):
        return False
    for block in blocks:
        block.attention = fused_attention
    return True


def is_fused(model: nn.Module) -> bool:
    """Asked for each search, since a user may swap the attention of a loaded model."""
    blocks = (module for module in model.modules() if isinstance(module, MultiHeadAttention))
    return all(block.attention is fused_attention for block in blocks)


def fused_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    bias: Tensor | None,
    dropout: nn.Dropout,
) -> tuple[Tensor, None]:
    """`attention` without its weights.

    In beam search it also takes one query for each hypothesis against one memory for each
    sentence. A sentence's hypotheses are in adjacent rows, and attend as that sentence's queries.
    """
    if len(query) > len(key):
        by_sentence = query.squeeze(2).unflatten(0, (len(key), -1)).transpose(1, 2)
        output, _ = fused_attention(by_sentence, key, value, mask, bias, dropout)
        return output.transpose(1, 2).flatten(0, 1).unsqueeze(2), None
    if query.is_cpu and query.dtype == torch.bfloat16:
        # A sentence's products are too small to gain from bf16, and the CPU's kernel is slow in it.
        with torch.autocast("cpu", enabled=False):
            output, _ = fused_attention(
                query.float(), key.float(), value.float(), mask, bias, dropout
            )
        return output.to(query.dtype), None

    rate = dropout.p if dropout.training else 0.0
    if query.is_cuda or _cpu_kernel_is_faster(query, rate):
        return _kernel(query, key, value, mask, bias, rate), None
    return attention(query, key, value, mask, bias, dropout)[0], None


def _cpu_kernel_is_faster(query: Tensor, dropout: float) -> bool:
    if dropout:
        return False
    # The kernel shares short sentences among threads less well than the formula does.
    is_short_sentence = 1 < query.size(2) <= SHORT_SENTENCE
    return not is_short_sentence or torch.get_num_threads() == 1


def _kernel(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, bias: Tensor | None, dropout: float
) -> Tensor:
    # The kernel is faster without a mask. To look at one's values would mean waiting for a GPU,
    # but a mask from `nothing_hidden` can be told by its strides.
    needed = mask if any(mask.stride()) else None
    if bias is not None:
        needed = torch.where(mask, bias.to(query.dtype), -math.inf)
    with sdpa_kernel(GPU_KERNELS) if query.is_cuda else nullcontext():
        return functional.scaled_dot_product_attention(query, key, value, needed, dropout)
