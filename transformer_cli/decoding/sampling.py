"""Sampling: draw each next token from the model's distribution, in place of its likeliest."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor

from transformer_cli.decoding.steppers import Stepper
from transformer_cli.text.tokenizers import END


def draw_tokens(
    stepper: Stepper,
    temperature: float,
    top_p: float,
    streams: Sequence[Random],
    prefixes: Tensor,
    sentences: Tensor,
) -> tuple[Tensor, Tensor]:
    """The model's own log-probability of each draw, and its id.

    Every sentence has a random stream of its own, so its batch does not matter.
    """
    log_probs, tokens = stepper.log_probs(prefixes)[:, END:].sort(descending=True, stable=True)
    chances = ((log_probs - log_probs[:, :1]).double() / temperature).softmax(dim=1)
    before = chances.cumsum(dim=1) - chances
    # The nucleus: the likeliest tokens that between them reach `top_p`.
    ends = (chances * (before < top_p)).cumsum(dim=1)
    draws = ends.new_tensor([[streams[sentence].random()] for sentence in sentences.tolist()])
    chosen = torch.searchsorted(ends, draws * ends[:, -1:])
    return log_probs.gather(1, chosen), tokens.gather(1, chosen) + END
