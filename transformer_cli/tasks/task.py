"""What the rest of the program may ask of a task, and of its training data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import Config
from transformer_cli.data.examples import Example
from transformer_cli.data.lengths import Lengths
from transformer_cli.tasks.inheritance import Inheritance
from transformer_cli.text.pairs import Pair, Row, evenly_spaced
from transformer_cli.text.preprocessor import Preprocessor

SplitName = Literal["valid", "test"]
Digests = dict[str, str]  # of each split's sentences, to notice a change
Batches = Callable[[int], list[Pair]]  # a function of the step, from 1


@dataclass(frozen=True)
class Choice:
    """What `auto` made of the data."""

    settings: dict[str, object]
    reason: str


@dataclass
class TrainingData:
    config: Config
    preprocessor: Preprocessor
    lengths: Lengths
    steps: int
    batches: Callable[[int], Batches]  # for that member of an ensemble; a lone model is member 0
    validation: list[Example]  # with folds, every example, and each names its member
    seen_in_training: int | None  # how many scored examples have a source that training has too
    valid_split: list[Example] = field(default_factory=list)  # where folds leave it to the end
    steps_per_epoch: int | None = None
    pairs: list[Pair] = field(default_factory=list)  # empty where they are generated without end
    own_pairs: int = 0  # how many of those are the user's, and not made from them
    digests: Digests = field(default_factory=dict)
    first_row: Row | None = None
    dropped: dict[str, list[Row]] = field(default_factory=dict)  # by reason
    notes: list[str] = field(default_factory=list)  # on how the files were read
    choices: list[Choice] = field(default_factory=list)

    @property
    def scored(self) -> list[Example]:
        """The examples behind the run's final scores."""
        return self.validation if self.config.train.folds > 1 else self.validation_of(0)

    def validation_of(self, member: int) -> list[Example]:
        """What that member is scored on while it trains."""
        own = [example for example in self.validation if example.member in (None, member)]
        return evenly_spaced(own, self.config.train.eval_examples)

    def encoded(self, examples: Sequence[Example]) -> list[Pair]:
        return [
            self.preprocessor.encode_pair(example.source, reference, example.where)
            for example in examples
            for reference in example.references
        ]


class Task(Protocol):
    """One that belongs to a run knows the digests of the data that the run began with."""

    @property
    def validation_scores(self) -> tuple[str, ...]:
        """What training records besides the loss."""

    @property
    def is_tokenized(self) -> bool:
        """Whether references must be split at spaces alone."""

    def files(self) -> dict[str, list[str]]:
        """The paths that each split reads."""

    def files_digest(self) -> str | None:
        """Of what training reads, without parsing it. It does not depend on where that is."""

    def prepare(self, recipe: Recipe, parent: Inheritance | None) -> TrainingData:
        """For a new run: learns the tokens, and chooses what the recipe leaves open."""

    def restore(self, config: Config, preprocessor: Preprocessor) -> TrainingData:
        """The data of a run that has begun. It is an error if that is no longer the same."""

    def check_unchanged(self) -> None:
        """An InputError if these are no longer the sentences that the run began with."""

    def examples(self, split: SplitName, count: int | None = None) -> list[Example]:
        """A split's first `count` examples, or all."""

    def examples_by_fold(self) -> list[Example]:
        """The training examples, each with the member that does not learn it."""

    def examples_of_length(self, split: SplitName, count: int, length: int) -> list[Example]: ...

    def short_examples(self) -> list[Example]:
        """A few to look at, if any are at hand."""

    def trained_on(self, sources: Sequence[str], config: Config) -> list[bool]:
        """Whether training saw each source. An InputError if that can no longer be told."""

    def look_up(self, sources: Sequence[str]) -> list[str | None]:
        """The commonest training target for each source that has one. Likewise an InputError."""

    def expected(self, source: str) -> str | None:
        """The right answer, where the task can work it out."""

    def length(self, source: str, tokens: int) -> int:
        """The size of a source, in the unit of `task.max_length`."""

    def trained_lengths(self, lengths: Lengths) -> range: ...


def examples_for(
    task: Task, split: SplitName, count: int | None, member: int | None
) -> list[Example]:
    """Of the folds, a single member is scored only on its own."""
    if member is None:
        return task.examples(split, count)
    examples = task.examples(split, None if task.files() else count)
    return [example for example in examples if example.member in (None, member)][:count]
