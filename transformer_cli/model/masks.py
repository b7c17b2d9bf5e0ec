"""Which keys each query may attend to (section 3.2.3 of the paper)."""

from collections.abc import Sequence

import torch
from torch import Tensor


def padding_mask(tokens: Tensor, pad: int) -> Tensor:
    """(batch, key) ids to a (batch, 1, key) mask that hides padded keys from every query."""
    return (tokens != pad).unsqueeze(1)


def subsequent_mask(size: int, device: torch.device | None = None, start: int = 0) -> Tensor:
    """The (1, query, key) causal mask: a position sees itself and those before it.

    It has the rows from `start` on, which are all that a cached step needs.
    """
    if start and start == size - 1:  # the newest token has no future to hide
        return nothing_hidden((1, 1, size), device)
    return torch.ones(1, size - start, size, dtype=torch.bool, device=device).tril(start)


def nothing_hidden(shape: Sequence[int], device: torch.device | None) -> Tensor:
    """A mask of one True, repeated without copying. fast/attention.py leaves such a mask out."""
    return torch.ones((), dtype=torch.bool, device=device).expand(shape)


def window_mask(
    queries: Tensor,  # (query,): their positions
    keys: int,
    window: int,
) -> Tensor:
    """Not in the paper. The (query, key) mask that hides keys more than `window` places away.

    A model that sees only its surroundings cannot tell a long input from a short one.
    """
    distance = queries.unsqueeze(1) - torch.arange(keys, device=queries.device)
    return distance.abs() <= window


def for_all_heads(mask: Tensor) -> Tensor:
    """(batch, query, key) of any type to a boolean (batch, 1, query, key). Non-zero is True."""
    if mask.dim() != 3:
        raise ValueError(f"a mask has shape (batch, query, key), not {tuple(mask.shape)}")
    return mask.bool().unsqueeze(1)
