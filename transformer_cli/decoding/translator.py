"""A model with its vocabulary: text in, text out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import torch

from transformer_cli import limits
from transformer_cli.config.schema import Config, SyntheticConfig
from transformer_cli.decoding.beam import beam_search
from transformer_cli.decoding.greedy import greedy_search
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import CachedStepper, Hypothesis, TextbookStepper
from transformer_cli.decoding.workers import map_over_cores
from transformer_cli.model.transformer import Transformer
from transformer_cli.runs.folder import Run
from transformer_cli.runs.record import Lengths
from transformer_cli.tasks.batches import make_source
from transformer_cli.tasks.examples import encode_checked
from transformer_cli.tasks.generated import puzzle_of
from transformer_cli.tasks.vocabulary import UNKNOWN, Vocabulary

# A batch closes early at either of these, so that long lines and wide beams fit in memory.
MOST_ATTENTION_CELLS = 2**24
MOST_HYPOTHESIS_TOKENS = 2**16


@dataclass(frozen=True)
class Output:
    output: str
    logprob: float  # natural log, summed over the tokens and </s>
    finished: bool  # False if the length limit cut it


@dataclass(frozen=True)
class Decoded(Output):
    source: str
    alternatives: list[Output]  # the n best, the output itself first; empty unless asked for
    length: int  # of the source, in the task's unit
    unknowns: int  # source tokens that the vocabulary lacks


@dataclass
class Translator:
    model: Transformer
    vocabulary: Vocabulary
    config: Config
    lengths: Lengths
    run: Run | None = None  # None for fresh weights

    @property
    def device(self) -> torch.device:
        return self.model.generator.projection.weight.device

    @property
    def trained_lengths(self) -> range:
        task = self.config.task
        if isinstance(task, SyntheticConfig):
            return range(task.min_length, task.max_length + 1)
        return range(1, self.lengths.longest_source + 1)

    def decode(self, texts: Iterable[str], **options: Any) -> list[Decoded]:
        """One result for each text, in order. `options` are the fields of `Search`."""
        if isinstance(texts, str):
            raise TypeError("decode takes a list of sentences, as in decode([text])")
        return self.search(list(texts), Search(**options))

    def search(
        self, texts: Sequence[str], search: Search, where: str = "text", first: int = 1
    ) -> list[Decoded]:
        """Errors name a text by `where` and its number, counting from `first`."""
        sources = [
            encode_checked(self.vocabulary, text, f"{where} {number}")
            for number, text in enumerate(texts, start=first)
        ]
        found = [[Hypothesis([], 0.0, True)]] * len(texts)  # an empty line gives an empty line
        widths = {i: len(sources[i]) + 1 for i, text in enumerate(texts) if text.strip()}
        batches = [*batches_by_length(widths, search)][::-1]  # the slowest start first
        inputs = [[sources[index] for index in batch] for batch in batches]
        results = map_over_cores(partial(self._search_batch, search=search), inputs, self.device)
        for index, hypotheses in zip(chain(*batches), chain(*results), strict=True):
            found[index] = hypotheses
        return [
            self._decoded(text, source, hypotheses, search.n_best or 0)
            for text, source, hypotheses in zip(texts, sources, found, strict=True)
        ]

    def output_limit(self, source: Sequence[int], search: Search) -> int:
        return search.max_length or min(
            self.lengths.output_limit(len(source)), limits.OUTPUT_TOKENS
        )

    @torch.inference_mode()
    def _search_batch(self, sources: Sequence[list[int]], search: Search) -> list[list[Hypothesis]]:
        stepper_type = CachedStepper if search.cache else TextbookStepper
        stepper = stepper_type(self.model, *make_source(sources, self.device))
        output_limits = [self.output_limit(source, search) for source in sources]
        if search.beam == 1:
            return [[hypothesis] for hypothesis in greedy_search(stepper, output_limits)]
        return beam_search(stepper, output_limits, search.beam, search.length_penalty)

    def _decoded(
        self, text: str, source: list[int], hypotheses: list[Hypothesis], n_best: int
    ) -> Decoded:
        outputs = [
            Output(self.vocabulary.decode(ids), logprob, finished)
            for ids, logprob, finished in hypotheses[: max(1, n_best)]
        ]
        task = self.config.task
        return Decoded(
            **vars(outputs[0]),
            source=text,
            alternatives=outputs[:n_best],
            length=puzzle_of(task).length(text.split())
            if isinstance(task, SyntheticConfig)
            else len(source),
            unknowns=source.count(UNKNOWN),
        )


def batches_by_length(widths: Mapping[int, int], search: Search) -> Iterator[list[int]]:
    """Groups the keys of `widths` by like values, so that little of a batch is padding."""
    batch: list[int] = []
    for index in sorted(widths, key=widths.__getitem__):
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
