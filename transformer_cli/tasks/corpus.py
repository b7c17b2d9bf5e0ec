"""The splits of a text task, read from the user's files."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from transformer_cli import limits
from transformer_cli.config.schema import Split, TextConfig
from transformer_cli.config.shipped import data_path
from transformer_cli.errors import InputError
from transformer_cli.files import read_lines
from transformer_cli.tasks.datasets import fetch_command_for
from transformer_cli.tasks.examples import Example
from transformer_cli.tasks.tsv import read_tsv
from transformer_cli.tasks.vocabulary import tidy

HELD_OUT_SHARE = 0.05
MOST_HELD_OUT = 1000


def read_split(split: Split, name: str) -> list[Example]:
    """Every pair with its line number, empty ones too."""
    key = f"task.{name}"
    if split.file:
        examples = read_tsv(_existing(split.file, key), split, key)
    else:
        examples = read_aligned(
            *(_existing(str(path), key) for path in (split.source, split.target))
        )
    return [Example(tidy(source), tidy(target), line) for source, target, line in examples]


def read_aligned(source: Path, target: Path) -> list[Example]:
    sources, targets = list(read_lines(source)), list(read_lines(target))
    if len(sources) != len(targets):
        raise InputError(
            f"{source} has {len(sources):,} lines and {target} has {len(targets):,}. "
            "Each line of one must translate the same line of the other."
        )
    pairs = zip(sources, targets, strict=True)
    return [Example(*pair, line) for line, pair in enumerate(pairs, start=1)]


def read_scored_split(split: Split, name: str) -> list[Example]:
    return without_blanks(read_split(split, name), describe_split(split))


def without_blanks(examples: Sequence[Example], name: str) -> list[Example]:
    """Blank lines would be free exact matches. Nothing else is left out of a score."""
    filled = [example for example in examples if (example.source + example.target).strip()]
    if not filled:
        raise InputError(f"{name} holds no sentence pairs.")
    return filled


def read_training(task: TextConfig) -> tuple[list[Example], list[Example], list[int]]:
    """The training pairs, the validation pairs, and the lines that had an empty side."""
    everything = read_split(task.train, "train")
    complete = [example for example in everything if _is_complete(example)]
    empty_lines = [example.line for example in everything if not _is_complete(example)]
    if not complete:
        raise InputError(f"{describe_split(task.train)} has no pair with text on both sides.")
    if task.valid:
        return complete, read_scored_split(task.valid, "valid"), empty_lines
    held_out = _sources_to_hold_out(complete, task.train)
    training = [example for example in complete if example.source not in held_out]
    return training, [example for example in complete if example.source in held_out], empty_lines


def digest(examples: Sequence[Example]) -> str:
    content = hashlib.sha256()
    for example in examples:
        content.update(json.dumps([example.source, example.target]).encode())
    return content.hexdigest()


def describe_split(split: Split) -> str:
    paths = [str(data_path(path)) for path in (split.file, split.source, split.target) if path]
    return " with ".join(paths)


def _is_complete(example: Example) -> bool:
    return bool(example.source.strip() and example.target.strip())


def _sources_to_hold_out(examples: Sequence[Example], split: Split) -> set[str]:
    """Chosen by hash, so that neither the seed nor the order of lines matters."""
    sources = {example.source for example in examples}
    if len(sources) < 2:
        raise InputError(
            f"{describe_split(split)} has only one source sentence, too few to hold any out. "
            "Add pairs, or set task.valid."
        )
    # What might be too long to decode stays in training, whose filter drops and counts it.
    long = {
        e.source for e in examples if max(len(e.source), len(e.target)) >= limits.SENTENCE_TOKENS
    }
    sources = sources - long or sources
    count = min(MOST_HELD_OUT, max(1, int(HELD_OUT_SHARE * len(sources))))
    return set(sorted(sources, key=lambda text: hashlib.sha256(text.encode()).digest())[:count])


def _existing(anchored: str, key: str) -> Path:
    path = data_path(anchored)
    if path.exists():
        return path
    if command := fetch_command_for(path):
        raise InputError(f"{key}: there is no file {path}. To download it:", command)
    raise InputError(f"{key}: there is no file {path}.")
