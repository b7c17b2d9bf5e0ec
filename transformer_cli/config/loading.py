"""Stacks a task's defaults, a chain of files and `--set` into one checked config."""

import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from transformer_cli import limits
from transformer_cli.config.reading import Layer, Setting, read_file, read_overrides
from transformer_cli.config.rules import ALTERNATIVES, unused_keys
from transformer_cli.config.schema import (
    KEYS,
    TEXT_DEFAULTS,
    Config,
    ModelConfig,
    SyntheticConfig,
    TextConfig,
    TrainConfig,
)
from transformer_cli.config.settings import nested, settings_of
from transformer_cli.config.shipped import shipped_configs
from transformer_cli.errors import InputError, excerpt
from transformer_cli.synthetic import PUZZLES

SectionType = TypeVar("SectionType", bound=BaseModel)


def find_config(name: str, folder: Path = Path()) -> Path | None:
    """A file under `folder`, or else the shipped config of that name."""
    path = folder / name
    # Unlike Path's, these checks answer False for a name that is too long to be a file.
    if os.path.exists(path) and not os.path.isdir(path):  # noqa: PTH110, PTH112
        return path
    return shipped_configs().get(name)


def no_such_config(name: str) -> str:
    return (
        f"{excerpt(name, 200)} is neither a file nor a shipped config "
        f"({', '.join(shipped_configs())})."
    )


def load_config(name: str | Path, overrides: Sequence[str] = ()) -> Config:
    path = find_config(str(name))
    if path is None:
        raise InputError(no_such_config(str(name)))
    stack = _Stack()
    for layer in [*_read_chain(path), read_overrides(overrides)]:
        stack.push(layer)
    return stack.validated(str(name))


def _read_chain(path: Path) -> list[Layer]:
    """The layers of a file and of all that it extends, the most basic first."""
    layers: list[Layer] = []
    visited: list[Path] = []
    while True:
        visited.append(path.resolve())
        layers.insert(0, read_file(path))
        if path == shipped_configs()["copy"]:
            layers[0] = _without_defaults(layers[0])
        parent = layers[0].pop("extends", None)
        if parent is None or not isinstance(parent.value, str):
            return layers
        found = find_config(parent.value, path.parent)
        if found is None:
            raise InputError(f"{parent.origin}: extends: {no_such_config(parent.value)}")
        if found.resolve() in visited:
            cycle = " → ".join(step.name for step in [*visited, found])
            raise InputError(f"{parent.origin}: extends goes round in a cycle: {cycle}.")
        if len(visited) > limits.EXTENDS_DEPTH:
            raise InputError(
                f"{parent.origin}: extends is limited to a chain of {limits.EXTENDS_DEPTH} files."
            )
        path = found


def _without_defaults(layer: Layer) -> Layer:
    """`copy` spells out its defaults to be read, not to override those of another task."""
    defaults = settings_of(_Stack().validated("copy"))
    return {key: s for key, s in layer.items() if s.value != str(defaults.get(key))}


class _Stack:
    """The settings so far. A later layer drops inherited keys that it makes pointless."""

    def __init__(self) -> None:
        self.settings: Layer = {}

    def push(self, layer: Layer) -> None:
        for reset in [key for key, setting in layer.items() if setting.value is None]:
            self._drop([key for key in self.settings if f"{key}.".startswith(f"{reset}.")])
        layer = {key: setting for key, setting in layer.items() if setting.value is not None}
        for left, right in ALTERNATIVES:
            for one, other in product(left, right):
                if one in layer and other in layer:
                    raise InputError(f"{layer[other].origin}: give {one} or {other}, not both.")
            self._drop(right if layer.keys() & left else left if layer.keys() & right else [])
        self.settings |= layer
        unused = unused_keys(self._values())
        self._drop([key for key, cause in unused if cause in layer and key not in layer])

    def validated(self, name: str) -> Config:
        values = self._values()
        for key, cause in unused_keys(values):
            if key in self.settings:
                raise InputError(
                    f"{self.settings[key].origin}: {key} has no effect when {cause} is "
                    f"{values[cause]}. Remove it, or change {cause}."
                )
            values.pop(key, None)
        tree = nested(values)
        task = TextConfig if values["task.name"] == "text" else SyntheticConfig
        schemas: dict[str, type[BaseModel]] = {
            "task": task,
            "model": ModelConfig,
            "train": TrainConfig,
        }
        for section, schema in schemas.items():
            tree[section] = self._checked(schema, tree.get(section, {}), [section], name)
        return self._checked(Config, tree, [], name)

    def _drop(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.settings.pop(key, None)

    def _values(self) -> dict[str, object]:
        """The settings over the task's defaults."""
        task = self.settings.get("task.name", Setting("copy", ""))
        if task.value not in (*PUZZLES, "text"):
            raise InputError(
                f"{task.origin}: task.name is {excerpt(task.value)}, "
                f"but should be one of {', '.join(PUZZLES)} or text."
            )
        defaults = {
            "task.name": task.value,
            "train.optimizer": TrainConfig.model_fields["optimizer"].default,
            "train.best_by": TrainConfig.model_fields["best_by"].default,
            **(TEXT_DEFAULTS if task.value == "text" else PUZZLES[str(task.value)].defaults),
        }
        for left, right in ALTERNATIVES:
            if self.settings.keys() & left:
                defaults = {key: value for key, value in defaults.items() if key not in right}
        return defaults | {key: setting.value for key, setting in self.settings.items()}

    def _checked(
        self, schema: type[SectionType], values: dict[str, Any], section: list[str], name: str
    ) -> SectionType:
        try:
            return schema.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
        location = ".".join([*section, *map(str, problem["loc"])])
        key = next((key for key in KEYS if f"{location}.".startswith(f"{key}.")), None)
        cause = problem["msg"].removeprefix("Value error, ")
        if key in self.settings:
            setting = self.settings[key]
            if key.endswith(".columns"):
                cause = "should be two column numbers, counting from 1, such as [1, 2]"
            elif problem["type"] in ("value_error", "int_parsing", "int_from_float"):
                cause = "should be a whole number"
            cause = cause.removeprefix("Input ").partition(", unable")[0]
            raise InputError(f"{setting.origin}: {key} is {excerpt(setting.value)}, but {cause}.")
        if problem["type"] == "missing":
            raise InputError(f"{name}: {location} is needed, as in `train: pairs.tsv` under task.")
        raise InputError(f"{name}: {f'{location}: ' if problem['loc'] else ''}{cause}.")
