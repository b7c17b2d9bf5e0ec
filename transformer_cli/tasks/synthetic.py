"""A puzzle as a task: its examples are drawn from named random streams.

A hash gives each source to training, validation or test for good, whatever the seed. Lengths
that have too few sources to spare any belong to training alone.
"""

import zlib
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from random import Random

from transformer_cli import limits
from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import KEYS, Config, SyntheticConfig
from transformer_cli.config.settings import Settings, config_from
from transformer_cli.data.examples import Example
from transformer_cli.data.lengths import Lengths, measure_lengths
from transformer_cli.errors import InputError
from transformer_cli.tasks.inheritance import Inheritance
from transformer_cli.tasks.puzzles import PUZZLES, Puzzle
from transformer_cli.tasks.task import Batches, SplitName, Task, TrainingData
from transformer_cli.text.pairs import Pair
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.text.tokenizers import Symbols, Tokenizer

SYMBOLS = 10
SPLIT_SIZE = 2000
OWNERS = ("valid", "test", *["train"] * 8)
PROBES = 200
DISTINCT_PROBES = 160  # what that many draws give from some 400 sources
MOST_DRAWS = 1000
SHORT_LENGTHS = (2, 4)


def puzzle_settings(recipe: Recipe, defaults: Settings) -> Settings:
    puzzle = PUZZLES[recipe.task_name.value]
    unused = ["task.symbols"] if puzzle.tokens else []
    if unknown := puzzle.defaults.keys() - KEYS:
        raise InputError(f"{puzzle.__name__}.defaults has the unknown key {min(unknown)}.")
    settings = recipe.settings({"task.symbols": SYMBOLS} | puzzle.defaults | defaults, unused)
    return settings | {"task.held_out": settings["task.held_out"] is not False}


