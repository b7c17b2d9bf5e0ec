"""Runs a search over any number of sources, with the fastest stepper that is right."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from random import Random

import torch
from torch import Tensor

from transformer_cli.data.batches import Batch, make_source
from transformer_cli.decoding.beam import beam_search
from transformer_cli.decoding.greedy import greedy_search
from transformer_cli.decoding.hypothesis import Hypothesis
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.sampling import draw_tokens
from transformer_cli.decoding.steppers import (
    CachedStepper,
    SharedMemoryStepper,
    Stepper,
    TextbookStepper,
)
from transformer_cli.fast.attention import use_fused_attention
from transformer_cli.fast.dropout import use_fast_dropout
from transformer_cli.fast.probe import agree, probe
from transformer_cli.fast.threads import map_over_cores
from transformer_cli.model.transformer import Transformer

# A batch closes early at either of these, so that long lines and wide beams fit in memory.
MOST_ATTENTION_CELLS = 2**24
MOST_HYPOTHESIS_TOKENS = 2**16
MOST_CPU_HYPOTHESES = 640  # more would leave its caches


class Searcher:
    def __init__(self, model: Transformer, spelling: Callable[[list[int]], Hashable]) -> None:
        """Outputs with the same `spelling` count once in an n-best list."""
        self.model, self.spelling = model, spelling
        use_fast_dropout(model)
        fused = use_fused_attention(model)
        small, batch = probe(model.config)
        use_fused_attention(small)
        steps = partial(_probe_steps, small, batch)
        steppers = [*([SharedMemoryStepper] if fused else []), CachedStepper, TextbookStepper]
        right = (s for s in steppers if agree(partial(steps, Stepper), partial(steps, s)))
        self.fastest: type[Stepper] = next(right, Stepper)
        self.textbook = Stepper if self.fastest is Stepper else TextbookStepper
        self.lost_tricks = ["fused attention"] * (not fused)
        self.lost_tricks += ["the decoding cache"] * (self.fastest is self.textbook)

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    def search(
        self,
        sources: Sequence[list[int]],
        limits: Sequence[int],
        search: Search,
        seeds: Sequence[str] = (),
    ) -> list[list[Hypothesis]]:
        """Each source's outputs, best first.

        `limits` gives their most tokens, </s> included, and `seeds` their streams for sampling.
        """

        @torch.inference_mode()
        def search_batch(batch: list[int]) -> list[list[Hypothesis]]:
            stepper_type = self.fastest if search.cache else self.textbook
            stepper = stepper_type(
                self.model, *make_source([sources[i] for i in batch], self.device)
            )
            own_limits = [limits[index] for index in batch]
            if search.beam == 1:
                draw = None
                if search.temperature:
                    streams = [Random(seeds[index]) for index in batch]
                    draw = partial(
                        draw_tokens, stepper, search.temperature, search.top_p or 1, streams
                    )
                return [[hypothesis] for hypothesis in greedy_search(stepper, own_limits, draw)]
            spelling = self.spelling if search.n_best else tuple
            return beam_search(stepper, own_limits, search, spelling)

        if self.device.type == "cpu":
            most = max(1, MOST_CPU_HYPOTHESES // search.beam)
            search = replace(search, batch_size=min(search.batch_size, most))
        widths = [len(source) + 1 for source in sources]
        batches = [*batches_by_length(widths, search)][::-1]  # the slowest start first
        results = map_over_cores(search_batch, batches, self.device)
        found = dict(zip(chain(*batches), chain(*results), strict=True))
        return [found[index] for index in range(len(sources))]


def batches_by_length(widths: Sequence[int], search: Search) -> Iterator[list[int]]:
    """Groups the indices of like widths, so that little of a batch is padding."""
    batch: list[int] = []
    for index in sorted(range(len(widths)), key=widths.__getitem__):
        size, width = len(batch) + 1, widths[index]
        if batch and (
            size > search.batch_size
            or size * width**2 > MOST_ATTENTION_CELLS
            or size * search.beam * width > MOST_HYPOTHESIS_TOKENS
        ):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


@torch.inference_mode()
def _probe_steps(model: Transformer, batch: Batch, stepper_type: type[Stepper]) -> Tensor:
    """Two steps, a leap to near the end, and a last step with two hypotheses for each sentence."""
    stepper, rows = stepper_type(model, batch.source, batch.source_mask), torch.tensor([0, 0, 1, 1])
    earlier = [stepper.log_probs(batch.target[:, :end]) for end in (1, 2, -1)]
    stepper.keep(rows, None)
    return torch.cat([*earlier, stepper.log_probs(batch.target[rows])])
