"""Attention through torch's fused kernel, or for short sentences on a CPU, a faster formula."""

import math
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from transformer_cli.fast.probe import agree, probe_length
from transformer_cli.model.attention import MultiHeadAttention, attention

SHORT_SENTENCE, VERY_SHORT_SENTENCE = 64, 24  # tokens
HIDDEN = -1e30  # as a score. With -inf, a query that sees no key would get NaN.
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
    if query.is_cpu and _is_short(query, key):
        return _with_keys_first(query, key, value, mask, bias, dropout), None
    if query.is_cpu and query.dtype == torch.bfloat16:  # in which the CPU's kernel is slow
        with torch.autocast("cpu", enabled=False):
            output, _ = fused_attention(
                query.float(), key.float(), value.float(), mask, bias, dropout
            )
        return output.to(query.dtype), None

    rate = dropout.p if dropout.training else 0.0
    if query.is_cpu and rate:  # the CPU's kernel has no dropout
        return attention(query, key, value, mask, bias, dropout)[0], None
    return _kernel(query, key, value, mask, bias, rate), None


def _is_short(query: Tensor, key: Tensor) -> bool:
    """The CPU's kernel is at its best with one query, or on one thread in fp32."""
    suits_kernel = query.dtype == torch.float32 and torch.get_num_threads() == 1
    longest = VERY_SHORT_SENTENCE if suits_kernel else SHORT_SENTENCE
    return query.size(2) > 1 and key.size(2) <= longest


def _with_keys_first(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    bias: Tensor | None,
    dropout: nn.Dropout,
) -> Tensor:
    """A softmax over a short last axis leaves most of a CPU's vector registers empty.

    Over the first axis, it runs along all sentences, heads and queries at once.
    """
    added = torch.where(mask, 0.0 if bias is None else bias, HIDDEN).to(query.dtype)
    # (batch, heads, key, query)
    scores = torch.add(added.mT, key @ query.mT, alpha=1 / math.sqrt(query.size(-1)))
    weights = scores.movedim(2, 0).softmax(dim=0).movedim(0, 2)
    sees_a_key = mask.any(dim=-1, keepdim=True).to(query.dtype)
    return (dropout(weights).mT @ value) * sees_a_key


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
