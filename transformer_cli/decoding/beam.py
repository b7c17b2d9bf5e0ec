"""Beam search: follow the few likeliest prefixes of each sentence at once."""

import math
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

from transformer_cli.data.tokenizers import END
from transformer_cli.decoding.hypothesis import Hypothesis
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import Stepper


def beam_search(
    stepper: Stepper,
    limits: Sequence[int],
    search: Search,
    spelling: Callable[[list[int]], Hashable] = tuple,
) -> list[list[Hypothesis]]:
    """Up to `search.beam` outputs for each sentence, best first, no two with the same `spelling`.

    A sentence ends at its limit, or once it has that many outputs and one scores at least as well
    as its best prefix does so far. The count alone would let poor, short outputs end the search.
    For a list of the `n_best`, it goes on until no prefix could enter that list at any length.
    """
    width, penalty, wanted = search.beam, search.penalty, search.n_best or 1
    prefixes = stepper.start()
    device = prefixes.device
    sentences = torch.arange(len(limits), device=device)
    limit = torch.tensor(limits, device=device)
    totals = torch.zeros(len(limits), 1, dtype=torch.float64, device=device)
    found: list[dict[Hashable, Hypothesis]] = [{} for _ in limits]
    to_beat = [-math.inf] * len(limits)

    def ranked(sentence: int) -> list[Hypothesis]:
        return sorted(found[sentence].values(), key=lambda output: -output.score(penalty))[:width]

    while len(sentences):
        length = prefixes.size(1)
        totals, parents, tokens = _best_extensions(stepper, prefixes, totals, width)

        at_limit = limit[sentences] <= length
        ends = ((tokens == END) | at_limit.unsqueeze(1)) & totals.isfinite()
        ends[:, width:] = False
        outputs = torch.cat([prefixes[parents[ends], 1:], tokens[ends].unsqueeze(1)], dim=1)
        owners = sentences.unsqueeze(1).expand_as(ends)[ends].tolist()
        for owner, ids, total in zip(owners, outputs.tolist(), totals[ends].tolist(), strict=True):
            new = Hypothesis.of(ids, total)
            old = found[owner].setdefault(text := spelling(new.ids), new)
            if new.score(penalty) > old.score(penalty):
                found[owner][text] = new
            if len(found[owner]) >= width:
                to_beat[owner] = ranked(owner)[wanted - 1].score(penalty)

        open_totals = totals.masked_fill(tokens == END, -math.inf)
        totals, chosen = open_totals.topk(min(width, totals.size(1)))
        reach = limit[sentences] if wanted > 1 else length
        promising = totals[:, 0] / reach**penalty > totals.new_tensor(to_beat)[sentences]
        rest = (promising & ~at_limit).nonzero().squeeze(1)
        parents, tokens = (t.gather(1, chosen)[rest].flatten() for t in (parents, tokens))
        prefixes = torch.cat([prefixes[parents], tokens.unsqueeze(1)], dim=1)
        stepper.keep(parents, rest if len(rest) < len(sentences) else None)
        sentences, totals = sentences[rest], totals[rest]
    return [ranked(sentence) for sentence in range(len(limits))]


def _best_extensions(
    stepper: Stepper,
    prefixes: Tensor,  # (sentence × hypothesis, target)
    totals: Tensor,  # (sentence, hypothesis)
    width: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each sentence's likeliest one-token extensions: their totals, parent rows and tokens.

    There are enough of them that `width` remain when those that end in </s> are set aside.
    """
    sentences, hypotheses = totals.shape
    logprob, tokens = stepper.best_tokens(prefixes, width + 1)
    extended = (totals.view(-1, 1) + logprob).view(sentences, -1)
    totals, chosen = extended.topk(min(2 * width, extended.size(1)))
    first_rows = hypotheses * torch.arange(sentences, device=totals.device).unsqueeze(1)
    parents = first_rows + chosen // tokens.size(1)
    return totals, parents, tokens.view(sentences, -1).gather(1, chosen)
