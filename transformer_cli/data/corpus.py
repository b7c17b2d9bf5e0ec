"""The splits of a text task, read from the user's files."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from transformer_cli import limits
from transformer_cli.config.rules import LAYOUT
from transformer_cli.config.schema import Split, TextConfig
from transformer_cli.config.shipped import data_path
from transformer_cli.data.datasets import fetch_command_for
from transformer_cli.data.examples import Example, Row, as_examples
from transformer_cli.data.readers import read_aligned, read_columns
from transformer_cli.data.tokenizers import tidy
from transformer_cli.errors import InputError
from transformer_cli.files import file_digest

HELD_OUT_SHARE = 0.05
MOST_HELD_OUT = 1000
FEWEST_TO_HOLD_OUT = 200  # distinct sources; a twentieth of fewer says nothing


@dataclass(frozen=True)
class Corpus:
    training: list[Row]
    validation: list[Row]
    incomplete: list[Row]  # dropped from training for an empty side
    held_out: bool  # False where the training pairs must serve as validation pairs too
    first_row: Row

    @cached_property
    def digests(self) -> dict[str, str]:
        return {"train": _digest(self.training), "valid": _digest(self.validation)}


def read_corpus(task: TextConfig) -> Corpus:
    everything = read_split(task.train, "train")
    complete = [row for row in everything if _is_complete(row)]
    incomplete = [row for row in everything if not _is_complete(row)]
    if not complete:
        raise InputError(f"{describe_split(task.train)} has no pair with text on both sides.")
    training, validation = _divided(complete, task)
    scored = validation or [row for row in training if _can_be_decoded(row)]
    return Corpus(training, scored, incomplete, bool(validation), complete[0])


def _divided(complete: list[Row], task: TextConfig) -> tuple[list[Row], list[Row]]:
    if task.valid:
        return complete, read_scored_split(task.valid, "valid")
    sources = {row.source for row in complete}
    if not task.held_out or (task.held_out == "auto" and len(sources) < FEWEST_TO_HOLD_OUT):
        return complete, []
    if len(sources) < 2:
        raise InputError(
            f"{describe_split(task.train)} has only one source sentence, too few to hold any out."
        )
    # What might be too long to decode stays in training, whose filter drops and counts it.
    sources = sources - {row.source for row in complete if not _can_be_decoded(row)} or sources
    count = min(MOST_HELD_OUT, max(1, int(HELD_OUT_SHARE * len(sources))))
    # Chosen by hash, so that neither the seed nor the order of lines matters.
    chosen = set(sorted(sources, key=lambda text: hashlib.sha256(text.encode()).digest())[:count])
    training = [row for row in complete if row.source not in chosen]
    return training, [row for row in complete if row.source in chosen]


def read_split(split: Split, name: str) -> list[Row]:
    """Every pair with its line number, empty ones too."""
    key, rows = f"task.{name}", []
    for part in parts_of(split):
        first, *targets = (_existing(path, key) for path in paths_of(part))
        rows += read_aligned(first, targets) if targets else read_columns(first, part, key)
    return [Row(tidy(source), tidy(target), line, file) for source, target, line, file in rows]


def read_scored_split(split: Split, name: str) -> list[Row]:
    rows = [row for row in read_split(split, name) if (row.source + row.target).strip()]
    if not rows:
        raise InputError(f"{describe_split(split)} holds no sentence pairs.")
    return rows


def read_examples(source: Path, references: Sequence[Path]) -> list[Example]:
    if examples := as_examples(read_aligned(source, references)):
        return examples
    raise InputError(f"{source} holds no sentence pairs.")


def parts_of(split: Split) -> Iterator[Split]:
    """The layout that stands beside a list holds for each file that has none of its own."""
    for part in split.files or ():
        shared = {key: getattr(split, key) for key in LAYOUT if getattr(part, key) == "auto"}
        yield from parts_of(part.model_copy(update=shared))
    if not split.files:
        yield split


def paths_of(split: Split) -> list[Path]:
    paths: list[str | None] = []
    for part in parts_of(split):
        targets = part.target if isinstance(part.target, tuple) else [part.target]
        paths += [part.file] if part.file else [part.source, *targets]
    return [data_path(path) for path in paths if path]


def describe_split(split: Split) -> str:
    return " with ".join(map(str, paths_of(split)))


def files_digest(task: TextConfig) -> str | None:
    """Of the bytes of the training and validation files, and of how they are to be read."""
    content: list[object] = []
    for name, split in [("train", task.train), ("valid", task.valid)]:
        for part in parts_of(split) if split else ():
            paths = [_existing(path, f"task.{name}") for path in paths_of(part)]
            if not all(path.is_file() for path in paths):
                return None  # a pipe can be read only once
            layout = part.model_dump(include=set(LAYOUT), exclude_defaults=True)
            content += [name, layout, *map(file_digest, paths)]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _digest(rows: Sequence[Row]) -> str:
    content = hashlib.sha256()
    for row in rows:
        content.update(json.dumps([row.source, row.target]).encode())
    return content.hexdigest()


def _is_complete(row: Row) -> bool:
    return bool(row.source.strip() and row.target.strip())


def _can_be_decoded(row: Row) -> bool:
    return max(len(row.source), len(row.target)) < limits.SENTENCE_TOKENS


def _existing(path: Path, key: str) -> Path:
    if path.exists():
        return path
    if command := fetch_command_for(path):
        raise InputError(f"{key}: there is no file {path}. To download it:", command)
    raise InputError(f"{key}: there is no file {path}.")
