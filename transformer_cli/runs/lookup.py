"""What a MODEL argument stands for: a run folder, or the run that a config was trained into."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from transformer_cli.config.recipe import Recipe, find_config, no_such_config, read_recipe
from transformer_cli.config.settings import settings_of, without_files
from transformer_cli.errors import InputError, command_line
from transformer_cli.runs.exports import is_export, open_export, refuse_export
from transformer_cli.runs.folder import CONFIG, RUNS, Run, is_run
from transformer_cli.runs.origin import Description
from transformer_cli.runs.provenance import other_code, require_plugins

LISTED_RUNS = 10


class NoRunError(InputError):
    """The config is sound, but no single finished run belongs to it."""


def names_a_folder(model: str) -> bool:
    """A folder that is no run gives way to a shipped config of the same name."""
    if not os.path.isdir(model):  # noqa: PTH112 (never raises)
        return False
    return is_run(Path(model)) or is_export(Path(model)) or not find_config(model)


def recipe_of(model: str, overrides: Sequence[str]) -> Recipe:
    if names_a_folder(model):
        refuse_export(Path(model), "--untrained")
        run = Run.open(Path(model)).as_finished()
        require_plugins(run.record, run.path)
        return run.recipe_with(overrides)
    if not find_config(model):
        raise InputError(f"{no_such_config(model)} Nor is it a run folder.")
    return read_recipe(model, overrides)


def find_run(model: str, overrides: Sequence[str] = ()) -> tuple[Run, list[str]]:
    """The run, and what sets it apart from what its name would make one expect."""
    if names_a_folder(model):
        run = _named_run(Path(model), overrides)
        difference = None if is_export(run.path) else other_code(run.record)
        remarks = [difference] if difference else []
    else:
        description = Description.of(recipe_of(model, overrides))
        run = _run_of(description).with_files(description.settings)
        remarks = [f"unlike {model}, it has {', '.join(d)}" for d in [description.unlike(run)] if d]
    require_plugins(run.record, run.path)
    if run.record.parent and not names_a_folder(model):
        remarks.append(f"it was fine-tuned from {run.record.parent.folder}")
    if not run.record.result:
        remarks.append("it is unfinished, so these are the weights of its last checkpoint")
    if run.store != run.path:
        remarks.append("these are its finished weights, from before an extension that is under way")
    return run, remarks


def train_command(config: str, overrides: Sequence[str]) -> str:
    return command_line("train", config, *set_options(overrides))


def set_options(overrides: Sequence[str]) -> list[str]:
    return [word for override in overrides for word in ("--set", override)]


def _named_run(path: Path, overrides: Sequence[str]) -> Run:
    run = open_export(path) if is_export(path) else Run.open(path).as_finished()
    config = run.config_with(overrides)
    if without_files(settings_of(config)) != without_files(run.settings):
        raise InputError(
            "--set cannot change a trained model. Train a new one:",
            train_command(str(run.path / CONFIG), overrides),
        )
    return replace(run, config=config)  # --set may say where the data now is


def _run_of(description: Description) -> Run:
    recipe = description.recipe
    runs = sorted(_stored_runs(), key=lambda run: run.record.created, reverse=True)
    sound = [run for run in runs if not description.obstacle(run)]
    same = [run for run in sound if description.has_settings_of(run)]
    if finished := [run for run in same if run.record.result]:
        return finished[0]
    if same:
        raise NoRunError(
            f"The run of {recipe.name}, {same[0].path}, is unfinished. Name that folder to use "
            "its last checkpoint, or finish it:",
            same[0].resume_command,
        )
    variants = [r for r in sound if r.record.result and description.lacks_only_overrides_of(r)]
    if len(variants) == 1:
        return variants[0]
    if variants:
        raise NoRunError(
            f"Several runs differ from {recipe.name} by --set or --from. Name the folder of one:",
            *_described(variants, description),
        )
    stem = Path(recipe.name).stem
    near = [
        run
        for run in runs
        if stem
        in (Path(run.record.origin.config).stem, run.path.name.rstrip("-0123456789"), run.path.name)
        or description.has_settings_of(run)
    ]
    listing = " These are not its run, but can be named by folder; or train one:"
    raise NoRunError(
        f"No finished run in {RUNS}/ matches {recipe.name}.{listing if near else ' To train one:'}",
        *_described(near, description),
        train_command(recipe.name, recipe.overrides),
    )


def _stored_runs() -> Iterator[Run]:
    for path in RUNS.glob("*/"):
        # One damaged folder must not hide the others.
        with suppress(InputError):
            yield Run.open(path).as_finished()


def _described(runs: Sequence[Run], description: Description) -> list[str]:
    return [f"{run.path}: {description.why_not(run)}" for run in runs[:LISTED_RUNS]]
