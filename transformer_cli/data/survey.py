"""What `train --dry-run` reports about a task's data."""

from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli.data.examples import Pair
from transformer_cli.data.kinds import task_of
from transformer_cli.data.task import Choice, TrainingData
from transformer_cli.data.tokenizers import UNKNOWN

LISTED_LINES = 10


@dataclass(frozen=True)
class Dropped:
    reason: str
    file: str
    count: int
    first_lines: list[int]


@dataclass(frozen=True)
class Spread:
    min: int
    median: int
    max: int


@dataclass(frozen=True)
class Survey:
    files: dict[str, list[str]]
    first_pair: list[str] | None
    pairs_kept: int | None  # None where examples are generated without end
    pairs_added: int
    pairs_dropped: list[Dropped]
    validation_pairs: int
    seen_in_training: int | None
    source_lengths: Spread
    target_lengths: Spread
    tokenizer: str  # the source's and the target's, with a slash between if they differ
    source_tokenizer: str
    target_tokenizer: str
    vocabulary: int  # of both sides together
    train_unknown_rate: float
    valid_unknown_rate: float
    steps: int
    steps_per_epoch: int | None
    parameters: int
    chosen: list[Choice]


def survey(data: TrainingData, parameters: int) -> Survey:
    codec, validation = data.codec, data.validation_pairs()
    pairs, kinds = data.pairs or validation, [codec.source.kind, codec.target.kind]
    return Survey(
        files=task_of(data.config.task).files(),
        first_pair=data.first_row and [data.first_row.source, data.first_row.target],
        pairs_kept=data.own_pairs or None,
        pairs_added=len(data.pairs) - data.own_pairs,
        pairs_dropped=dropped_pairs(data),
        validation_pairs=data.validation_pool,
        seen_in_training=data.seen_in_training,
        source_lengths=_spread([len(pair.source) for pair in pairs]),
        target_lengths=_spread([len(pair.target) for pair in pairs]),
        tokenizer="/".join(dict.fromkeys(kinds)),
        source_tokenizer=kinds[0],
        target_tokenizer=kinds[1],
        vocabulary=len(codec.source) + (0 if codec.is_shared else len(codec.target)),
        train_unknown_rate=_unknown_rate(pairs),
        valid_unknown_rate=_unknown_rate(validation),
        steps=data.steps,
        steps_per_epoch=data.steps_per_epoch,
        parameters=parameters,
        chosen=data.choices,
    )


def dropped_pairs(data: TrainingData) -> list[Dropped]:
    lines: dict[tuple[str, str], list[int]] = {}
    for reason, rows in data.dropped.items():
        for row in rows:
            lines.setdefault((reason, row.file), []).append(row.line)
    return [Dropped(*cause, len(found), found[:LISTED_LINES]) for cause, found in lines.items()]


def _spread(lengths: list[int]) -> Spread:
    lengths.sort()
    return Spread(lengths[0], lengths[len(lengths) // 2], lengths[-1])


def _unknown_rate(pairs: Sequence[Pair]) -> float:
    sides = [side for pair in pairs for side in pair]
    return sum(side.count(UNKNOWN) for side in sides) / max(1, sum(map(len, sides)))
