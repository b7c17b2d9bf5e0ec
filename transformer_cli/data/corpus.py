"""A text task's rows, divided into those to train on, those to validate on, and folds."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from transformer_cli import limits
from transformer_cli.config.schema import TextConfig
from transformer_cli.data.examples import Example, as_examples, with_empty_answers
from transformer_cli.data.readers import SplitRows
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
    folds: int = 1

    @cached_property
    def digests(self) -> dict[str, str]:
        return {"train": _digest(self.training), "valid": _digest(self.validation)}

    @cached_property
    def fold_of(self) -> dict[str, int]:
        """By a source's canonical form, so rows that share one stay together.

        The sources are shuffled and cut into equal parts. A further row then pushes at most one
        source over each cut. What is too long to be scored is in no fold.
        """
        sources = shuffled({canonical(row.source) for row in self.training if can_be_decoded(row)})
        if len(sources) < self.folds:
            raise InputError(
                f"train.folds is {self.folds}, but there are only {len(sources)} distinct sources."
            )
        return {source: n * self.folds // len(sources) for n, source in enumerate(sources)}

    @cached_property
    def examples_by_fold(self) -> list[Example]:
        """The training examples, each with the member that does not learn it."""
        return [
            example._replace(member=self.fold_of[canonical(example.source)])
            for example in as_examples(filter(can_be_decoded, self.training))
        ]

    @cached_property
    def commonest_targets(self) -> dict[str, str]:
        """For each training source, by its canonical form."""
        targets: dict[str, Counter[str]] = defaultdict(Counter)
        for row in self.training:
            targets[canonical(row.source)][row.target] += 1
        return {source: max(counts, key=counts.__getitem__) for source, counts in targets.items()}


def is_complete(row: Row) -> bool:
    return bool(row.source.strip() and row.target.strip())


def complete_rows(pairs: SplitRows, task: TextConfig) -> list[Row]:
    """From here on, an empty target means that the right answer is nothing."""
    rows = with_empty_answers(filter(is_complete, pairs.rows), task.blank)
    if any(row.target for row in rows):
        return rows
    raise InputError(f"{describe_split(task.train)} has no pair with text on both sides.")


def divide(pairs: SplitRows, task: TextConfig, folds: int = 1) -> Corpus:
    """The limit comes last, so that it has no bearing on what is validated."""
    corpus = _set_validation_aside(pairs, task, folds)
    return replace(corpus, training=_sample(corpus.training, task.limit)) if task.limit else corpus


def _sample(rows: Sequence[Row], count: int) -> list[Row]:
    """The first of one fixed shuffle, so a smaller sample is part of a larger one."""
    order = sorted(range(len(rows)), key=lambda n: (_hash(rows[n].source), rows[n].target))
    return [rows[n] for n in sorted(order[:count])]


def _set_validation_aside(pairs: SplitRows, task: TextConfig, folds: int) -> Corpus:
    rows = complete_rows(pairs, task)
    if task.valid:
        return Corpus(rows, read_scored_split(task, "valid", pairs), True, folds)

    sources = {row.source for row in rows}
    # Folds score the training rows, which would be other rows under each limit.
    needs_every_row = not task.limit and (folds > 1 or len(sources) < FEWEST_TO_HOLD_OUT)
    if not task.held_out or (task.held_out == "auto" and needs_every_row):
        return Corpus(rows, [row for row in rows if can_be_decoded(row)], False, folds)
    if len(sources) < 2:
        raise InputError(
            f"{describe_split(task.train)} has only one source sentence, too few to hold any out."
        )
    # What might be too long to decode stays in training, whose filter drops and counts it.
    too_long = {row.source for row in rows if not can_be_decoded(row)}
    candidates = sources - too_long or sources
    count = min(MOST_HELD_OUT, max(1, int(HELD_OUT_SHARE * len(candidates))))
    chosen = set(shuffled(candidates)[:count])
    training = [row for row in rows if row.source not in chosen]
    return Corpus(training, [row for row in rows if row.source in chosen], True, folds)


def can_be_decoded(row: Row) -> bool:
    return max(len(row.source), len(row.target)) < limits.SENTENCE_TOKENS


def shuffled(sources: Iterable[str]) -> list[str]:
    """By a hash, so that neither the seed nor the order of the lines matters."""
    return sorted(sources, key=_hash)


def _hash(source: str) -> bytes:
    return hashlib.sha256(source.encode()).digest()


def _digest(rows: Sequence[Row]) -> str:
    content = hashlib.sha256()
    for row in rows:
        content.update(json.dumps([row.source, row.target]).encode())
    return content.hexdigest()
