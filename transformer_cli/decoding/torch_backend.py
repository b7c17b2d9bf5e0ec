"""Runs a search in torch, over any number of sources, with the fastest stepper that is right."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from functools import partial
from random import Random

import torch
from torch import Tensor

from transformer_cli.data.batches import make_source
from transformer_cli.decoding.backend import Backend, Hypothesis, Request
from transformer_cli.decoding.beam import beam_search
from transformer_cli.decoding.greedy import greedy_search
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.sampling import draw_tokens
from transformer_cli.decoding.steppers import (
    CachedStepper,
    EnsembleStepper,
    Stepper,
    TextbookStepper,
    WholeModelStepper,
)
from transformer_cli.fast.attention import is_fused
from transformer_cli.fast.optimize import Tricks
from transformer_cli.fast.threads import map_batches
from transformer_cli.model.transformer import Transformer
from transformer_cli.provenance.registry import PARTS
from transformer_cli.text.preprocessor import Preprocessor

# A batch closes early at either of these, so that long lines and wide beams fit in memory.
MOST_ATTENTION_CELLS = 2**24
MOST_HYPOTHESIS_TOKENS = 2**16
MOST_CPU_KEY_VALUES = 3 * 2**22  # tokens × d_model × layers, which a pretrained model reaches first
MOST_CPU_HYPOTHESES = 640  # more would leave its caches
WIDE_MODEL = 512  # from this d_model on, even a small batch spends its time in products
FEWEST_TO_SHARE = 48  # sentences in such a batch
# One member alone can be sure and wrong, as on a form that only its own fold had.
FIRST_ASKED, SURE = 2, math.log(0.98)


class TorchBackend(Backend):
    def __init__(
        self, models: Sequence[Transformer], preprocessor: Preprocessor, tricks: Tricks
    ) -> None:
        """Several models decode as one ensemble. `tricks` is from `optimize`."""
        self._models, self._target, self.tricks = list(models), preprocessor.target, tricks
        self._exits_early = False

    def check(self, search: Search) -> None:
        """It can do them all."""

    def models(self, needed_for: str) -> list[Transformer]:
        return self._models

    def of_member(self, index: int) -> TorchBackend:
        alone = copy(self)
        alone._models = self._models[index : index + 1] or self._models
        return alone

    def with_early_exit(self) -> TorchBackend:
        hasty = copy(self)
        hasty._exits_early = len(self._models) > FIRST_ASKED
        return hasty

    def lost_tricks(self) -> list[str]:
        return self.tricks.lost_in_decoding()

    def search(self, requests: Sequence[Request], search: Search) -> list[list[Hypothesis]]:
        if not self._exits_early or search.beam > 1 or search.temperature:
            return self._search_with(self._models, requests, search)
        found = self._search_with(self._models[:FIRST_ASKED], requests, search)
        unsure = [index for index, [best] in enumerate(found) if best.logprob < SURE]
        again = self._search_with(self._models, [requests[index] for index in unsure], search)
        for index, hypotheses in zip(unsure, again, strict=True):
            found[index] = hypotheses
        return found

    def _search_with(
        self, models: Sequence[Transformer], requests: Sequence[Request], search: Search
    ) -> list[list[Hypothesis]]:
        device = next(models[0].parameters()).device
        most = search.batch_size
        if device.type == "cpu":
            most = min(most, max(1, MOST_CPU_HYPOTHESES // search.beam))
            if models[0].config.d_model >= WIDE_MODEL:
                # Two batches for each core keep them all busy, and have less padding than one.
                share = len(requests) // (2 * torch.get_num_threads())
                most = min(most, max(FEWEST_TO_SHARE, share))
        widths = [len(request.ids) + 1 for request in requests]
        tokens = most_tokens(models[0])
        batches = [*batches_by_length(widths, most, search.beam, tokens)]
        batches.reverse()  # the slowest start first
        cached = search.cache and self.tricks.kv_cache

        @torch.inference_mode()
        def search_batch(indices: list[int]) -> list[list[Hypothesis]]:
            batch = [requests[index] for index in indices]
            source, source_mask = make_source([request.ids for request in batch], device)
            with torch.autocast(device.type, torch.bfloat16) if search.bf16 else nullcontext():
                steppers = [self._stepper(model, source, source_mask, cached) for model in models]
                return self._search_batch(EnsembleStepper(steppers), batch, search)

        return map_batches(search_batch, batches, device)

    def _stepper(self, model: Transformer, source: Tensor, mask: Tensor, cached: bool) -> Stepper:
        if cached:
            # A plug-in's positions may count on a row of memory for each hypothesis.
            is_built_in = ("model.positions", model.config.positions) not in PARTS
            return CachedStepper(model, source, mask, is_fused(model) and is_built_in)
        if self.tricks.encode_once:
            return TextbookStepper(model, source, mask)
        return WholeModelStepper(model, source, mask)

    def _search_batch(
        self, stepper: Stepper, requests: Sequence[Request], search: Search
    ) -> list[list[Hypothesis]]:
        limits = [request.limit for request in requests]
        if search.beam > 1:
            # Two rows of pieces can spell one text, which an n-best list should hold once.
            spelling = self._spelling if search.n_best else tuple
            watchers = {n: request.watch for n, request in enumerate(requests) if request.watch}
            return beam_search(stepper, limits, search, spelling, watchers)
        draw = None
        if search.temperature:
            streams = [Random(request.seed) for request in requests]
            draw = partial(draw_tokens, stepper, search.temperature, search.top_p or 1, streams)
        return [[hypothesis] for hypothesis in greedy_search(stepper, limits, draw)]

    def _spelling(self, ids: list[int]) -> tuple[str, tuple[int, ...]]:
        return self._target.decode(ids), tuple(n for n in ids if n >= len(self._target))


def most_tokens(model: Transformer) -> int:
    """In one batch."""
    if not next(model.parameters()).is_cpu:
        return MOST_HYPOTHESIS_TOKENS
    values_per_token = model.config.d_model * model.config.decoder_layers
    return min(MOST_HYPOTHESIS_TOKENS, MOST_CPU_KEY_VALUES // values_per_token)


def batches_by_length(
    widths: Sequence[int], most: int, beam: int = 1, tokens: int = MOST_HYPOTHESIS_TOKENS
) -> Iterator[list[int]]:
    """Groups the indices of like widths, so that little of a batch is padding."""
    batch: list[int] = []
    for index in sorted(range(len(widths)), key=widths.__getitem__):
        size, width = len(batch) + 1, widths[index]
        is_too_large = (
            size > most or size * width**2 > MOST_ATTENTION_CELLS or size * beam * width > tokens
        )
        if batch and is_too_large:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
