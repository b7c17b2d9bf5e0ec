"""Beam search: follow the `width` likeliest prefixes of each sentence at once."""

import math
from collections.abc import Sequence

import torch

from transformer_cli.decoding.greedy import hypothesis_from
from transformer_cli.decoding.likeliest import likeliest
from transformer_cli.decoding.steppers import Hypothesis, Stepper
from transformer_cli.tasks.vocabulary import END


def score(hypothesis: Hypothesis, length_penalty: float) -> float:
    """The log-probability over length ** length_penalty, where the length counts </s>."""
    return hypothesis.logprob / (len(hypothesis.ids) + hypothesis.finished) ** length_penalty


def beam_search(
    stepper: Stepper, limits: Sequence[int], width: int, length_penalty: float
) -> list[list[Hypothesis]]:
    """Up to `width` outputs for each sentence, best first.

    A sentence ends at its limit, or once it has `width` outputs and one scores at least as well
    as its best prefix does so far. The count alone would let poor, short outputs end the search.
    """
    prefixes = stepper.start()
    device = prefixes.device
    sentences = torch.arange(len(limits), device=device)
    limit = torch.tensor(limits, device=device)
    totals = torch.zeros(len(limits), 1, dtype=torch.float64, device=device)
    best_scores = totals.new_full((len(limits), width), -math.inf)
    found: list[list[Hypothesis]] = [[] for _ in limits]
    while len(sentences):
        length = prefixes.size(1)
        totals, parents, tokens = _best_extensions(stepper.log_probs(prefixes), totals, width)

        at_limit = limit[sentences] <= length
        ends = ((tokens == END) | at_limit.unsqueeze(1)) & totals.isfinite()
        ends[:, width:] = False
        outputs = torch.cat([prefixes[parents[ends], 1:], tokens[ends].unsqueeze(1)], dim=1)
        owners = sentences.unsqueeze(1).expand_as(ends)[ends]
        for owner, ids, total in zip(
            owners.tolist(), outputs.tolist(), totals[ends].tolist(), strict=True
        ):
            found[owner].append(hypothesis_from(ids, total))
        new_scores = totals.masked_fill(~ends, -math.inf) / length**length_penalty
        best_scores = torch.cat([best_scores, new_scores], dim=1).topk(width).values

        open_totals = totals.masked_fill(tokens == END, -math.inf)
        totals, chosen = open_totals.topk(min(width, totals.size(1)))
        too_few = best_scores[:, -1].isinf() & totals[:, 0].isfinite()
        promising = too_few | (totals[:, 0] / length**length_penalty > best_scores[:, 0])
        rest = (promising & ~at_limit).nonzero().squeeze(1)
        parents, tokens = (t.gather(1, chosen)[rest].flatten() for t in (parents, tokens))
        prefixes = torch.cat([prefixes[parents], tokens.unsqueeze(1)], dim=1)
        stepper.keep(parents, rest if len(rest) < len(sentences) else None)
        sentences, totals, best_scores = sentences[rest], totals[rest], best_scores[rest]
    return [
        sorted(outputs, key=lambda output: -score(output, length_penalty))[:width]
        for outputs in found
    ]


def _best_extensions(
    log_probs: torch.Tensor,  # (sentence × hypothesis, vocabulary)
    totals: torch.Tensor,  # (sentence, hypothesis)
    width: int,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each sentence's likeliest one-token extensions: their totals, parent rows and tokens.

    There are enough of them that `width` remain when those that end in </s> are set aside.
    """
    sentences, hypotheses = totals.shape
    each = min(width + 1, log_probs.size(1))
    logprob, tokens = likeliest(log_probs, each)
    extended = (totals.view(-1, 1) + logprob).view(sentences, -1)
    totals, chosen = extended.topk(min(2 * width, extended.size(1)))
    first_rows = hypotheses * torch.arange(sentences, device=totals.device).unsqueeze(1)
    return totals, first_rows + chosen // each, tokens.view(sentences, -1).gather(1, chosen)
