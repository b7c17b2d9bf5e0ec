"""Greedy search: append the likeliest next token until it is </s>."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from transformer_cli.data.tokenizers import END
from transformer_cli.decoding.hypothesis import Hypothesis
from transformer_cli.decoding.steppers import Stepper


def greedy_search(
    stepper: Stepper,
    limits: Sequence[int],
    draw: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None = None,
) -> list[Hypothesis]:
    """`limits` gives each sentence's most tokens, </s> included. Sampling passes `draw`."""
    prefixes = stepper.start()
    device = prefixes.device
    sentences = torch.arange(len(limits), device=device)
    limit = torch.tensor(limits, device=device)
    totals = torch.zeros(len(limits), dtype=torch.float64, device=device)
    found: dict[int, Hypothesis] = {}
    while len(sentences):
        logprob, token = draw(prefixes, sentences) if draw else stepper.best_tokens(prefixes, 1)
        prefixes, totals = torch.cat([prefixes, token], dim=1), totals + logprob[:, 0]
        done = (token[:, 0] == END) | (limit[sentences] < prefixes.size(1))
        if done.any():
            ended = (sentences[done].tolist(), prefixes[done, 1:].tolist(), totals[done].tolist())
            for sentence, ids, total in zip(*ended, strict=True):
                found[sentence] = Hypothesis.of(ids, total)
            rest = (~done).nonzero().squeeze(1)
            sentences, prefixes, totals = sentences[rest], prefixes[rest], totals[rest]
            stepper.keep(rest, rest)
    return [found[sentence] for sentence in range(len(limits))]
