"""One split of a text task: which files it names, and the rows in them."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from transformer_cli.config.schema import LAYOUT_KEYS, Layout, Split, TextConfig
from transformer_cli.config.shipped import data_path
from transformer_cli.data.datasets import fetch_command_for
from transformer_cli.data.examples import Example, as_examples, with_empty_answers
from transformer_cli.data.headed_table import open_headed
from transformer_cli.data.readers import SplitRows, read_aligned, read_columns
from transformer_cli.errors import InputError
from transformer_cli.system.files import file_digest
from transformer_cli.text.glossaries import Glossary, users_glossary
from transformer_cli.text.pairs import Row, canonical, tidy


def read_split(split: Split, name: str, like: SplitRows | None = None) -> SplitRows:
    """Files that name their columns are read in the direction of the first, or of `like`."""
    key, files = f"task.{name}", list[SplitRows]()
    for part in parts_of(split):
        first, *targets = (_existing(path, key) for path in paths_of(part))
        if targets:
            pairs = SplitRows([_tidied(row) for row in read_aligned(first, targets)])
        else:
            pairs = read_columns(first, part, key, like)
        if pairs.rows:
            like = like or pairs
            _check_same_inputs(pairs, like, first, key)
            files.append(pairs)
    rows = [row for pairs in files for row in pairs.rows]
    notes = [note for pairs in files for note in pairs.notes]
    return replace(files[0], rows=rows, notes=notes) if files else SplitRows([])


def read_scored_split(task: TextConfig, name: str, like: SplitRows | None) -> list[Row]:
    """`valid` or `test`, without its blank rows."""
    split: Split = getattr(task, name)
    has_several_inputs = len(task.train.labels) > 2 or task.train.features is not None
    if has_several_inputs and split.columns == "auto" and split.features is None:
        # Such a file cannot be read without being told its columns, so it has training's.
        split = split.model_copy(update=task.train.model_dump(include={"columns", "features"}))
    rows = [row for row in read_split(split, name, like).rows if (row.source + row.target).strip()]
    if not rows:
        raise InputError(f"{describe_split(split)} holds no sentence pairs.")
    return with_empty_answers(rows, task.blank)


def read_examples(source: Path, references: Sequence[Path], blank: str | None) -> list[Example]:
    if examples := as_examples(with_empty_answers(read_aligned(source, references), blank)):
        return examples
    raise InputError(f"{source} holds no sentence pairs.")


def read_glossary(file: str) -> Glossary:
    path = _existing(data_path(file), "task.glossary")
    found = open_headed(path, Layout(), None, [], fewest=2)
    body = [row for row in found.body() if row.filled > 1]
    if not body:
        raise InputError(
            f"task.glossary: {path} has no row with two forms of a thing, such as Texas and TX. "
            "Give each form a column. CSV must be named .csv."
        )
    rows = [found.texts(row, range(len(row.cells))) for row in body]
    glossary = users_glossary([[canonical(cell) for cell in row] for row in rows])
    return replace(glossary, notes=(found.header_remark,) if found.header else ())


def parts_of(split: Split) -> Iterator[Split]:
    """The layout that stands beside a list holds for each file that has none of its own."""
    if not split.files:
        yield split
    for part in split.files or ():
        unset = [key for key in LAYOUT_KEYS if getattr(part, key) == getattr(Layout(), key)]
        yield from parts_of(part.model_copy(update={key: getattr(split, key) for key in unset}))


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
            layout = part.model_dump(include=set(LAYOUT_KEYS), exclude_defaults=True)
            content += [name, layout, *map(file_digest, paths)]
    if task.glossary:
        path = _existing(data_path(task.glossary), "task.glossary")
        if not path.is_file():
            return None
        content += ["glossary", file_digest(path)]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _tidied(row: Row) -> Row:
    return row._replace(cells=(tidy(row.source),), target=tidy(row.target))


def _check_same_inputs(pairs: SplitRows, like: SplitRows, path: Path, key: str) -> None:
    if (len(pairs.inputs), pairs.has_features) != (len(like.inputs), like.has_features):
        raise InputError(
            f"{path} is read with other input columns than the first training file. Give "
            f"{key}.columns and {key}.features so that they match."
        )


def _existing(path: Path, key: str) -> Path:
    if path.exists():
        return path
    if command := fetch_command_for(path):
        raise InputError(f"{key}: there is no file {path}. To download it:", command)
    raise InputError(f"{key}: there is no file {path}.")
