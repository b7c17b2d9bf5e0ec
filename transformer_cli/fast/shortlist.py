"""A sample of the vocabulary that stands in for all of it in one step's loss.

The output layer is a small model's largest product, and most tokens matter little to any one
batch. A token drawn with chance 1/n counts n times, so the softmax's sum is right on average.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy
import torch
from torch import Tensor

from transformer_cli.data.examples import Pair
from transformer_cli.data.tokenizers import END


class Shortlist(NamedTuple):
    tokens: Tensor  # (listed,), rising
    stands_for: Tensor  # (listed,): 1 / the chance that each had of being listed


def listing_chances(pairs: Sequence[Pair], vocabulary: int, size: int) -> Tensor:
    """Chances that add up to `size`. The root of a token's count gives the least noisy sum."""
    shares = (_target_counts(pairs, vocabulary) + 1).sqrt()
    chances = shares / shares.sum()
    for _ in range(50):  # what the cap takes from common tokens goes to the others
        chances = (chances * (size / chances.sum())).clamp(max=1)
    return chances


def draw_shortlist(
    chances: Tensor, pairs: Sequence[Pair], seed: int, device: torch.device
) -> Shortlist:
    """Every token that `pairs` should output, and a draw from the others."""
    chances = torch.where(_target_counts(pairs, len(chances)) > 0, 1.0, chances)
    draws = torch.rand(len(chances), generator=torch.Generator().manual_seed(seed))
    tokens = (draws < chances).nonzero().squeeze(1)
    return Shortlist(*(t.to(device, non_blocking=True) for t in (tokens, 1 / chances[tokens])))


def _target_counts(pairs: Sequence[Pair], vocabulary: int) -> Tensor:
    ids = numpy.fromiter(chain.from_iterable([*pair.target, END] for pair in pairs), numpy.int64)
    return torch.from_numpy(numpy.bincount(ids, minlength=vocabulary))
