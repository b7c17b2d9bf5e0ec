"""What a training is to do, worked out before torch is imported or a file is written."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from transformer_cli.config.recipe import Recipe, find_config, read_recipe
from transformer_cli.config.schema import DATA_KEYS, Config
from transformer_cli.config.settings import (
    Settings,
    differences,
    only_files,
    settings_of,
    without_files,
)
from transformer_cli.data.readers import SplitRows
from transformer_cli.errors import InputError
from transformer_cli.pretrained.hub import is_pretrained
from transformer_cli.runs.claiming import Busy, check_out_folder, is_locked
from transformer_cli.runs.files import CONFIG, is_run
from transformer_cli.runs.folder import ADJUSTABLE_KEYS, LENGTH_KEYS, MECHANICAL_KEYS, Run
from transformer_cli.runs.lookup import names_a_folder
from transformer_cli.runs.matching import WantedRun
from transformer_cli.runs.parents import ParentModel, Sketch, forebears_saw
from transformer_cli.runs.pretrained import check_frozen_weights
from transformer_cli.runs.provenance import other_code, require_plugins
from transformer_cli.runs.record import Origin, Parent
from transformer_cli.system.files import DECOMPRESSORS
from transformer_cli.tasks.auto_tokens import AUTO
from transformer_cli.tasks.candidates import (
    auto_rivals,
    for_candidate,
    has_held_out_rows,
    is_much_the_same,
    listed_candidates,
    rivals_settings,
)
from transformer_cli.tasks.preparing import prepare
from transformer_cli.tasks.task import TrainingData, trained_on
from transformer_cli.tasks.text import TextTask
from transformer_cli.training.progress import Checkpoint
from transformer_cli.training.workers import Workers


@dataclass
class Plan:
    data: TrainingData  # with the config to train by
    origin: Origin
    name: str  # for the folder under runs/
    folder: Path | None  # None to take the next free one
    run: Run | None = None  # the run to go on with, as it was found
    gives_up_extension: bool = False
    parent: ParentModel | None = None
    pairs: SplitRows | None = None  # where they are in memory. A folder then gets a copy of them.
    rivals: list[Plan] = field(default_factory=list)  # other candidates, for the same folder
    written: Settings = field(default_factory=dict)  # of a rival: enough to plan it again

    @property
    def is_finished(self) -> bool:
        """Whether the run already is what was asked for."""
        if not (self.run and self.run.record.result):
            return False
        return not _changes(self.run, self.data.config)

    @property
    def parent_record(self) -> Parent | None:
        return self.parent.record if self.parent else None

    def workers(self, device: object) -> Workers:
        return (
            Workers() if self.is_finished else Workers.for_training(self.data.config.train, device)
        )

    def starts(self) -> list[Checkpoint | None]:
        """Where each member of a new model begins."""
        if not self.parent:
            return [None] * self.data.config.train.ensemble_size
        from transformer_cli.training.fine_tuning import starts_from

        return starts_from(self.parent.members(), self.parent.inheritance.preprocessor, self.data)

    def sketches(self) -> list[Sketch]:
        """Of the sources that the model will have learned, with those of its forebears."""
        inherited = self.parent.sketches if self.parent else []
        return [Sketch.of(self.data.task.commonest_targets()), *inherited]


def recipe_to_train(name: str, overrides: Sequence[str]) -> Recipe:
    if not find_config(name) and names_a_folder(name):
        raise InputError(
            f"{name} is a run. Give {Path(name, CONFIG)} to train its config again, or go on:",
            Run.open(Path(name)).resume_command,
        )
    return read_recipe(name, overrides)


def plan_new(
    recipe: Recipe,
    out: Path | None,
    parent: ParentModel | None = None,
    pairs: SplitRows | None = None,
) -> Plan:
    """`pairs` stand for the recipe's training file. If `out` holds its run, that is finished."""
    if out and parent and parent.path and out.resolve().is_relative_to(parent.path.resolve()):
        raise InputError(f"--out must lie outside {parent.path}, which is never written to.")
    # Restoring the data compares its sentences, which is more exact than its files' bytes.
    wanted = WantedRun.of(recipe, parent.record if parent else None, checks_files=False)
    origin, name = wanted.origin, _folder_name(Path(recipe.name))
    if out and (run := check_out_folder(out, wanted)):
        if pairs and isinstance(task := run.task, TextTask):
            replace(task, at_hand=pairs).check_unchanged()
        return _with_stored_rivals(Plan(_data_of(run, run.config), origin, name, out, run))

    first, *others = listed_candidates(recipe)
    if parent and first != AUTO:
        raise InputError("With --from, the first of train.candidates is that parent: write auto.")
    if is_pretrained(first):
        parent = ParentModel.find(first)
    data, parent = _prepared(for_candidate(recipe, first), parent, pairs)
    plan = Plan(data, origin, name, out, parent=parent, pairs=pairs)
    if others and not has_held_out_rows(data):
        raise InputError("Choosing among candidates needs held-out rows, and there are none.")
    guessed = auto_rivals(recipe, data) if first == AUTO and not parent else []
    _add_rivals(plan, recipe, guessed, others)
    return plan


