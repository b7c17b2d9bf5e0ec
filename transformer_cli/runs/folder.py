"""One run folder: its record and its config, checked against each other."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from transformer_cli.config.recipe import Recipe, read_recipe
from transformer_cli.config.schema import Config, TextConfig
from transformer_cli.config.settings import (
    Settings,
    config_from,
    only_files,
    settings_of,
    to_yaml,
    with_paths,
    without_files,
)
from transformer_cli.errors import InputError, command_line
from transformer_cli.runs.files import (
    CONFIG,
    FINISHED,
    RECORD,
    is_export,
    is_run,
    parse_record,
    read_json,
    read_vocabulary,
)
from transformer_cli.runs.migration import text_task_for
from transformer_cli.runs.record import Change, Record
from transformer_cli.system.files import write_atomically
from transformer_cli.tasks.preparing import restore, task_of
from transformer_cli.tasks.task import Task, TrainingData
from transformer_cli.tasks.text import PretrainedTask
from transformer_cli.text.preprocessor import Preprocessor

LENGTH_KEYS = ("train.steps", "train.epochs")
# These decide how the work is done, and not what is learned.
MECHANICAL_KEYS = (
    "train.accumulation",
    "train.checkpoint_every",
    "train.precision",
    "train.threads",
)
ADJUSTABLE_KEYS = (
    *(*LENGTH_KEYS, "train.lr", "train.muon_lr", "train.patience", "train.stop_below"),
    *MECHANICAL_KEYS,
)


@dataclass
class Run:
    path: Path  # by which people know it
    store: Path  # where its files are: the same, or FINISHED inside it
    config: Config
    record: Record

    @classmethod
    def open(cls, path: Path) -> Self:
        """To use it. While an extension is unfinished, that is as the run was before."""
        run = cls.open_to_train(path)
        if run.record.result or not is_run(path / FINISHED):
            return run
        return replace(cls.open_to_train(path / FINISHED), path=path)

    @classmethod
    def open_to_train(cls, path: Path) -> Self:
        """The record decides the settings. Only the paths of the data come from config.yaml."""
        if not is_run(path):
            raise InputError(f"{path} is not a run folder: it has no {RECORD}.")
        record = parse_record(read_json(path / RECORD), path / RECORD)
        if not (path / CONFIG).is_file():
            raise InputError(f"{path / CONFIG} is missing.")
        recipe = read_recipe(path / CONFIG)
        written = recipe.typed(recipe.written)
        settings = record.first_settings | {change.key: change.new for change in record.changes}
        settings = {key: value for key, value in settings.items() if value is not None}
        files = _moved(only_files(written), record.folder, path)
        run = cls(path, path, config_from(settings | files, str(path / RECORD)), record)
        run._check_unedited(without_files(written))
        return run

    @property
    def is_being_extended(self) -> bool:
        """Whether this finished run is being trained further, and stands in until that ends."""
        return self.store != self.path

    @property
    def is_untuned(self) -> bool:
        """Whether it is a pretrained model as it came, or the export of one."""
        return bool(self.config.base) and not self.record.parent

    @property
    def settings(self) -> Settings:
        return settings_of(self.config)

    @property
    def task(self) -> Task:
        if isinstance(self.config.task, TextConfig):
            kind = PretrainedTask if self.is_untuned else text_task_for(self.record)
            return kind(self.config.task, self.config.train.folds, self.record.data_digests)
        return task_of(self.config.task)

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

    def files_read(self) -> list[Path]:
        """Outside its own folder."""
        return [Path(path) for paths in self.task.files().values() for path in paths]

    def require_weights(self, needed_for: str) -> None:
        if is_export(self.path):
            raise InputError(
                f"{needed_for} needs the run itself, and {self.path} is an export for CTranslate2."
            )

    def recipe_with(self, overrides: Sequence[str]) -> Recipe:
        """Paths among `overrides` say where the same data is now."""
        stored = Recipe.of_settings(str(self.path), self.settings)
        return replace(stored, overrides=list(overrides), same_corpus=True)

    def config_with(self, overrides: Sequence[str]) -> Config:
        return config_from(self.recipe_with(overrides).settings({}), str(self.path))

    def with_files(self, settings: Settings) -> Self:
        """The same run, reading its data from where `settings` say."""
        moved = without_files(self.settings) | only_files(settings)
        if "task.train.sheet" in self.settings and "task.train.file" in moved:
            moved.setdefault("task.train.sheet", self.settings["task.train.sheet"])
        return replace(self, config=config_from(moved, str(self.path)))

    def read_preprocessor(self) -> Preprocessor:
        return read_vocabulary(self.store, self.record.vocabulary_digest)

    def restore_data(self) -> TrainingData:
        data = restore(self.task, self.config, self.read_preprocessor())
        return replace(
            data, lengths=self.record.lengths, candidate=self.record.candidate or data.candidate
        )

    def save_record(self) -> None:
        content = self.record.model_dump_json(indent=2) + "\n"
        write_atomically(self.store / RECORD, content.encode())

    def save_config(self) -> None:
        write_atomically(self.store / CONFIG, to_yaml(self.settings).encode())

    def _check_unedited(self, written: Settings) -> None:
        """A crash may leave config.yaml a change behind the record, so older values pass too."""
        now = self.settings
        earlier = [(change.key, change.old) for change in self.record.changes]
        edits = [
            f"{key} ({now.get(key, 'unset')} → {value})"
            for key, value in written.items()
            if value != now.get(key) and (key, value) not in earlier
        ]
        if edits:
            raise InputError(
                f"{self.path / CONFIG} was edited after the run began: {', '.join(edits)}. "
                "Undo that. To extend the run, give --resume and --set."
            )


def _moved(files: Settings, old_folder: str, folder: Path) -> Settings:
    """Finds data that has moved along with the run."""

    def found(name: str) -> str:
        path = Path(name)
        is_inside = path.is_relative_to(old_folder)  # a copy of the run has a copy of such data
        if path.anchor != Path(old_folder).anchor or (path.exists() and not is_inside):
            return name
        beside = Path(os.path.normpath(folder.resolve() / os.path.relpath(path, old_folder)))
        return str(beside) if beside.exists() else name

    return with_paths(files, found)
