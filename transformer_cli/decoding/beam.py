"""Beam search: follow the few likeliest prefixes of each sentence at once.

The model runs on its device, and each step brings the best extensions to the CPU in one go. All the
bookkeeping is done there, so a GPU is waited for once a step.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from transformer_cli.decoding.backend import Hypothesis, Verdict, Watcher
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import Stepper
from transformer_cli.text.tokenizers import END, START

Spelling = Callable[[list[int]], Hashable]


class Extensions(NamedTuple):
    """Prefixes with one more token, the likeliest first. Each tensor is (sentence, extension)."""

    totals: Tensor  # log-probabilities
    parents: Tensor  # the rows of the prefixes
    tokens: Tensor


class Finished:
    """The outputs that one sentence has so far, no two with the same spelling."""

    def __init__(self, search: Search, spelling: Spelling) -> None:
        self.search, self.spelling = search, spelling
        self.outputs: dict[Hashable, Hypothesis] = {}
        self.score_to_beat = -math.inf

    def add(self, new: Hypothesis) -> None:
        penalty, text = self.search.penalty, self.spelling(new.ids)
        if text not in self.outputs or new.score(penalty) > self.outputs[text].score(penalty):
            self.outputs[text] = new
        if len(self.outputs) >= self.search.beam:
            last_wanted = self.ranked()[(self.search.n_best or 1) - 1]
            self.score_to_beat = last_wanted.score(penalty)

    def ranked(self) -> list[Hypothesis]:
        ranked = sorted(
            self.outputs.values(), key=lambda output: -output.score(self.search.penalty)
        )
        return ranked[: self.search.beam]


def beam_search(
    stepper: Stepper,
    limits: Sequence[int],
    search: Search,
    spelling: Spelling = tuple,
    watchers: Mapping[int, Watcher] | None = None,  # by sentence
) -> list[list[Hypothesis]]:
    """Up to `search.beam` outputs for each sentence, best first.

    A sentence ends at its limit, or once it has that many outputs and one scores at least as well
    as its best prefix does so far. The count alone would let poor, short outputs end the search.
    For a list of the `n_best`, it goes on until no prefix could enter that list at any length.
    """
    count, width = len(limits), search.beam
    sentences = torch.arange(count)  # those that are still being searched
    prefixes = torch.full((count, 1), START)  # (sentence × hypothesis, target)
    totals = torch.zeros(count, 1, dtype=torch.float64)  # (sentence, hypothesis)
    limit = torch.tensor(limits)
    finished = [Finished(search, spelling) for _ in limits]

    def on_device(tensor: Tensor) -> Tensor:
        return tensor.to(stepper.device, non_blocking=True)

    while len(sentences):
        length = prefixes.size(1)
        logprobs, tokens = stepper.best_tokens(on_device(prefixes), width + 1)
        best = _best_extensions(logprobs.cpu(), tokens.cpu(), totals, width)

        # Those among the first `width` that end are outputs.
        at_limit = limit[sentences] <= length
        ends = ((best.tokens == END) | at_limit.unsqueeze(1)) & best.totals.isfinite()
        ends[:, width:] = False
        for sentence, output in _outputs(prefixes, best, ends, sentences):
            finished[sentence].add(output)

        # The best that do not end go on, in the sentences where they might still win.
        open_totals = best.totals.masked_fill(best.tokens == END, -math.inf)
        totals, chosen = open_totals.topk(min(width, open_totals.size(1)))
        final_length = limit[sentences] if (search.n_best or 1) > 1 else length
        to_beat = totals.new_tensor([finished[n].score_to_beat for n in sentences.tolist()])
        is_promising = totals[:, 0] / final_length**search.penalty > to_beat
        goes_on = is_promising & ~at_limit
        rest = goes_on.nonzero().squeeze(1)
        if watchers:
            is_kept = torch.zeros_like(ends).scatter(
                1, chosen, totals.isfinite() & goes_on[:, None]
            )
            for row, sentence in enumerate(sentences.tolist()):
                if sentence in watchers:
                    watchers[sentence](_verdicts(prefixes, best, ends, is_kept, row))

        parents = best.parents.gather(1, chosen)[rest].flatten()
        tokens = best.tokens.gather(1, chosen)[rest].view(-1, 1)
        prefixes = torch.cat([prefixes[parents], tokens], dim=1)
        stepper.keep(on_device(parents), on_device(rest) if len(rest) < len(sentences) else None)
        sentences, totals = sentences[rest], totals[rest]
    return [sentence.ranked() for sentence in finished]


def _best_extensions(logprobs: Tensor, tokens: Tensor, totals: Tensor, width: int) -> Extensions:
    """Enough of them that `width` remain when those that end in </s> are set aside."""
    sentences, hypotheses = totals.shape
    extended = (totals.view(-1, 1) + logprobs).view(sentences, -1)
    best_totals, chosen = extended.topk(min(2 * width, extended.size(1)))
    first_rows = hypotheses * torch.arange(sentences).unsqueeze(1)
    parents = first_rows + chosen // tokens.size(1)
    return Extensions(best_totals, parents, tokens.view(sentences, -1).gather(1, chosen))


def _outputs(
    prefixes: Tensor, best: Extensions, ends: Tensor, sentences: Tensor
) -> list[tuple[int, Hypothesis]]:
    """The extensions that end, each with its sentence."""
    ids = torch.cat([prefixes[best.parents[ends], 1:], best.tokens[ends].unsqueeze(1)], dim=1)
    owners = sentences.unsqueeze(1).expand_as(ends)[ends]
    outputs = map(Hypothesis.of, ids.tolist(), best.totals[ends].tolist(), strict=True)
    return list(zip(owners.tolist(), outputs, strict=True))


def _verdicts(
    prefixes: Tensor, best: Extensions, ends: Tensor, is_kept: Tensor, row: int
) -> list[Verdict]:
    """On the extensions of the sentence in that row, for a trace."""
    ids = torch.cat([prefixes[best.parents[row], 1:], best.tokens[row].unsqueeze(1)], dim=1)
    columns = (ids, best.totals[row], ends[row], is_kept[row])
    return [
        Verdict(tokens, total, "finished" if has_ended else "kept" if goes_on else "dropped")
        for tokens, total, has_ended, goes_on in zip(*(c.tolist() for c in columns), strict=True)
        if math.isfinite(total)
    ]
