"""Greedy search: append the likeliest next token until it is </s>."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from transformer_cli.decoding.backend import Hypothesis
from transformer_cli.decoding.steppers import Stepper
from transformer_cli.text.tokenizers import END, START

# From the prefixes and the numbers of their sentences to each one's next log-probability and token.
Draw = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def greedy_search(
    stepper: Stepper, limits: Sequence[int], draw: Draw | None = None
) -> list[Hypothesis]:
    """`limits` gives each sentence's most tokens, </s> included. Sampling passes `draw`."""
    count, device = len(limits), stepper.device
    sentences = torch.arange(count, device=device)  # those that are still being written
    prefixes = torch.full((count, 1), START, device=device)
    totals = torch.zeros(count, dtype=torch.float64, device=device)
    limit = torch.tensor(limits, device=device)
    found: dict[int, Hypothesis] = {}

    while len(sentences):
        logprob, token = draw(prefixes, sentences) if draw else stepper.best_tokens(prefixes, 1)
        prefixes = torch.cat([prefixes, token], dim=1)
        totals = totals + logprob[:, 0]

        done = (token[:, 0] == END) | (limit[sentences] < prefixes.size(1))
        if done.any():
            ended = (sentences[done].tolist(), prefixes[done, 1:].tolist(), totals[done].tolist())
            for sentence, ids, total in zip(*ended, strict=True):
                found[sentence] = Hypothesis.of(ids, total)
            # Finished sentences leave the batch, so that later steps cost less.
            rest = (~done).nonzero().squeeze(1)
            sentences, prefixes, totals = sentences[rest], prefixes[rest], totals[rest]
            stepper.keep(hypotheses=rest, sentences=rest)  # each sentence has one hypothesis
    return [found[sentence] for sentence in range(count)]