class SyntheticTask(Task):
    def __init__(self, config: SyntheticConfig) -> None:
        self.config = config
        self._lengths = range(config.min_length, config.max_length + 1)

    def __reduce__(self) -> tuple[type, tuple[SyntheticConfig]]:
        """Another process makes its own puzzle, since a plug-in's cannot be sent."""
        return SyntheticTask, (self.config,)

    @cached_property
    def puzzle(self) -> Puzzle:
        return PUZZLES[self.config.name](self.config.symbols or SYMBOLS)

    def prepare(self, recipe: Recipe, parent: Inheritance | None) -> TrainingData:
        symbols: Tokenizer = Symbols(self.puzzle.tokens)
        defaults: Settings = {}
        if parent:
            defaults = parent.fixed_settings(recipe) | {"train.best_by": "exact_match"}
            symbols = parent.preprocessor.source.with_tokens(self.puzzle.tokens)
        config = config_from(puzzle_settings(recipe, defaults), recipe.name)
        assert isinstance(config.task, SyntheticConfig)
        preprocessor = Preprocessor(symbols, symbols, copies=config.model.pointer)
        return SyntheticTask(config.task).restore(config, preprocessor)

    def restore(self, config: Config, preprocessor: Preprocessor) -> TrainingData:
        longest = self._draw("lengths", PROBES, None, self.config.max_length)
        lengths = measure_lengths(self._encoded(preprocessor, longest))
        # Whatever the seed, runs are validated on the same examples, so their scores compare.
        validation = self.examples("valid", config.train.eval_examples)
        return TrainingData(self, config, preprocessor, lengths, validation)

    def batches(self, data: TrainingData, member: int) -> Batches:
        def batch(step: int) -> list[Pair]:
            sources = self._training_sources(data.config, member, step)
            return self._encoded(data.preprocessor, sources)

        return batch

    def examples(self, split: SplitName, count: int | None = None) -> list[Example]:
        lengths, owner = (self._spared, split) if self._spared else (self._lengths, None)
        return self._solved(self._draw(split, count or SPLIT_SIZE, owner, lengths))

    def examples_of_length(self, split: SplitName, count: int, length: int) -> list[Example]:
        owner = split if length in self._spared else None
        return self._solved(self._draw(f"{split} {length}", count, owner, length))

    def short_examples(self) -> list[Example]:
        return [self.examples_of_length("valid", 1, length)[0] for length in SHORT_LENGTHS]

    def trained_on(self, sources: Sequence[str], config: Config) -> list[bool]:
        """Draws the training batches again, for as long as one of `sources` might be in them."""
        asked = [tuple(source.split()) for source in sources]
        possible = {source for source in asked if self._may_be_trained_on(list(source))}
        unseen = set(possible)
        for member, step in product(range(config.train.members), range(1, config.train.steps + 1)):
            if not unseen:
                break
            unseen -= set(map(tuple, self._training_sources(config, member, step)))
        return [source in possible and source not in unseen for source in asked]

    def expected(self, source: str) -> str | None:
        try:
            return " ".join(self.puzzle.solve(source.split()))
        except ValueError:
            return None

    def length(self, source: str, tokens: int) -> int:
        return self.puzzle.length(source.split())

    def trained_lengths(self, lengths: Lengths) -> range:
        return self._drawn_lengths

    @cached_property
    def _drawn_lengths(self) -> range:
        """A user's `draw` need not keep to the length that it is asked for."""
        ends = (self.config.min_length, self.config.max_length)
        sources = [source for end in ends for source in self._draw("lengths", PROBES, None, end)]
        sizes = [*map(self.puzzle.length, sources)]
        return range(min(sizes), max(sizes) + 1)

    @cached_property
    def _spared(self) -> range:
        """The trained lengths that have sources enough to hold some out."""
        for length in self._lengths if self.config.held_out else []:
            sources = self._draw("variety", PROBES, None, length)
            if len(set(map(tuple, sources))) >= DISTINCT_PROBES:
                return range(length, self._lengths.stop)
        return range(0)

    def _owner(self, source: list[str]) -> str:
        if not self._spared or self.puzzle.length(source) < self._spared.start:
            return "train"
        return OWNERS[zlib.crc32(" ".join(source).encode()) % len(OWNERS)]

    def _may_be_trained_on(self, source: list[str]) -> bool:
        return self._owner(source) == "train" and self.puzzle.length(source) in self._drawn_lengths

    def _training_sources(self, config: Config, member: int, step: int) -> list[list[str]]:
        stream = f"train {config.seed_of(member)} {step}"
        return self._draw(stream, config.train.batch_size, "train", self._lengths)

    def _draw(
        self, stream: str, count: int, owner: str | None, length: int | range
    ) -> list[list[str]]:
        random = Random(stream)
        sizes = (length if isinstance(length, int) else random.choice(length) for _ in range(count))
        return [self._draw_one(random, size, owner) for size in sizes]

    def _draw_one(self, random: Random, length: int, owner: str | None) -> list[str]:
        for _ in range(MOST_DRAWS):
            source = self.puzzle.draw(random, length)
            if len(source) > limits.SENTENCE_TOKENS:
                raise InputError(
                    f"At length {length}, {self.config.name} has sources above the limit of "
                    f"{limits.SENTENCE_TOKENS:,} tokens."
                )
            if owner is None or self._owner(source) == owner:
                return source
        raise InputError(
            f"At length {length}, {self.config.name} has too few sources to hold any out. "
            "Set task.held_out to false."
        )

    def _solved(self, sources: Sequence[list[str]]) -> list[Example]:
        examples = []
        for source in sources:
            answer = self.puzzle.solve(list(source))  # a copy, in case `solve` changes it
            examples.append(Example(" ".join(source), [" ".join(answer)]))
        return examples

    def _encoded(self, preprocessor: Preprocessor, sources: Sequence[list[str]]) -> list[Pair]:
        where = f"task {self.config.name}"
        return [
            preprocessor.encode_pair(example.source, example.references[0], where)
            for example in self._solved(sources)
        ]
