"""What the rest of the program may ask of a task, and of its training data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import Config
from transformer_cli.data.codec import Codec
from transformer_cli.data.examples import Example, Lengths, Pair, Row
from transformer_cli.data.inheritance import Inheritance

SplitName = Literal["valid", "test"]
Digests = dict[str, str]  # of each split's sentences, to notice a change


@dataclass(frozen=True)
class Choice:
    """What `auto` made of the data."""

    settings: dict[str, object]
    reason: str


@dataclass
class TrainingData:
    config: Config
    codec: Codec
    lengths: Lengths
    steps: int
    batch: Callable[[int], list[Pair]]  # a function of the seed and of the step, from 1
    validation: list[Example]  # what each validation scores
    validation_pool: int  # how many examples those were picked from
    seen_in_training: int | None  # how many of `validation` have a source that training has too
    steps_per_epoch: int | None = None
    pairs: list[Pair] = field(default_factory=list)  # empty where they are generated without end
    own_pairs: int = 0  # how many of those are the user's, and not made from them
    digests: Digests = field(default_factory=dict)
    first_row: Row | None = None
    dropped: dict[str, list[Row]] = field(default_factory=dict)  # by reason
    choices: list[Choice] = field(default_factory=list)

    def validation_pairs(self) -> list[Pair]:
        return [
            self.codec.encode_pair(source, reference, where)
            for source, references, where in self.validation
            for reference in references
        ]


class Task(Protocol):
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

    def restore(self, config: Config, codec: Codec, digests: Digests) -> TrainingData:
        """The data of a run that has begun. It is an error if that is no longer the same."""

    def check_unchanged(self, digests: Digests) -> None:
        """An InputError if these are no longer the sentences that a run began with."""

    def examples(self, split: SplitName, count: int | None, digests: Digests) -> list[Example]:
        """A split's first `count` examples, or all. `digests` are a run's, if there is one."""

    def examples_of_length(self, split: SplitName, count: int, length: int) -> list[Example]: ...

    def short_examples(self, digests: Digests) -> list[Example]:
        """A few to look at, if any are at hand."""

    def trained_on(self, sources: Sequence[str], config: Config, digests: Digests) -> list[bool]:
        """Whether training saw each source. An InputError if that can no longer be told."""

    def expected(self, source: str) -> str | None:
        """The right answer, where the task can work it out."""

    def length(self, source: str, tokens: int) -> int:
        """The size of a source, in the unit of `task.max_length`."""

    def trained_lengths(self, lengths: Lengths) -> range: ...
