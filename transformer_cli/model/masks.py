"""Which keys each query may attend to."""

import torch
from torch import Tensor


def padding_mask(tokens: Tensor, pad: int) -> Tensor:
    """(batch, key) ids to a (batch, 1, key) mask that hides padded keys from every query."""
    return (tokens != pad).unsqueeze(1)


def subsequent_mask(size: int, device: torch.device | None = None) -> Tensor:
    """The (1, query, key) causal mask: a position sees itself and those before it."""
    return torch.ones(1, size, size, dtype=torch.bool, device=device).tril()


def decoder_mask(tokens: Tensor, pad: int) -> Tensor:
    """(batch, target) ids to a (batch, query, key) mask that hides the future and padding."""
    return padding_mask(tokens, pad) & subsequent_mask(tokens.size(1), tokens.device)


def for_all_heads(mask: Tensor) -> Tensor:
    """(batch, query, key) of any type to a boolean (batch, 1, query, key). Non-zero is True."""
    if mask.dim() != 3:
        raise ValueError(
            f"a mask has shape (batch, query, key), where batch and query may be 1; "
            f"this one has {tuple(mask.shape)}"
        )
    return mask.bool().unsqueeze(1)
