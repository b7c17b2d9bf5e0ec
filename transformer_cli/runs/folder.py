"""One run folder: reading it, checking it and updating it."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from transformer_cli.config.reading import Setting
from transformer_cli.config.recipe import Recipe, read_recipe
from transformer_cli.config.schema import Config
from transformer_cli.config.settings import (
    Settings,
    config_from,
    only_files,
    settings_of,
    to_yaml,
    without_files,
)
from transformer_cli.data.codec import Codec
from transformer_cli.errors import InputError, WorkError, command_line
from transformer_cli.files import describe, read_lines, write_atomically
from transformer_cli.runs.migration import from_format_1
from transformer_cli.runs.record import FORMAT_VERSION, Change, Record

RUNS = Path("runs")

RECORD = "run.json"
CONFIG = "config.yaml"
VOCABULARY = "vocabulary.json"
METRICS = "metrics.jsonl"
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "model.safetensors"
OWN_FILES = (RECORD, CONFIG, VOCABULARY, METRICS, CHECKPOINT, WEIGHTS)
FINISHED = "finished"  # a copy of the run as it last finished, while it is being extended

LENGTH_KEYS = ("train.steps", "train.epochs")
# These decide how the work is done, and not what is learned.
MECHANICAL_KEYS = (
    "train.accumulation",
    "train.checkpoint_every",
    "train.precision",
    "train.threads",
)
ADJUSTABLE_KEYS = (*LENGTH_KEYS, "train.lr", "train.muon_lr", "train.patience", *MECHANICAL_KEYS)

MetricsRow = dict[str, Any]


def is_run(path: Path) -> bool:
    return (path / RECORD).is_file()


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def vocabulary_digest(stored: dict[str, Any]) -> str:
    parts = [stored[name] for name in ("target", "habits", "placeholders") if name in stored]
    return digest_of(stored["tokens"] + parts)


@dataclass
class Run:
    path: Path  # by which people know it
    store: Path  # where its files are: the same, or FINISHED inside it
    config: Config
    record: Record

    @classmethod
    def open(cls, path: Path) -> Self:
        if not is_run(path):
            raise InputError(f"{path} is not a run folder: it has no {RECORD}.")
        record = _read_record(path / RECORD)
        if not (path / CONFIG).is_file():
            raise InputError(f"{path / CONFIG} is missing.")
        recipe = read_recipe(path / CONFIG)
        written = recipe.typed(recipe.written)
        settings = record.first_settings | {change.key: change.new for change in record.changes}
        settings = {key: value for key, value in settings.items() if value is not None}
        files = {
            key: _moved(value, record.folder, path) for key, value in only_files(written).items()
        }
        run = cls(path, path, config_from(settings | files, str(path / RECORD)), record)
        run._check_unedited(without_files(written))
        return run

    def as_finished(self) -> Self:
        """While an extension is unfinished, the run is used as it was before."""
        if self.record.result or not is_run(self.path / FINISHED):
            return self
        return replace(self.open(self.path / FINISHED), path=self.path)

    @property
    def settings(self) -> Settings:
        return settings_of(self.config)

    @property
    def history(self) -> list[Change]:
        """The changes on resuming that make it another run than the one that was started."""
        return [change for change in self.record.changes if change.key not in MECHANICAL_KEYS]

    @property
    def plugin_options(self) -> list[str]:
        files = dict.fromkeys(plugin.file for plugin in self.record.plugins)
        return [word for file in files for word in ("--plugin", file)]

    @property
    def resume_command(self) -> str:
        return command_line("train", "--resume", self.path, *self.plugin_options)

    def recipe_with(self, overrides: Sequence[str]) -> Recipe:
        """Paths among `overrides` say where the same data is now."""
        stored = {key: Setting(value, str(self.path)) for key, value in self.settings.items()}
        return Recipe(str(self.path), [stored], None, [], list(overrides), same_corpus=True)

    def config_with(self, overrides: Sequence[str]) -> Config:
        return config_from(self.recipe_with(overrides).settings({}), str(self.path))

    def with_files(self, settings: Settings) -> Self:
        """The same run, reading its data from where `settings` say."""
        moved = without_files(self.settings) | only_files(settings)
        return replace(self, config=config_from(moved, str(self.path)))

    def check_owns(self, path: Path, note: dict[str, Any]) -> None:
        if note.get("run") != self.record.fingerprint:
            raise InputError(f"{path} belongs to a run with other settings or data.")

    def read_codec(self) -> Codec:
        path = self.store / VOCABULARY
        try:
            stored = json.loads(path.read_bytes())
            codec = Codec.from_stored(stored)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {describe(error)}.") from None
        except (ValueError, KeyError, TypeError, RuntimeError):
            raise InputError(f"{path} is damaged.") from None
        if (
            vocabulary_digest(stored | {"tokens": codec.source.tokens})
            != self.record.vocabulary_digest
        ):
            raise InputError(f"{path} was edited, or belongs to another run.")
        return codec

    def read_metrics(self) -> list[MetricsRow]:
        path = self.store / METRICS
        try:
            # A last line without its end is still being written.
            return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
        except (OSError, ValueError):
            raise InputError(f"{path} is damaged. This restores it:", self.resume_command) from None

    def save_record(self) -> None:
        write_atomically(
            self.store / RECORD, self.record.model_dump_json(indent=2).encode() + b"\n"
        )

    def save_config(self) -> None:
        write_atomically(self.store / CONFIG, to_yaml(self.settings).encode())

    def replace_metrics(self, rows: Iterable[MetricsRow]) -> None:
        write_atomically(self.store / METRICS, map(_metrics_line, rows))

    def append_metrics(self, row: MetricsRow) -> None:
        """Not atomic, and need not be: a resume rewrites the log from the checkpoint."""
        try:
            with (self.store / METRICS).open("ab") as log:
                log.write(_metrics_line(row))
        except OSError as error:
            raise WorkError(f"Cannot write {self.store / METRICS}: {describe(error)}.") from None

    def _check_unedited(self, written: Settings) -> None:
        """A crash may leave config.yaml a change behind the record, so older values pass too."""
        now = self.settings
        earlier = [(change.key, change.old) for change in self.record.changes]
        if edits := [
            f"{key} ({now.get(key, 'unset')} → {value})"
            for key, value in written.items()
            if value != now.get(key) and (key, value) not in earlier
        ]:
            raise InputError(
                f"{self.path / CONFIG} was edited after the run began: {', '.join(edits)}. "
                "Undo that. To extend the run, give --resume and --set."
            )


def _moved(value: Any, old_folder: str, folder: Path) -> Any:
    """Finds data that has moved along with the run. Anything but a missing file's path stays."""
    if isinstance(value, dict):
        return {key: _moved(inner, old_folder, folder) for key, inner in value.items()}
    if isinstance(value, list):
        return [_moved(inner, old_folder, folder) for inner in value]
    path = Path(str(value))
    if path.anchor != Path(old_folder).anchor or path.exists():
        return value
    beside = Path(os.path.normpath(folder.resolve() / os.path.relpath(path, old_folder)))
    return str(beside) if beside.exists() else value


def _metrics_line(row: MetricsRow) -> bytes:
    return json.dumps(row).encode() + b"\n"


def _read_record(path: Path) -> Record:
    text = "\n".join(read_lines(path))
    try:
        content = json.loads(text)
        version = int(content["format_version"])
        if version == 1:
            content = from_format_1(content, str(path.parent.resolve()))
        if version <= FORMAT_VERSION:
            return Record.model_validate(content)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or another program wrote it.") from None
    raise InputError(
        f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade transformer-cli."
    )
