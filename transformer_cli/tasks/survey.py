"""What `train --dry-run` reports about a task's data."""

from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli.tasks.examples import Pair, TrainingData, encode_example
from transformer_cli.tasks.text import TextData
from transformer_cli.tasks.vocabulary import UNKNOWN

LISTED_LINES = 10


@dataclass(frozen=True)
class Dropped:
    reason: str
    count: int
    first_lines: list[int]


@dataclass(frozen=True)
class Spread:
    min: int
    median: int
    max: int


@dataclass(frozen=True)
class Survey:
    pairs_kept: int | None  # None where examples are generated without end
    pairs_dropped: list[Dropped]
    validation_pairs: int
    source_lengths: Spread
    target_lengths: Spread
    tokenizer: str
    vocabulary: int
    train_unknown_rate: float
    valid_unknown_rate: float
    steps: int
    steps_per_epoch: int | None
    parameters: int


def survey(data: TrainingData, parameters: int) -> Survey:
    validation = [encode_example(data.vocabulary, example) for example in data.validation]
    text = data if isinstance(data, TextData) else None
    pairs = text.pairs if text else validation
    return Survey(
        pairs_kept=len(pairs) if text else None,
        pairs_dropped=dropped_pairs(data),
        validation_pairs=text.validation_pairs if text else len(validation),
        source_lengths=_spread([len(pair.source) for pair in pairs]),
        target_lengths=_spread([len(pair.target) for pair in pairs]),
        tokenizer=data.vocabulary.kind,
        vocabulary=len(data.vocabulary),
        train_unknown_rate=_unknown_rate(pairs),
        valid_unknown_rate=_unknown_rate(validation),
        steps=data.steps,
        steps_per_epoch=data.steps_per_epoch,
        parameters=parameters,
    )


def dropped_pairs(data: TrainingData) -> list[Dropped]:
    if not isinstance(data, TextData):
        return []
    causes = {"an empty side": data.empty_lines, "longer than task.max_length": data.long_lines}
    return [
        Dropped(why, len(lines), lines[:LISTED_LINES]) for why, lines in causes.items() if lines
    ]


def _spread(lengths: list[int]) -> Spread:
    lengths.sort()
    return Spread(lengths[0], lengths[len(lengths) // 2], lengths[-1])


def _unknown_rate(pairs: Sequence[Pair]) -> float:
    sides = [side for pair in pairs for side in pair]
    return sum(side.count(UNKNOWN) for side in sides) / max(1, sum(map(len, sides)))
