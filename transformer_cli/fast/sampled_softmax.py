"""The sampled softmax (`train.shortlist`): part of the vocabulary stands in for all of it.

The output layer is a small model's largest product, and most tokens matter little to any one
batch. A token drawn with chance 1/n counts n times, so the softmax's sum is right on average.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy
import torch
from torch import Tensor

from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import END


class TokenSample(NamedTuple):
    tokens: Tensor  # (sampled,), rising
    stands_for: Tensor  # (sampled,): 1 / the chance that each had of being drawn


def sampling_chances(pairs: Sequence[Pair], vocabulary: int, size: int) -> Tensor:
    """Chances that add up to `size`. The root of a token's count gives the least noisy sum."""
    shares = (_target_counts(pairs, vocabulary) + 1).sqrt()
    chances = shares / shares.sum()
    for _ in range(50):  # what the cap takes from common tokens goes to the others
        chances = (chances * (size / chances.sum())).clamp(max=1)
    return chances


def sample_tokens(
    chances: Tensor, pairs: Sequence[Pair], seed: int, device: torch.device
) -> TokenSample:
    """Every token that `pairs` should output, and a draw from the others."""
    is_label = _target_counts(pairs, len(chances)) > 0
    chances = torch.where(is_label, 1.0, chances)
    draws = torch.rand(len(chances), generator=torch.Generator().manual_seed(seed))
    tokens = (draws < chances).nonzero().squeeze(1)
    stands_for = 1 / chances[tokens]
    return TokenSample(
        tokens.to(device, non_blocking=True), stands_for.to(device, non_blocking=True)
    )


def _target_counts(pairs: Sequence[Pair], vocabulary: int) -> Tensor:
    ids = numpy.fromiter(chain.from_iterable([*pair.target, END] for pair in pairs), numpy.int64)
    return torch.from_numpy(numpy.bincount(ids, minlength=vocabulary))
