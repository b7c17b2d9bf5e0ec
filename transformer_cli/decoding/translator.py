"""Text in, text out, around whichever back end runs the search. It needs no torch."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Self

from transformer_cli import limits
from transformer_cli.config.schema import Config
from transformer_cli.data.examples import Example
from transformer_cli.data.lengths import Lengths
from transformer_cli.decoding.backend import Backend, Hypothesis, Request
from transformer_cli.decoding.confidence import DOUBTFUL, UNUSUAL_FACTOR, chance_of_being_right
from transformer_cli.decoding.options import Search
from transformer_cli.results import Calibration, Result
from transformer_cli.tasks.auto_sizes import FOLDS
from transformer_cli.tasks.task import SawSources, SplitName, Task, examples_for, saw_none
from transformer_cli.text.preprocessor import Line, Preprocessor, Source
from transformer_cli.text.tokenizers import UNKNOWN

if TYPE_CHECKING:
    import torch

    from transformer_cli.model.transformer import Transformer
    from transformer_cli.runs.folder import Run

Repeats = Counter[bytes]  # how often each sentence has been sampled for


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
    confidence: float | None  # the chance that it is exactly right, if the run can tell
    unusual: list[str]  # reasons for doubt, such as a source that is unlike the training data
    read: list[str]  # the sentences that the model got
    length: int  # of the source's longest sentence, in the task's unit
    tokens: int  # in the output, </s> included
    unknowns: int  # source tokens that the vocabulary lacks

    @property
    def is_doubtful(self) -> bool:
        return bool(self.unusual) or (self.confidence is not None and self.confidence < DOUBTFUL)


class Translator:
    def __init__(
        self,
        backend: Backend,
        preprocessor: Preprocessor,
        config: Config,
        lengths: Lengths,
        task: Task,
    ) -> None:
        self.backend, self.preprocessor = backend, preprocessor
        self.config, self.lengths, self.task = config, lengths, task
        self.is_trained = True
        self.result: Result | None = None  # its scores and calibration, once training has ended
        self.member: int | None = None  # where it has just one member of an ensemble: which one
        self.run: Run | None = None  # where it is stored, if anywhere
        self.forebears_saw: SawSources = saw_none

    @property
    def calibration(self) -> Calibration | None:
        return self.result.calibration if self.result else None

    @property
    def model(self) -> Transformer:
        """The torch model, or the first of an ensemble."""
        return self.backend.models("Looking inside the model")[0]

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def members(self) -> int:
        """How many models decode together."""
        return self.config.train.ensemble_size if self.member is None else 1

    @property
    def opinions(self) -> int:
        """Members that share a pretrained model make the same mistakes, and count as one."""
        return 1 if self.config.base else self.members

    @property
    def trained_lengths(self) -> range:
        return self.task.trained_lengths(self.lengths)

    def drop_confidence(self) -> None:
        """It was fitted to the kept weights, and does not hold for others."""
        self.result = self.result and self.result.model_copy(update={"calibration": None})

    def of_member(self, index: int | None) -> Self:
        """With that member of its ensemble alone."""
        if index is None or self.member is not None or self.config.train.ensemble_size == 1:
            return self
        alone = copy(self)
        alone.backend, alone.member = self.backend.of_member(index), index
        return alone

    def for_many_rows(self) -> Self:
        """Members that have learned a rule agree on most rows, so a few can answer for all."""
        if not (self.result and self.calibration) or self.result.scores.exact_match < 1:
            return self
        hasty = copy(self)
        hasty.backend = self.backend.with_early_exit()
        return hasty

    def first_member(self) -> Self:
        """The model that `model` is, alone."""
        return self.of_member(0)

    def examples(self, split: SplitName, count: int | None = None) -> list[Example]:
        return examples_for(self.task, split, count, self.member)

    def references_of(self, text: str) -> list[str]:
        """The right answer, where the task can work it out."""
        expected = self.task.expected(text)
        return [expected] if expected else []

    def settled(self, search: Search) -> Search:
        """With the model's own length penalty, unless it has one or needs none."""
        if search.beam > 1 and search.length_penalty is None:
            return replace(
                search, length_penalty=self.result.length_penalty if self.result else 1.0
            )
        return search

    def search(self, texts: Sequence[str], search: Search, where: str = "text") -> list[Decoded]:
        """Errors name a text by `where` and its number."""
        return list(self.start_search(texts, search, where, 1, Counter()))

    def start_search(
        self, texts: Sequence[str], search: Search, where: str, first: int, repeats: Repeats
    ) -> Iterator[Decoded]:
        """A back end that works in the background goes on until the results are read."""
        search = self.settled(search)
        texts = [text.rstrip("\r\n") for text in texts]
        lines = [
            self.preprocessor.encode_line(text, f"{where} {number}")
            for number, text in enumerate(texts, start=first)
        ]
        sources = [source for line in lines for source in line.sources]
        found = iter(self.backend.search(self.requests(sources, search, repeats), search))
        return (
            self.decoded(text, line, [next(found) for _ in line.sources], search)
            for text, line in zip(texts, lines, strict=True)
        )

    def requests(
        self, sources: Sequence[Source], search: Search, repeats: Repeats | None = None
    ) -> list[Request]:
        """A sample depends on the seed, its sentence, and that sentence's earlier `repeats`."""
        repeats = Counter() if repeats is None else repeats
        requests = []
        for source in sources:
            usual_limit = min(self.lengths.output_limit(len(source.ids)), limits.OUTPUT_TOKENS)
            seed = ""
            if search.temperature:
                sentence = hashlib.blake2b(repr(source).encode(), digest_size=8).digest()
                seed = f"{search.seed} {sentence.hex()} {repeats[sentence]}"
                repeats[sentence] += 1
            requests.append(Request(source.ids, search.max_length or usual_limit, seed))
        return requests

    def decoded(
        self, text: str, line: Line, found: list[list[Hypothesis]], search: Search
    ) -> Decoded:
        """`found` has the outputs for each of the line's sentences."""
        if search.n_best:
            found = list(map(self._with_distinct_texts, found, line.sources, strict=True))
        outputs = [self._output(line, choice, search) for choice in _best_choices(found, search)]
        longest = max((len(source.ids) for source in line.sources), default=0)
        start_markers = 1 if self.preprocessor.copies else 0  # a pointer's source begins with <s>
        length = self.task.length(text, max(0, longest - start_markers))
        best = [hypotheses[0] for hypotheses in found]
        unusual = self.preprocessor.unusual(line)
        knows_only_lengths = self.is_trained and not self.preprocessor.profiles
        if knows_only_lengths and length >= self.trained_lengths.stop:
            unusual.append("it is longer than the training sources")
        if not all(map(self._is_all_text, best, line.sources, strict=True)):
            unusual.append("the model wrote a token that stands for no text, which was left out")
        unusual += self.preprocessor.lost_text(line, outputs[0].output)
        if len(best) == 1 and not unusual:  # the targets' profile is not of several joined
            unusual += self.preprocessor.unusual_output(outputs[0].output)
        if best and self._has_too_few_examples:
            unusual.append(f"a confidence needs at least {FOLDS} examples")
        return Decoded(
            **vars(outputs[0]),
            source=text,
            alternatives=outputs if search.n_best else [],
            confidence=self._confidence(best, is_unusual=bool(unusual)),
            unusual=unusual,
            read=[self.preprocessor.as_read(source) for source in line.sources],
            length=length,
            tokens=sum(hypothesis.tokens for hypothesis in best),
            unknowns=sum(source.ids.count(UNKNOWN) for source in line.sources),
        )

    def _with_distinct_texts(self, found: list[Hypothesis], source: Source) -> list[Hypothesis]:
        """Those that differ only in tokens that are left out would be listed twice."""
        best: dict[tuple[str, bool], Hypothesis] = {}
        for hypothesis in found:
            text = self.preprocessor.decode(hypothesis.ids, source)
            best.setdefault((text, hypothesis.finished), hypothesis)
        return list(best.values())

    def _is_all_text(self, hypothesis: Hypothesis, source: Source) -> bool:
        return all(self.preprocessor.can_write(index, source) for index in set(hypothesis.ids))

    @property
    def _has_too_few_examples(self) -> bool:
        """With none held out, nothing tells a right answer from a wrong one."""
        result = self.result
        if not result or result.calibration:
            return False
        return result.seen_in_training == result.validation_examples < FOLDS

    def _output(self, line: Line, choice: Sequence[Hypothesis], search: Search) -> Output:
        """`choice` has one hypothesis for each sentence."""
        texts = map(
            self.preprocessor.decode, (part.ids for part in choice), line.sources, strict=True
        )
        return Output(
            output=line.segments.joined(list(texts)),
            logprob=sum((part.logprob for part in choice), 0.0),
            finished=all(part.finished for part in choice),
            score=sum((part.score(search.penalty) for part in choice), 0.0),
        )

    def _confidence(self, best: Sequence[Hypothesis], is_unusual: bool) -> float | None:
        if not self.calibration or not best or math.isnan(best[0].logprob):
            return None
        chance = 1.0
        for part in best:  # a line is right if each of its sentences is
            chance *= part.finished * chance_of_being_right(
                self.calibration, part.logprob, part.tokens, self.opinions
            )
        return chance * UNUSUAL_FACTOR if is_unusual else chance


def _best_choices(found: list[list[Hypothesis]], search: Search) -> list[tuple[Hypothesis, ...]]:
    """The n best ways to take one hypothesis for each sentence of a line."""
    if not search.n_best:
        return [tuple(hypotheses[0] for hypotheses in found)]
    choices: list[tuple[Hypothesis, ...]] = [()]
    for hypotheses in found:
        longer = [(*choice, part) for choice, part in product(choices, hypotheses[: search.n_best])]
        longer.sort(key=lambda choice: -sum(part.score(search.penalty) for part in choice))
        choices = longer[: search.n_best]
    return choices
