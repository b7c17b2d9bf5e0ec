"""From a config to its task. This is the one place that asks which kind of task it is."""

from dataclasses import replace

from transformer_cli import model_code, registry
from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import PART_NAMES, Config, TaskConfig, TextConfig
from transformer_cli.config.settings import Settings, config_from, task_config_from
from transformer_cli.data import sizing
from transformer_cli.data.codec import Codec
from transformer_cli.data.examples import Lengths
from transformer_cli.data.inheritance import Inheritance
from transformer_cli.data.puzzles import PUZZLES
from transformer_cli.data.synthetic import SyntheticTask, puzzle_settings
from transformer_cli.data.task import Digests, Task, TrainingData
from transformer_cli.data.text import TextTask
from transformer_cli.errors import InputError, excerpt


def task_of(config: TaskConfig) -> Task:
    return TextTask(config) if isinstance(config, TextConfig) else SyntheticTask(config)


def settings_for(recipe: Recipe) -> Settings:
    """Every key, checked as far as it can be without the data. What that decides is `auto`."""
    for key, built_in in {"task.name": [*PUZZLES, "text"], **PART_NAMES}.items():
        names = dict.fromkeys([*built_in, *registry.names_for(key)])
        if key in PART_NAMES and model_code.EDITS:
            continue  # an edit may have added a name, which building the model will tell
        if (setting := recipe.written.get(key)) and setting.value not in names:
            raise InputError(
                f"{setting.origin}: {key} is {excerpt(setting.value)}, but should be one of "
                f"{', '.join(names)}. A part of your own needs --plugin FILE."
            )
    if recipe.task_name.value == "text":
        settings = recipe.settings(sizing.DEFAULTS)
        task_config_from(settings, recipe.name)
    else:
        settings = puzzle_settings(recipe, {})
        config_from(settings, recipe.name)
    return settings


def task_for(recipe: Recipe) -> Task:
    return task_of(task_config_from(settings_for(recipe), recipe.name))


def prepare(recipe: Recipe, parent: Inheritance | None = None) -> TrainingData:
    data = task_for(recipe).prepare(recipe, parent)
    return replace(data, lengths=parent.lengths_with(data.lengths)) if parent else data


def restore(config: Config, codec: Codec, lengths: Lengths, digests: Digests) -> TrainingData:
    return replace(task_of(config.task).restore(config, codec, digests), lengths=lengths)
