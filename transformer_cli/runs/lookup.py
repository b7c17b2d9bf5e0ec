"""What a MODEL argument stands for: a run folder, a config's run, or a pretrained model."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from transformer_cli.config.recipe import Recipe, find_config, no_such_config, read_recipe
from transformer_cli.config.settings import settings_of, without_files
from transformer_cli.errors import InputError, command_line
from transformer_cli.pretrained.hub import hint_for, is_pretrained
from transformer_cli.runs.exports import open_export
from transformer_cli.runs.files import CONFIG, RUNS, is_export, is_run
from transformer_cli.runs.folder import Run
from transformer_cli.runs.matching import WantedRun
from transformer_cli.runs.pretrained import PretrainedRun
from transformer_cli.runs.provenance import other_code, require_plugins
from transformer_cli.tasks.task import Digests

LISTED_RUNS = 10


class NoRunError(InputError):
    """The config is sound, but no single finished run belongs to it."""


def names_a_folder(model: str) -> bool:
    """A folder that is no run gives way to a shipped config of the same name."""
    if not os.path.isdir(model):  # noqa: PTH112 (never raises)
        return False
    return is_run(Path(model)) or is_export(Path(model)) or not find_config(model)


def find_run(model: str, overrides: Sequence[str] = ()) -> tuple[Run, list[str]]:
    """The run, and what sets it apart from what its name would make one expect."""
    if is_pretrained(model):
        return PretrainedRun.find(model, overrides), []
    if names_a_folder(model):
        run, remarks = _named_run(Path(model), overrides)
    else:
        run, remarks = _run_of_config(WantedRun.of(config_of(model, overrides)))
    require_plugins(run.record, run.path)
    if not run.record.result and not is_export(run.path):
        remarks.append("it is unfinished, so these are the weights of its last checkpoint")
    if run.is_being_extended:
        remarks.append("these are its finished weights, from before an extension that is under way")
    return run, remarks


def finished_run(wanted: WantedRun, digests: Digests) -> Run | None:
    """The newest that was trained as `wanted` says on these rows, in whichever file they were."""
    runs = [run for run in _stored_runs() if run.record.result]
    runs = [run for run in runs if run.record.data_digests == digests and not wanted.mismatch(run)]
    return max(runs, key=lambda run: run.record.created, default=None)


def open_folder(path: Path) -> Run:
    return open_export(path) if is_export(path) else Run.open(path)


def config_of(model: str, overrides: Sequence[str]) -> Recipe:
    if not find_config(model):
        raise InputError(f"{no_such_config(model)} Nor is it a run folder.{hint_for(model)}")
    return read_recipe(model, overrides)


def set_options(overrides: Sequence[str]) -> list[str]:
    return [word for override in overrides for word in ("--set", override)]


def _named_run(path: Path, overrides: Sequence[str]) -> tuple[Run, list[str]]:
    run = open_folder(path)
    config = run.config_with(overrides)  # --set may say where the data now is
    if without_files(settings_of(config)) != without_files(run.settings):
        raise InputError(
            "--set cannot change a trained model. Train a new one:",
            command_line("train", run.path / CONFIG, *set_options(overrides)),
        )
    difference = None if is_export(path) else other_code(run.record)
    return replace(run, config=config), [difference] if difference else []


def _run_of_config(wanted: WantedRun) -> tuple[Run, list[str]]:
    """The newest finished run of the config, or else the only one that had further options."""
    runs = sorted(_stored_runs(), key=lambda run: run.record.created, reverse=True)
    matching = [run for run in runs if not wanted.mismatch(run)]
    finished = [run for run in matching if run.record.result]
    if finished:
        return finished[0].with_files(wanted.settings), _remarks(wanted, finished[0])
    if matching:
        raise NoRunError(
            f"The run of {wanted.recipe.name}, {matching[0].path}, is unfinished. Name that folder "
            "to use its last checkpoint, or finish it:",
            matching[0].resume_command,
        )

    stand_ins = [
        run.with_files(with_options.settings)
        for run in runs
        if run.record.result and (with_options := wanted.with_options_of(run))
    ]
    if len(stand_ins) == 1:
        return stand_ins[0], _remarks(wanted, stand_ins[0])
    if stand_ins:
        raise NoRunError(
            f"Several runs differ from {wanted.recipe.name} by --set or --from. Name the folder "
            "of one:",
            *(f"{run.path}: {'; '.join(_remarks(wanted, run))}" for run in stand_ins[:LISTED_RUNS]),
        )
    raise _no_run(wanted, runs)


def _remarks(wanted: WantedRun, run: Run) -> list[str]:
    remarks = []
    if unlike := wanted.unlike(run):
        remarks.append(f"unlike {wanted.recipe.name}, it has {', '.join(unlike)}")
    if run.record.parent:
        remarks.append(f"it was fine-tuned from {run.record.parent.folder}")
    return remarks


def _stored_runs() -> Iterator[Run]:
    for path in RUNS.glob("*/"):
        # One damaged folder must not hide the others.
        with suppress(InputError):
            yield Run.open(path)


def _no_run(wanted: WantedRun, runs: list[Run]) -> NoRunError:
    name = wanted.recipe.name
    near = [run for run in runs if Path(name).stem in _names_of(run)]
    advice = "These are not its run, but can be named by folder; or train one:"
    return NoRunError(
        f"No finished run in {RUNS}/ matches {name}. {advice if near else 'To train one:'}",
        *(f"{run.path}: {wanted.mismatch(run)}" for run in near[:LISTED_RUNS]),
        command_line("train", name, *set_options(wanted.recipe.overrides)),
    )


def _names_of(run: Run) -> list[str]:
    folder = run.path.name
    return [Path(run.record.origin.config).stem, folder, folder.rstrip("-0123456789")]
