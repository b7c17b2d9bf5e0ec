"""The names of the files in a run folder, and the reading of those that are JSON."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from transformer_cli.data.tables.writing import WRITTEN_SUFFIXES
from transformer_cli.errors import InputError
from transformer_cli.runs.migration import current_record, current_vocabulary
from transformer_cli.runs.record import FORMAT_VERSION, Record
from transformer_cli.system.files import describe, is_same_file, write_atomically
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.text.pretrained_text import PretrainedPreprocessor

RUNS = Path("runs")

RECORD = "run.json"
CONFIG = "config.yaml"
VOCABULARY = "vocabulary.json"
METRICS = "metrics.jsonl"
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "model.safetensors"
SKETCHES = "seen.json"  # which sources it learned; see parents.py
PAIRS = "pairs.jsonl"  # those of a model that was trained in memory
LOCK = "train.lock"
MEMBERS = "members"  # a folder for each model of an ensemble
SNAPSHOTS = "snapshots"
FINISHED = "finished"  # a copy of the run as it last finished, while it is being extended
MANIFEST = "export.json"  # in an export, in place of the record and the config


def is_run(path: Path) -> bool:
    return (path / RECORD).is_file()


def is_export(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def check_can_write(path: Path, option: str, files_read: Iterable[Path]) -> None:
    """Refuses to put a command's results in the place of anything that a model or it needs."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"{option} takes the name of a file in a folder that exists, not {path}.")
    if any(is_same_file(path, read) for read in files_read):
        raise InputError(f"{option} would overwrite {path}, which is read. Choose another name.")
    if _belongs_to_a_model(path.resolve()):
        raise InputError(f"{option} would overwrite {path}, a model's file. Choose another name.")


def check_destination(path: Path, files_read: Iterable[Path]) -> None:
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        suffixes = ", ".join(WRITTEN_SUFFIXES)
        raise InputError(f"`to` takes a name that ends in {suffixes}, not {path.name!r}.")
    check_can_write(path, "`to`", files_read)


def _belongs_to_a_model(path: Path) -> bool:
    names = (RECORD, CONFIG, METRICS, SKETCHES, LOCK, MANIFEST, "config.json", "model.bin")
    has_such_a_name = path.name in names or path.name.endswith((VOCABULARY, ".safetensors", ".spm"))
    return has_such_a_name and any(is_run(folder) or is_export(folder) for folder in path.parents)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def parse_record(content: Any, path: Path) -> Record:
    """`content` is the JSON that `path` holds."""
    try:
        version = int(content["format_version"])
        if version <= FORMAT_VERSION:
            return Record.model_validate(current_record(content, str(path.parent.resolve())))
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is damaged, or another program wrote it.") from None
    raise InputError(
        f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade transformer-cli."
    )


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {describe(error)}.") from None
    except ValueError:
        raise InputError(f"{path} is damaged, or another program wrote it.") from None


def write_vocabulary(preprocessor: Preprocessor, folder: Path) -> str:
    """Gives its digest."""
    stored = preprocessor.stored()
    write_atomically(folder / VOCABULARY, json.dumps(stored, indent=0).encode() + b"\n")
    return _vocabulary_digest(stored, preprocessor)


def read_vocabulary(folder: Path, digest: str) -> Preprocessor:
    path = folder / VOCABULARY
    stored = read_json(path)
    try:
        kind = PretrainedPreprocessor if "pretrained" in stored else Preprocessor
        preprocessor = kind.from_stored(current_vocabulary(stored))
    except ValueError, KeyError, TypeError, AttributeError, RuntimeError:
        raise InputError(f"{path} is damaged.") from None
    if _vocabulary_digest(stored, preprocessor) != digest:
        raise InputError(f"{path} was edited, or belongs to another run.")
    return preprocessor


def _vocabulary_digest(stored: dict[str, Any], preprocessor: Preprocessor) -> str:
    """The tokens count as the tokenizer has them, so an edit to its own model shows too."""
    names = ("target", "habits", "placeholders", "rules", "columns", "copies", "pretrained")
    return digest_of(preprocessor.source.tokens + [stored[n] for n in names if n in stored])