def _prepared(
    recipe: Recipe, parent: ParentModel | None, pairs: SplitRows | None
) -> tuple[TrainingData, ParentModel | None]:
    """The parent comes back knowing which of the scored examples it has seen."""
    data = prepare(recipe, parent.inheritance if parent else None, pairs)
    if parent:
        seen = _seen_by_forebears(data, parent)
        parent = replace(parent, record=parent.record.model_copy(update={"seen_examples": seen}))
    return _with_overlap(data, parent.record if parent else None), parent


def _add_rivals(plan: Plan, recipe: Recipe, guessed: list[str], listed: list[str]) -> None:
    """A guessed one is passed over if the data rules it out, as by its length in characters."""
    for name in dict.fromkeys([*guessed, *listed]):
        written = rivals_settings(recipe, name, plan.data.config)
        if name in listed:
            plan.rivals.append(_rival(plan, written))
            continue
        with suppress(InputError):
            rival = _rival(plan, written)
            others = [other.data for other in (plan, *plan.rivals)]
            if not is_much_the_same(rival.data, others):
                plan.rivals.append(rival)


def _with_stored_rivals(plan: Plan) -> Plan:
    """A run that a resume has changed is no longer the one that they were to be held against."""
    run = plan.run
    assert run
    changes = _changes(run, plan.data.config).keys() - MECHANICAL_KEYS
    if not run.history and not changes:
        plan.rivals = [_rival(plan, written) for written in run.record.rivals.values()]
    return plan


def _rival(plan: Plan, written: Settings) -> Plan:
    task, config = plan.data.task, plan.data.config
    assert isinstance(task, TextTask)
    settings = written | only_files(settings_of(config))
    recipe = Recipe.of_settings(plan.origin.config, settings)
    data, parent = _prepared(recipe, ParentModel.of(recipe, None), task.pairs)
    return replace(plan, data=data, parent=parent, run=None, rivals=[], written=written)


def plan_resume(folder: Path, overrides: Sequence[str]) -> Plan:
    run, finished = Run.open_to_train(folder), Run.open(folder)
    check_frozen_weights(run)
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
    return _with_stored_rivals(plan)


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
    if _changes(run, config).keys() & LENGTH_KEYS:  # whoever sets a length wants those steps
        return run.config_with(["train.stop_below=0", *overrides])
    return config


def _folder_name(config: Path) -> str:
    if config.name == CONFIG and is_run(config.parent):
        return config.resolve().parent.name
    return Path(config.stem).stem if config.suffix in DECOMPRESSORS else config.stem


def _data_of(run: Run, config: Config) -> TrainingData:
    return _with_overlap(replace(run, config=config).restore_data(), run.record.parent)


def _seen_by_forebears(data: TrainingData, parent: ParentModel) -> tuple[int, ...]:
    """Their data tells exactly, if it is still as it was. Their sketches err on the safe side."""
    sources = _scored_sources(data)
    seen = forebears_saw(parent.record, sources)
    if seen is None:
        seen = [any(sketch.may_hold(source) for sketch in parent.sketches) for source in sources]
    return tuple(index for index, is_seen in enumerate(seen) if is_seen)


def _with_overlap(data: TrainingData, parent: Parent | None) -> TrainingData:
    """With what the scored examples have in common with the training data, a forebear's too."""
    seen = trained_on(data.scored, data.task, data.config, partial(forebears_saw, parent))
    data = replace(data, seen_in_training=None if seen is None else sum(seen))
    if not parent:
        return data
    sources = _scored_sources(data)
    learned = frozenset(sources[index] for index in parent.seen_examples)
    return replace(data, seen_by_forebears=learned)


def _scored_sources(data: TrainingData) -> list[str]:
    return [example.source for example in (*data.scored, *data.scored_by_ensemble)]


def _changes(run: Run, config: Config) -> dict[str, str]:
    return differences(without_files(run.settings), without_files(settings_of(config)))
