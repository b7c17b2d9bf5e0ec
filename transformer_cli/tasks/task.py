"""What the rest of the program may ask of a task, and of its training data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from transformer_cli.config.schema import Config
from transformer_cli.data.examples import Example
from transformer_cli.data.lengths import Lengths
from transformer_cli.errors import InputError
from transformer_cli.text.glossaries import Glossary
from transformer_cli.text.pairs import Pair, Row, evenly_spaced
from transformer_cli.text.preprocessor import Preprocessor

SplitName = Literal["valid", "test"]
Digests = dict[str, str]  # of each split's sentences, to notice a change
SawSources = Callable[[Sequence[str]], list[bool] | None]
Batches = Callable[[int], list[Pair]]  # a function of the step, from 1


@dataclass(frozen=True)
class Choice:
    """What `auto` made of the data."""

    settings: dict[str, object]
    reason: str


@dataclass(frozen=True)
class TrainingData:
    """All that `fit` needs. It is plain values, so it can be sent to another process."""

    task: Task
    config: Config  # with all that the data decides filled in
    preprocessor: Preprocessor
    lengths: Lengths
    # Members are validated on these. With folds, that is every example, and each names its member.
    validation: list[Example]

    # A puzzle has none of these: its pairs are generated without end.
    valid_split: list[Example] = field(default_factory=list)  # with folds: `task.valid`, if any
    steps_per_epoch: int | None = None
    pairs: list[Pair] = field(default_factory=list)
    folds: list[int | None] = field(default_factory=list)  # for each pair, who does not learn it
    given_pairs: int = 0  # how many of the pairs are the user's, and not made from them
    glossaries: list[Glossary] = field(default_factory=list)  # whose forms may be swapped
    digests: Digests = field(default_factory=dict)
    first_row: Row | None = None
    dropped: dict[str, list[Row]] = field(default_factory=dict)  # by reason
    notes: list[str] = field(default_factory=list)  # on how the files were read
    choices: list[Choice] = field(default_factory=list)
    candidate: str = ""  # the name of its recipe

    # What the scores must allow for.
    seen_in_training: int | None = 0  # of the scored examples; None if that cannot be told
    seen_by_forebears: frozenset[str] = frozenset()  # sources that a parent may have learned

    @property
    def steps(self) -> int:
        train = self.config.train
        return train.epochs * (self.steps_per_epoch or 1) if train.epochs else train.steps

    @property
    def score_names(self) -> set[str]:
        return {*self.task.validation_scores, self.config.train.best_by}

    @property
    def scored(self) -> list[Example]:
        """The examples behind the run's final scores."""
        return self.validation if self.config.train.folds > 1 else self.validation_of(0)

    @property
    def scored_by_ensemble(self) -> list[Example]:
        """With folds, the part of `task.valid` that the members are scored on together."""
        return evenly_spaced(self.valid_split, self.config.train.eval_examples)

    def batches(self, member: int) -> Batches:
        return self.task.batches(self, member)

    def validation_of(self, member: int) -> list[Example]:
        """What that member is scored on while it trains."""
        examples = [example for example in self.validation if example.member in (None, member)]
        return evenly_spaced(examples, self.config.train.eval_examples)

    def encoded(self, examples: Sequence[Example]) -> list[Pair]:
        return [
            self.preprocessor.encode_pair(example.source, reference, example.where)
            for example in examples
            for reference in example.references
        ]


class Task(ABC):
    """What there is to learn. A run's task knows the digests of the data that it began with."""

    validation_scores: tuple[str, ...] = ("exact_match",)  # recorded besides the loss

    @property
    def is_tokenized(self) -> bool:
        """Whether references must be split at spaces alone."""
        return True

    def files(self) -> dict[str, list[str]]:
        """The paths that each split reads."""
        return {}

    def files_digest(self) -> str | None:
        """Of what training reads, without parsing it. It does not depend on where that is."""
        return ""

    def check_unchanged(self) -> None:  # noqa: B027
        """An InputError if these are no longer the sentences that the run began with."""

    def commonest_targets(self) -> Mapping[str, str]:
        """For each training source, by its canonical form. Likewise an InputError."""
        return {}

    def examples_by_fold(self) -> list[Example]:
        """The training examples, each with the member that does not learn it."""
        return []

    @abstractmethod
    def batches(self, data: TrainingData, member: int) -> Batches:
        """For that member of an ensemble. A lone model is member 0."""

    @abstractmethod
    def examples(self, split: SplitName, count: int | None = None) -> list[Example]:
        """A split's first `count` examples, or all."""

    @abstractmethod
    def short_examples(self) -> list[Example]:
        """A few to look at, if any are at hand."""

    @abstractmethod
    def trained_on(self, sources: Sequence[str], config: Config) -> list[bool]:
        """Whether training saw each source. An InputError if that can no longer be told."""

    # Only a puzzle has more to say to these.

    def examples_of_length(self, split: SplitName, count: int, length: int) -> list[Example]:
        raise InputError("--lengths needs a synthetic task. Text is always broken down by length.")

    def expected(self, source: str) -> str | None:
        """The right answer, where the task can work it out."""
        return None

    def length(self, source: str, tokens: int) -> int:
        """The size of a source, in the unit of `task.max_length`."""
        return tokens

    def trained_lengths(self, lengths: Lengths) -> range:
        return range(1, lengths.longest_source + 1)


def trained_on(
    examples: Sequence[Example], task: Task, config: Config, forebears_saw: SawSources
) -> list[bool] | None:
    """Whether a model or its forebears saw each source. None if their data is not at hand."""
    sources = [example.source for example in examples]
    try:
        seen, before = task.trained_on(sources, config), forebears_saw(sources)
    except InputError, OSError:
        return None
    # An example that names a member is decoded by that one, which did not see it.
    return before and [
        earlier or (now and example.member is None)
        for example, now, earlier in zip(examples, seen, before, strict=True)
    ]


def saw_none(sources: Sequence[str]) -> list[bool] | None:
    """The `forebears_saw` of a model that has no parent."""
    return [False] * len(sources)


def examples_for(
    task: Task, split: SplitName, count: int | None, member: int | None
) -> list[Example]:
    """Of the folds, a single member is scored only on its own."""
    if member is None:
        return task.examples(split, count)
    examples = task.examples(split, None if task.files() else count)
    return [example for example in examples if example.member in (None, member)][:count]
