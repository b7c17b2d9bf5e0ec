"""A text task's rows, divided into those to train on and those to validate on."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from transformer_cli import limits
from transformer_cli.config.schema import TextConfig
from transformer_cli.data.readers import Pairs
from transformer_cli.data.splits import describe_split, read_scored_split
from transformer_cli.errors import InputError
from transformer_cli.text.pairs import Row, canonical

HELD_OUT_SHARE = 0.05
MOST_HELD_OUT = 1000
FEWEST_TO_HOLD_OUT = 200  # distinct sources; a twentieth of fewer says nothing


@dataclass(frozen=True)
class Corpus:
    training: list[Row]
    validation: list[Row]
    held_out: bool  # False where the training pairs serve as validation pairs too

    @cached_property
    def digests(self) -> dict[str, str]:
        return {"train": _digest(self.training), "valid": _digest(self.validation)}


def is_complete(row: Row) -> bool:
    return bool(row.source.strip() and row.target.strip())


def divide(pairs: Pairs, task: TextConfig) -> Corpus:
    rows = [row for row in pairs.rows if is_complete(row)]
    if not rows:
        raise InputError(f"{describe_split(task.train)} has no pair with text on both sides.")
    if task.valid:
        return Corpus(rows, read_scored_split(task, "valid", pairs), held_out=True)
    sources = {row.source for row in rows}
    is_small = len(sources) < FEWEST_TO_HOLD_OUT
    if not task.held_out or (task.held_out == "auto" and is_small):
        return Corpus(rows, [row for row in rows if can_be_decoded(row)], held_out=False)
    if len(sources) < 2:
        raise InputError(
            f"{describe_split(task.train)} has only one source sentence, too few to hold any out."
        )
    # What might be too long to decode stays in training, whose filter drops and counts it.
    too_long = {row.source for row in rows if not can_be_decoded(row)}
    candidates = sources - too_long or sources
    count = min(MOST_HELD_OUT, max(1, int(HELD_OUT_SHARE * len(candidates))))
    chosen = set(_shuffled(candidates)[:count])
    training = [row for row in rows if row.source not in chosen]
    return Corpus(training, [row for row in rows if row.source in chosen], held_out=True)


def assign_folds(rows: Iterable[Row], folds: int) -> dict[str, int]:
    """Each source's fold, by its canonical form. Rows that share a source stay together."""
    sources = _shuffled({canonical(row.source) for row in rows})
    return {source: index % folds for index, source in enumerate(sources)}


def can_be_decoded(row: Row) -> bool:
    return max(len(row.source), len(row.target)) < limits.SENTENCE_TOKENS


def _shuffled(sources: Iterable[str]) -> list[str]:
    """By a hash, so that neither the seed nor the order of the lines matters."""
    return sorted(sources, key=lambda source: hashlib.sha256(source.encode()).digest())


def _digest(rows: Sequence[Row]) -> str:
    content = hashlib.sha256()
    for row in rows:
        content.update(json.dumps([row.source, row.target]).encode())
    return content.hexdigest()
