"""The combinations that a sweep trains: each config, with each choice of the grid's values."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.rules import unused_keys
from transformer_cli.config.settings import settings_of
from transformer_cli.errors import InputError, NoEffect, excerpt
from transformer_cli.runs.parents import ParentModel
from transformer_cli.tasks.preparing import prepare, settings_for

COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[{]*[\]}])")

Axis = list[str]  # a `key=value` for each value of one key
Choice = tuple[str, ...]  # one of those from each axis
FindParent = Callable[[Recipe], ParentModel | None]


@dataclass(frozen=True, eq=False)
class Variant:
    config: Recipe
    choice: Choice  # without the keys that have no effect here
    parent: ParentModel | None
    outcome: str  # all its settings once the data has had its say, to tell when two are alike

    @property
    def recipe(self) -> Recipe:
        return self.config.with_overrides(self.choice)


def read_axis(option: str) -> Axis:
    """From `key=a,b`."""
    key, _, text = (part.strip() for part in option.partition("="))
    values = [value.strip() for value in COMMA_OUTSIDE_BRACKETS.split(text)]
    if not key or not all(values):
        raise InputError(f"--grid {excerpt(option)}: expected key=a,b as in model.heads=2,4.")
    return [f"{key}={value}" for value in values]


def key_of(setting: str) -> str:
    return setting.partition("=")[0].strip()


def grid_variants(
    configs: Sequence[Recipe], axes: Sequence[Axis], find_parent: FindParent
) -> list[Variant]:
    """Each is checked, with its data. A key that has no effect anywhere is an error."""
    axes = sorted(axes, key=lambda axis: key_of(axis[0]))  # so their order names no folder
    _check_keys(axes, configs[0].overrides)
    idle: dict[str, NoEffect] = {}
    variants: list[Variant] = []
    for config in configs:
        of_config = [_variant(config, choice, find_parent, idle) for choice in product(*axes)]
        variants += sorted(of_config, key=lambda variant: -len(variant.choice))

    # Where a key is left out, its values come to the same thing, which runs once.
    shortened: dict[str, Variant] = {}
    for variant in sorted(variants, key=lambda variant: len(variant.choice)):
        if len(variant.choice) < len(axes):
            shortened.setdefault(variant.outcome, variant)
    variants = list(dict.fromkeys(shortened.get(each.outcome, each) for each in variants))

    applied = {key_of(setting) for variant in variants for setting in variant.choice}
    for key, error in idle.items():
        if key not in applied:
            raise error
    _check_distinct(variants)
    return variants


def _variant(
    config: Recipe, choice: Choice, find_parent: FindParent, idle: dict[str, NoEffect]
) -> Variant:
    """`idle` collects the keys that are left out, each with the reason."""
    try:
        return _checked(config, choice, find_parent)
    except NoEffect as error:
        for setting in choice:
            if f"{error.key}.".startswith(f"{key_of(setting)}."):  # task.train is task.train.file
                idle.setdefault(key_of(setting), error)
                rest = tuple(other for other in choice if other != setting)
                return _variant(config, rest, find_parent, idle)
        raise


def _checked(config: Recipe, choice: Choice, find_parent: FindParent) -> Variant:
    recipe = config.with_overrides(choice)
    parent = find_parent(recipe)
    settings = settings_of(prepare(recipe, parent.inheritance if parent else None).config)
    for key, cause in unused_keys(settings):  # what `auto` chose may leave a key idle too
        if key in map(key_of, choice):
            raise NoEffect(key, f"--grid: {key} has no effect when {cause} is {settings[cause]}.")
    outcome = json.dumps([settings, parent and parent.record.weights_digest], sort_keys=True)
    return Variant(config, choice, parent, outcome)


def _check_keys(axes: Sequence[Axis], overrides: Sequence[str]) -> None:
    taken = set(map(key_of, overrides))
    for key in (key_of(axis[0]) for axis in axes):
        if key == "seed":
            raise InputError("--grid cannot vary the seed. Use `seeds`.")
        if key in taken:
            raise InputError(f"{excerpt(key)} is given twice in --grid and --set.")
        taken.add(key)


def _check_distinct(variants: Sequence[Variant]) -> None:
    spellings: dict[str, str] = {}
    for variant in variants:
        meaning = json.dumps(settings_for(variant.recipe), sort_keys=True)
        spelling = " ".join([variant.config.name, *variant.choice])
        if meaning in spellings:
            raise InputError(f"In this sweep, {spelling} is the same as {spellings[meaning]}.")
        spellings[meaning] = spelling
