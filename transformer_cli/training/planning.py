"""What a training is to do, worked out before torch is imported or a file is written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from transformer_cli.config.recipe import Recipe, find_config, read_recipe
from transformer_cli.config.schema import DATA_KEYS, Config
from transformer_cli.config.settings import differences, settings_of, without_files
from transformer_cli.errors import InputError
from transformer_cli.runs.claiming import Busy, check_out_folder, is_locked
from transformer_cli.runs.files import CONFIG, is_run
from transformer_cli.runs.folder import ADJUSTABLE_KEYS, LENGTH_KEYS, MECHANICAL_KEYS, Run
from transformer_cli.runs.lookup import names_a_folder
from transformer_cli.runs.matching import WantedRun
from transformer_cli.runs.parents import ParentRun, with_parents_overlap
from transformer_cli.runs.provenance import other_code, require_plugins
from transformer_cli.runs.record import Origin
from transformer_cli.system.files import DECOMPRESSORS
from transformer_cli.tasks.preparing import prepare
from transformer_cli.tasks.task import TrainingData


@dataclass
class Plan:
    data: TrainingData  # with the config to train by
    origin: Origin
    name: str  # for the folder under runs/
    folder: Path | None  # None to take the next free one
    run: Run | None = None  # the run to go on with, as it was found
    gives_up_extension: bool = False
    parent: ParentRun | None = None

    @property
    def is_finished(self) -> bool:
        """Whether the run already is what was asked for."""
        if not (self.run and self.run.record.result):
            return False
        return not _changes(self.run, self.data.config)


def recipe_to_train(name: str, overrides: Sequence[str]) -> Recipe:
    if not find_config(name) and names_a_folder(name):
        raise InputError(
            f"{name} is a run. Give {Path(name, CONFIG)} to train its config again, or go on:",
            Run.open(Path(name)).resume_command,
        )
    return read_recipe(name, overrides)


def plan_new(recipe: Recipe, out: Path | None, parent: ParentRun | None = None) -> Plan:
    if parent and out and out.resolve().is_relative_to(parent.run.path.resolve()):
        raise InputError(f"--out must lie outside {parent.run.path}, which is never written to.")
    # Restoring the data compares its sentences, which is more exact than its files' bytes.
    wanted = WantedRun.of(recipe, parent.record if parent else None, checks_files=False)
    run = check_out_folder(out, wanted) if out else None
    origin = wanted.origin
    if run:
        data = _data_of(run, run.config)
    elif parent:
        data = with_parents_overlap(prepare(recipe, parent.inheritance), parent.record)
    else:
        data = prepare(recipe)
    return Plan(data, origin, _folder_name(Path(recipe.name)), out, run, parent=parent)


def plan_resume(folder: Path, overrides: Sequence[str]) -> Plan:
    run, finished = Run.open_to_train(folder), Run.open(folder)
    require_plugins(run.record, folder)
    if is_locked(folder):
        raise Busy(folder)
    config = _adjusted_config(run, overrides)
    changed = _changes(run, config)

    has_former_length = not _changes(finished, config).keys() & LENGTH_KEYS
    gives_up = finished.is_being_extended and has_former_length
    if gives_up:
        run, config = finished, finished.with_files(settings_of(config)).config
    elif run.record.result and changed and not changed.keys() & LENGTH_KEYS:
        raise InputError(
            f"{folder} is finished, so {', '.join(changed)} would have no effect. "
            "To train it further, also raise train.steps or train.epochs."
        )
    plan = Plan(_data_of(run, config), run.record.origin, folder.name, folder, run, gives_up)
    if not plan.is_finished and (difference := other_code(run.record)):
        raise InputError(f"{folder} cannot go on: {difference}. Restore that, or train anew.")
    return plan


def _adjusted_config(run: Run, overrides: Sequence[str]) -> Config:
    for key, setting in run.recipe_with(overrides).layers[-1].items():
        may_be_reset = key in (*DATA_KEYS, *MECHANICAL_KEYS) or key not in run.settings
        if setting.value is None and not may_be_reset:
            raise InputError(f"{setting.origin}: on a resume, {key} needs a value.")
    config = run.config_with(overrides)
    if forbidden := [
        how for key, how in _changes(run, config).items() if key not in ADJUSTABLE_KEYS
    ]:
        raise InputError(
            f"A resume cannot change {', '.join(forbidden)}. It can change the paths of "
            f"the data, and {', '.join(ADJUSTABLE_KEYS)}."
        )
    return config


def _folder_name(config: Path) -> str:
    if config.name == CONFIG and is_run(config.parent):
        return config.resolve().parent.name
    return Path(config.stem).stem if config.suffix in DECOMPRESSORS else config.stem


def _data_of(run: Run, config: Config) -> TrainingData:
    data = replace(run, config=config).restore_data()
    return with_parents_overlap(data, run.record.parent) if run.record.parent else data


def _changes(run: Run, config: Config) -> dict[str, str]:
    return differences(without_files(run.settings), without_files(settings_of(config)))
