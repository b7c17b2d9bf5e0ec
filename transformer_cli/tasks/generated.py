"""A synthetic task's examples, drawn from named random streams."""

from random import Random

from transformer_cli import limits
from transformer_cli.config.schema import Config, SyntheticConfig
from transformer_cli.errors import InputError
from transformer_cli.synthetic import PUZZLES, Puzzle
from transformer_cli.tasks.examples import (
    Example,
    Pair,
    TrainingData,
    encode_example,
    measure_lengths,
)
from transformer_cli.tasks.vocabulary import Symbols

LENGTH_PROBES = 200


def puzzle_of(task: SyntheticConfig) -> Puzzle:
    return PUZZLES[task.name](task.symbols)


def draw_examples(
    task: SyntheticConfig, stream: str, count: int, length: int | None = None
) -> list[Example]:
    """The first `count` examples of a stream, of one length or of all the task's lengths."""
    puzzle, random = puzzle_of(task), Random(stream)
    examples = []
    for _ in range(count):
        size = length or random.randint(task.min_length, task.max_length)
        source = puzzle.draw(random, size)
        if len(source) > limits.SENTENCE_TOKENS:
            raise InputError(
                f"At length {size}, {task.name} has sources above the limit of "
                f"{limits.SENTENCE_TOKENS:,} tokens."
            )
        examples.append(Example(" ".join(source), " ".join(puzzle.solve(source))))
    return examples


class GeneratedData(TrainingData):
    def __init__(self, config: Config, task: SyntheticConfig) -> None:
        self._config, self._task = config, task
        self.vocabulary = Symbols(puzzle_of(task).tokens)
        longest = self._encoded(draw_examples(task, "lengths", LENGTH_PROBES, task.max_length))
        self.lengths = measure_lengths(longest)
        # Whatever the seed, runs are validated on the same examples, so their scores compare.
        self.validation = draw_examples(task, "valid", config.train.eval_examples)
        self.digests = {}
        self.steps = config.train.steps

    def batch(self, step: int) -> list[Pair]:
        stream = f"train {self._config.seed} {step}"
        return self._encoded(draw_examples(self._task, stream, self._config.train.batch_size))

    def _encoded(self, examples: list[Example]) -> list[Pair]:
        return [encode_example(self.vocabulary, example) for example in examples]
