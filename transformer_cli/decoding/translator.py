"""A model with its tokenizers: text in, text out."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, Self

import torch

from transformer_cli import limits
from transformer_cli.config.schema import Config
from transformer_cli.data.codec import Codec, Source
from transformer_cli.data.examples import Lengths
from transformer_cli.data.kinds import task_of
from transformer_cli.data.tokenizers import UNKNOWN
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.searcher import Searcher
from transformer_cli.decoding.steppers import Hypothesis
from transformer_cli.devices import choose_device
from transformer_cli.errors import InputError, excerpt
from transformer_cli.model.transformer import Transformer
from transformer_cli.runs.folder import Run
from transformer_cli.runs.weights import count_parameters, fresh_model, stored_model


@dataclass(frozen=True)
class Output:
    output: str
    logprob: float  # natural log, summed over the tokens and </s>
    finished: bool  # False if the length limit cut it
    score: float  # what ranks it among other outputs


@dataclass(frozen=True)
class Decoded(Output):
    source: str
    alternatives: list[Output]  # the n best, the output itself first; empty unless asked for
    length: int  # of the source's longest sentence, in the task's unit
    unknowns: int  # source tokens that the vocabulary lacks


class Translator:
    def __init__(
        self,
        model: Transformer,
        codec: Codec,
        config: Config,
        lengths: Lengths,
        run: Run | None = None,  # None for fresh weights
    ) -> None:
        self.model, self.codec, self.config, self.lengths = model, codec, config, lengths
        self.run, self.task = run, task_of(config.task)
        self.searcher = Searcher(model, codec.target.decode)

    @classmethod
    def of_run(cls, run: Run, device: str | torch.device, step: int | None = None) -> Self:
        place, codec = choose_device(device), run.read_codec()
        model = stored_model(run, codec, step).to(place).eval()
        return cls(model, codec, run.config, run.record.lengths, run)

    @classmethod
    def untrained(cls, config: Config, codec: Codec, lengths: Lengths, device: str) -> Self:
        place = choose_device(device)
        count_parameters(config, codec, lengths)
        return cls(fresh_model(config, codec, lengths).to(place).eval(), codec, config, lengths)

    @property
    def device(self) -> torch.device:
        return self.searcher.device

    @property
    def lost_tricks(self) -> list[str]:
        return self.searcher.lost_tricks

    @property
    def digests(self) -> dict[str, str]:
        """Of the data that it was trained on."""
        return self.run.record.data_digests if self.run else {}

    @property
    def trained_lengths(self) -> range:
        return self.task.trained_lengths(self.lengths)

    def decode(self, texts: Iterable[str], **options: Any) -> list[Decoded]:
        """One result for each text, in order. `options` are the fields of `Search`."""
        return self.search(checked_texts(texts, "texts"), Search.of(options))

    def search(
        self,
        texts: Sequence[str],
        search: Search,
        where: str = "text",
        first: int = 1,
        repeats: Counter[bytes] | None = None,
    ) -> list[Decoded]:
        """Errors name a text by `where` and its number, counting from `first`."""
        texts = [text.rstrip("\r\n") for text in texts]
        lines = [self.encode(text, f"{where} {n}") for n, text in enumerate(texts, start=first)]
        found = iter(self.hypotheses([*chain(*lines)], search, repeats))
        return [
            self._decoded(text, line, [next(found) for _ in line], search)
            for text, line in zip(texts, lines, strict=True)
        ]

    def hypotheses(
        self, sources: Sequence[Source], search: Search, repeats: Counter[bytes] | None = None
    ) -> list[list[Hypothesis]]:
        """A sample depends on the seed, its sentence, and its earlier `repeats`."""
        ids, seeds = [source.ids for source in sources], []
        repeats = Counter() if repeats is None else repeats
        for source in sources if search.temperature else ():
            sentence = hashlib.blake2b(repr(source).encode(), digest_size=8).digest()
            seeds.append(f"{search.seed} {sentence.hex()} {repeats[sentence]}")
            repeats[sentence] += 1
        return self.searcher.search(
            ids, [self.output_limit(own, search) for own in ids], search, seeds
        )

    def encode(self, line: str, where: str) -> list[Source]:
        """A line's sentences. An empty line has none."""
        sentences = self.codec.sentences(line)
        return [self.codec.encode_source(text, where) for text in sentences if text.strip()]

    def output_limit(self, source: Sequence[int], search: Search) -> int:
        return search.max_length or min(
            self.lengths.output_limit(len(source)), limits.OUTPUT_TOKENS
        )

    def _decoded(
        self, text: str, line: list[Source], found: list[list[Hypothesis]], search: Search
    ) -> Decoded:
        count, outputs = search.n_best or 1, [Output("", 0.0, True, 0.0)]
        for source, hypotheses in zip(line, found, strict=True):
            own = [
                Output(
                    self.codec.decode(h.ids, source), h.logprob, h.finished, h.score(search.penalty)
                )
                for h in hypotheses[:count]
            ]
            joined = (_joined(*parts) for parts in product(outputs, own))
            outputs = sorted(joined, key=lambda output: -output.score)[:count]
        return Decoded(
            **vars(outputs[0]),
            source=text,
            alternatives=outputs if search.n_best else [],
            length=self.task.length(text, max((len(source.ids) for source in line), default=0)),
            unknowns=sum(source.ids.count(UNKNOWN) for source in line),
        )


def checked_texts(texts: Iterable[str], name: str) -> list[str]:
    """For Python calls. An open file will do, with or without a byte-order mark."""
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise InputError(f"`{name}` takes a list of sentences, as in [{excerpt(texts)}].")
    listed = list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"`{name}[{index}]` is {excerpt(text)}, but should be a string.")
    return [text.removeprefix("\ufeff").rstrip("\r\n") for text in listed]


def _joined(first: Output, second: Output) -> Output:
    space = " " if first.output and not first.output.endswith(tuple("。！？")) else ""
    return Output(
        first.output + space + second.output,
        first.logprob + second.logprob,
        first.finished and second.finished,
        first.score + second.score,
    )
