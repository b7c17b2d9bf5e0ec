"""From a config to its task, of whichever kind, and to its training data."""

from dataclasses import replace

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import PART_NAMES, Config, TaskConfig, TextConfig
from transformer_cli.config.settings import Settings, config_from, task_config_from
from transformer_cli.data.readers import SplitRows
from transformer_cli.errors import InputError, excerpt
from transformer_cli.provenance import edits, registry
from transformer_cli.tasks import auto_sizes
from transformer_cli.tasks.inheritance import Inheritance
from transformer_cli.tasks.puzzles import PUZZLES
from transformer_cli.tasks.synthetic import SyntheticTask, puzzle_settings
from transformer_cli.tasks.task import Task, TrainingData
from transformer_cli.tasks.text import TextTask
from transformer_cli.tasks.text_data import prepare_text, restore_text
from transformer_cli.text.preprocessor import Preprocessor


def task_of(config: TaskConfig) -> Task:
    return TextTask(config) if isinstance(config, TextConfig) else SyntheticTask(config)


def settings_for(recipe: Recipe) -> Settings:
    """Every key, checked as far as it can be without the data. What that decides is `auto`."""
    _check_names(recipe)
    if recipe.task_name.value == "text":
        settings = recipe.settings(auto_sizes.DEFAULTS)
        task_config_from(settings, recipe.name)
    else:
        settings = puzzle_settings(recipe, {})
        config_from(settings, recipe.name)
    return settings


def task_for(recipe: Recipe) -> Task:
    return task_of(task_config_from(settings_for(recipe), recipe.name))


def prepare(
    recipe: Recipe, parent: Inheritance | None = None, pairs: SplitRows | None = None
) -> TrainingData:
    """Learns the tokens, and chooses what the recipe leaves open. `pairs` stand for its file."""
    config = task_config_from(settings_for(recipe), recipe.name)
    if isinstance(config, TextConfig):
        data = prepare_text(TextTask(config, at_hand=pairs), recipe, parent)
    else:
        data = SyntheticTask(config).prepare(recipe, parent)
        data = replace(data, config=data.config.model_copy(update={"base": None}))
    return replace(data, lengths=parent.lengths_with(data.lengths)) if parent else data


def restore(task: Task, config: Config, preprocessor: Preprocessor) -> TrainingData:
    """The data of a model that has begun, whose choices are made."""
    if isinstance(task, TextTask):
        return restore_text(task, config, preprocessor)
    assert isinstance(task, SyntheticTask)
    return task.restore(config, preprocessor)


def _check_names(recipe: Recipe) -> None:
    for key, built_in in {"task.name": [*PUZZLES, "text"], **PART_NAMES}.items():
        names = dict.fromkeys([*built_in, *registry.names_for(key)])
        setting = recipe.written.get(key)
        if not setting or setting.value in names:
            continue
        if key in PART_NAMES and edits.edited_files():
            continue  # an edit may have added the name, which building the model will tell
        raise InputError(
            f"{setting.origin}: {key} is {excerpt(setting.value)}, but should be one of "
            f"{', '.join(names)}. A part of your own needs --plugin FILE."
        )
