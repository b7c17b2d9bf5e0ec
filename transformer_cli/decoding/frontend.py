"""Text in, text out, around whichever engine runs the search. It needs no torch."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any

from transformer_cli import limits
from transformer_cli.config.schema import Config
from transformer_cli.data.codec import Codec, Source
from transformer_cli.data.examples import Lengths
from transformer_cli.data.kinds import task_of
from transformer_cli.data.tokenizers import UNKNOWN
from transformer_cli.decoding.hypothesis import Hypothesis
from transformer_cli.decoding.options import Search
from transformer_cli.errors import InputError, excerpt
from transformer_cli.runs.folder import Run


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


class Frontend(ABC):
    works_in_background = False

    def __init__(self, codec: Codec, config: Config, lengths: Lengths, run: Run | None) -> None:
        """`run` is None for fresh weights."""
        self.codec, self.config, self.lengths, self.run = codec, config, lengths, run
        self.task = task_of(config.task)

    @abstractmethod
    def hypotheses(
        self, sources: Sequence[Source], search: Search, repeats: Counter[bytes] | None = None
    ) -> Iterable[list[Hypothesis]]:
        """Each source's outputs, best first."""

    @property
    def length_penalty(self) -> float:
        result = self.run and self.run.record.result
        return result.length_penalty if result else Search().penalty

    @property
    def digests(self) -> dict[str, str]:
        """Of the data that it was trained on."""
        return self.run.record.data_digests if self.run else {}

    @property
    def trained_lengths(self) -> range:
        return self.task.trained_lengths(self.lengths)

    def settled(self, search: Search) -> Search:
        """With the model's own length penalty, unless it has one or needs none."""
        if search.beam > 1 and search.length_penalty is None:
            return replace(search, length_penalty=self.length_penalty)
        return search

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
        return list(self.start_search(texts, search, where, first, repeats))

    def start_search(
        self,
        texts: Sequence[str],
        search: Search,
        where: str,
        first: int,
        repeats: Counter[bytes] | None,
    ) -> Iterator[Decoded]:
        """An engine that works in the background goes on until the results are read."""
        search = self.settled(search)
        texts = [text.rstrip("\r\n") for text in texts]
        lines = [self.encode(text, f"{where} {n}") for n, text in enumerate(texts, start=first)]
        found = iter(self.hypotheses([*chain(*lines)], search, repeats))
        return (
            self._decoded(text, line, [next(found) for _ in line], search)
            for text, line in zip(texts, lines, strict=True)
        )

    def encode(self, line: str, where: str) -> list[Source]:
        """A line's sentences. An empty line has none."""
        sentences = self.codec.sentences(line)
        return [self.codec.encode_source(text, where) for text in sentences if text.strip()]

    def check_line(self, line: str, where: str) -> None:
        """Raises now what `encode` would raise later."""
        if self.codec.might_refuse(line):
            self.encode(line, where)

    def output_limit(self, source: Sequence[int], search: Search) -> int:
        return search.max_length or min(
            self.lengths.output_limit(len(source)), limits.OUTPUT_TOKENS
        )

    def _decoded(
        self, text: str, line: list[Source], found: list[list[Hypothesis]], search: Search
    ) -> Decoded:
        count, outputs = search.n_best or 1, [Output("", 0.0, True, 0.0)]
        for index, (source, hypotheses) in enumerate(zip(line, found, strict=True)):
            own = [
                Output(
                    self.codec.decode(h.ids, source), h.logprob, h.finished, h.score(search.penalty)
                )
                for h in hypotheses[:count]
            ]
            if index:
                joined = (_joined(*parts) for parts in product(outputs, own))
                own = sorted(joined, key=lambda output: -output.score)[:count]
            outputs = own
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
