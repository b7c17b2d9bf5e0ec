"""Greedy search: append the likeliest next token until it is </s>."""

from collections.abc import Sequence

import torch

from transformer_cli.decoding.likeliest import likeliest
from transformer_cli.decoding.steppers import Hypothesis, Stepper
from transformer_cli.tasks.vocabulary import END


def greedy_search(stepper: Stepper, limits: Sequence[int]) -> list[Hypothesis]:
    """`limits` gives each sentence's most tokens, </s> included."""
    prefixes = stepper.start()
    device = prefixes.device
    sentences = torch.arange(len(limits), device=device)
    limit = torch.tensor(limits, device=device)
    totals = torch.zeros(len(limits), dtype=torch.float64, device=device)
    found: dict[int, Hypothesis] = {}
    while len(sentences):
        logprob, token = likeliest(stepper.log_probs(prefixes), 1)
        prefixes, totals = torch.cat([prefixes, token], dim=1), totals + logprob[:, 0]
        done = (token[:, 0] == END) | (limit[sentences] < prefixes.size(1))
        if done.any():
            ended = (sentences[done].tolist(), prefixes[done, 1:].tolist(), totals[done].tolist())
            for sentence, ids, total in zip(*ended, strict=True):
                found[sentence] = hypothesis_from(ids, total)
            rest = (~done).nonzero().squeeze(1)
            sentences, prefixes, totals = sentences[rest], prefixes[rest], totals[rest]
            stepper.keep(rest, rest)
    return [found[sentence] for sentence in range(len(limits))]


def hypothesis_from(ids: list[int], logprob: float) -> Hypothesis:
    finished = ids[-1] == END
    return Hypothesis(ids[:-1] if finished else ids, logprob, finished)
