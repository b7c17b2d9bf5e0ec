"""What a MODEL argument stands for: a run folder, or a config and the run trained from it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from transformer_cli.config.loading import find_config, load_config, no_such_config
from transformer_cli.config.schema import Config
from transformer_cli.config.settings import differences, settings_of
from transformer_cli.errors import InputError, command_line
from transformer_cli.runs.folder import CONFIG, RUNS, Run, is_run, learning_settings

LISTED_CANDIDATES = 10


class NoRunError(InputError):
    """The config is sound, but no single finished run belongs to it."""


def names_a_folder(model: str) -> bool:
    """A folder that is no run gives way to a shipped config of the same name."""
    return os.path.isdir(model) and (is_run(Path(model)) or not find_config(model))  # noqa: PTH112


def config_of(model: str, overrides: Sequence[str]) -> Config:
    if names_a_folder(model):
        return load_config(Run.open(Path(model)).path / CONFIG, overrides)
    if not find_config(model):
        raise InputError(f"{no_such_config(model)} Nor is it a run folder.")
    return load_config(model, overrides)


def find_run(model: str, overrides: Sequence[str] = ()) -> Run:
    config = config_of(model, overrides)
    if names_a_folder(model):
        run = Run.open(Path(model))
        if learning_settings(config) != learning_settings(run.config):
            raise InputError(
                "--set cannot change a trained model. Train a new one:",
                train_command(str(run.path / CONFIG), overrides),
            )
        return replace(run, config=config)  # --set may say where the data now is
    runs = sorted(_stored_runs(), key=lambda run: run.record.created, reverse=True)
    finished = [run for run in runs if run.record.result]
    if equal := [run for run in finished if run.config == config]:
        return equal[0]
    variants = [run for run in finished if _is_variant(run, model, overrides)]
    if len(variants) == 1:
        return variants[0]
    if variants:
        raise NoRunError(
            f"Several runs differ from {model} by --set. Name the folder of one:",
            *_described(variants, config),
        )
    if stopped := [run for run in runs if run.config == config]:
        raise NoRunError(
            f"The run of {model}, {stopped[0].path}, is unfinished. Name that folder to use its "
            "last checkpoint, or finish it:",
            stopped[0].resume_command,
        )
    namesakes = [run for run in finished if run.path.name.startswith(Path(model).stem)]
    others = "; ".join(_described(namesakes, config))
    raise NoRunError(
        f"No finished run in {RUNS}/ matches {model}. "
        + (f"These differ from it, and can be named by folder: {others}. " if others else "")
        + "To train one:",
        train_command(model, overrides),
    )


def train_command(config: str, overrides: Sequence[str], *options: object) -> str:
    return command_line("train", config, *set_options(overrides), *options)


def set_options(overrides: Sequence[str]) -> list[str]:
    return [word for override in overrides for word in ("--set", override)]


def _stored_runs() -> Iterator[Run]:
    for path in RUNS.glob("*/"):
        # One damaged folder must not hide the others.
        with suppress(InputError):
            yield Run.open(path)


def _is_variant(run: Run, model: str, overrides: Sequence[str]) -> bool:
    """Whether the run's own --set options, given to today's file, make the run's config."""
    try:
        return load_config(model, [*run.record.overrides, *overrides]) == run.config
    except InputError:
        return False


def _described(runs: Sequence[Run], config: Config) -> list[str]:
    return [
        f"{run.path}: "
        + ", ".join([*differences(settings_of(config), settings_of(run.config)).values()][:4])
        for run in runs[:LISTED_CANDIDATES]
    ]
