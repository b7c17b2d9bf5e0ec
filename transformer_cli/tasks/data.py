"""The one way in to a task's data, whichever kind of task it is."""

from typing import Literal

from transformer_cli.config.schema import Config, SyntheticConfig, TextConfig
from transformer_cli.errors import InputError
from transformer_cli.files import describe
from transformer_cli.runs.folder import VOCABULARY, Run
from transformer_cli.tasks.corpus import describe_split, digest, read_scored_split, read_training
from transformer_cli.tasks.examples import Example, TrainingData
from transformer_cli.tasks.generated import GeneratedData, draw_examples, puzzle_of
from transformer_cli.tasks.text import TextData
from transformer_cli.tasks.vocabulary import Vocabulary, vocabulary_from_bytes

SYNTHETIC_SPLIT_SIZE = 2000


def training_data(config: Config, vocabulary: Vocabulary | None = None) -> TrainingData:
    """Without a `vocabulary`, a text task learns one from its training split."""
    if isinstance(config.task, SyntheticConfig):
        return GeneratedData(config, config.task)
    return TextData(config, config.task, vocabulary)


def check_same_data(config: Config, digests: dict[str, str], earlier: dict[str, str]) -> None:
    task = config.task
    if isinstance(task, TextConfig):
        for name, split in [("train", task.train), ("valid", task.valid or task.train)]:
            if digests[name] != earlier.get(name):
                raise InputError(
                    f"The sentences in {describe_split(split)} are not those that the run began "
                    "with. Restore them, or train into a new folder."
                )


def split_examples(
    config: Config, split: Literal["valid", "test"], count: int | None, run: Run | None
) -> list[Example]:
    """The first `count` examples of a split, or all of them."""
    task = config.task
    if isinstance(task, SyntheticConfig):
        return draw_examples(task, split, count or SYNTHETIC_SPLIT_SIZE)
    if files := getattr(task, split):
        return read_scored_split(files, split)[:count]
    if split == "test":
        raise InputError("The config has no task.test. Give --source and --reference instead.")
    _, held_out, _ = read_training(task)
    if run and digest(held_out) != run.record.data_digests["valid"]:
        raise InputError(
            f"{describe_split(task.train)} changed after {run.path} was trained, so the pairs "
            "that were held out from it are no longer known."
        )
    return held_out[:count]


def expected_output(config: Config, source: str) -> str | None:
    """The right answer, where the task can work it out."""
    if not isinstance(config.task, SyntheticConfig):
        return None
    try:
        return " ".join(puzzle_of(config.task).solve(source.split()))
    except ValueError:
        return None


def stored_vocabulary(run: Run) -> Vocabulary:
    path = run.path / VOCABULARY
    try:
        vocabulary = vocabulary_from_bytes(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {describe(error)}.") from None
    except (ValueError, KeyError, TypeError, RuntimeError):
        raise InputError(f"{path} is damaged.") from None
    if vocabulary.digest != run.record.vocabulary_digest:
        raise InputError(f"{path} was edited, or belongs to another run.")
    return vocabulary
