"""A config as the user wrote it: a chain of files and `--set`, before any default is added."""

import json
import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from itertools import islice, product
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError

from transformer_cli import limits
from transformer_cli.config import rules
from transformer_cli.config.reading import (
    Layer,
    Setting,
    checked_path,
    read_file,
    read_overrides,
    resolved,
)
from transformer_cli.config.schema import SyntheticConfig, default_settings, key_type
from transformer_cli.config.settings import Settings
from transformer_cli.config.shipped import anchor_path, shipped_configs
from transformer_cli.errors import InputError, NoEffect, excerpt
from transformer_cli.system.files import OTHER_FORMATS, content_suffix, read_lines

FIRST_KEY = re.compile(r"""[{"'\s]*(extends|from|seed|vars|task|model|train)[\w.]*["']?\s*:""")


@dataclass(frozen=True)
class Recipe:
    name: str
    files: list[Layer]  # the file that was named and its own parents, the most basic first
    extends: str | None  # the shipped config that they build on,
    inherited: list[Layer]  # and its layers
    overrides: list[str]
    same_corpus: bool = False  # whether a later layer's paths only say where the data has moved

    @classmethod
    def of_settings(cls, name: str, settings: Settings) -> Self:
        layer = {key: Setting(value, name) for key, value in settings.items()}
        return cls(name, [layer], None, [], [])

    def with_overrides(self, overrides: Sequence[str]) -> Self:
        return replace(self, overrides=[*self.overrides, *overrides])

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return TypeAdapter(cls).validate_python(json.loads(text))

    @cached_property
    def variables(self) -> dict[str, str]:
        """Those under `vars`. `--set` can change one, but only a file can declare it."""
        declared: Layer = {}
        for layer in (*self.inherited, *self.files):
            declared |= layer
        given = read_overrides(self.overrides)
        for key, setting in given.items():
            if key.startswith("vars.") and key not in declared:
                raise NoEffect(key, f"{setting.origin}: {self.name} declares no {key}.")
        return {
            key.removeprefix("vars."): setting.value or ""
            for key, setting in (declared | given).items()
            if key.startswith("vars.")
        }

    @cached_property
    def layers(self) -> list[Layer]:
        """The shipped config's, the user's files', and last that of `--set`."""
        as_read = [*self.inherited, *self.files, read_overrides(self.overrides)]
        return [resolved(layer, self.variables) for layer in as_read]

    @property
    def users_layers(self) -> list[Layer]:
        return self.layers[len(self.inherited) :]

    @cached_property
    def written(self) -> Layer:
        return stack(self.layers, self.same_corpus)

    @property
    def task_name(self) -> Setting:
        return self.written.get("task.name", Setting(SyntheticConfig().name, self.name))

    def typed(self, layer: Layer) -> Settings:
        task = self.task_name.value
        return {
            k: s.value if s.value is None else typed_value(k, s, task) for k, s in layer.items()
        }

    def settings(self, defaults: Settings, unused: Collection[str] = ()) -> Settings:
        """What was written, over a task's `defaults`. The task has no use for `unused` keys."""
        values = _without(default_settings(self.task_name.value), rules.replaced_keys(defaults))
        values = _without(values | defaults, rules.replaced_keys(self.written))
        idle = [rules.Unused(key, "task.name") for key in unused]
        raw = values | {key: setting.value for key, setting in self.written.items()}
        idle += rules.unused_keys(raw)
        for key, cause in idle:
            if key in self.written and self._level(key) >= self._level(cause):
                raise NoEffect(
                    key,
                    f"{self.written[key].origin}: {key} has no effect when {cause} is "
                    f"{raw[cause]}. Remove it, or change {cause}.",
                )
        dropped = [key for key, _ in idle]
        return _without(values, dropped) | self.typed(_without(self.written, dropped))

    def _level(self, key: str) -> int:
        """The last layer that mentions a key. A later one may make it pointless without error."""
        return max((level for level, layer in enumerate(self.layers) if key in layer), default=0)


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


def read_recipe(name: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    path = find_config(str(name))
    if path is None:
        raise InputError(no_such_config(str(name)))
    return recipe_from(str(name), _read_layer(path), path, overrides)


def _read_layer(path: Path) -> Layer:
    """A data file stands for the config that names it and nothing else."""
    if not _is_data_file(path):
        return read_file(path)
    file = anchor_path(path.name, path.parent)
    return {"task.name": Setting("text", str(path)), "task.train.file": Setting(file, str(path))}


def _is_data_file(path: Path) -> bool:
    suffix = content_suffix(path)
    if suffix in (".yaml", ".yml") or not path.is_file():
        return False
    if suffix in (".tsv", ".csv", ".jsonl", ".ndjson", *OTHER_FORMATS):
        return True
    # Under any other name, a config is known by its first key.
    lines = (line.strip() for line in islice(read_lines(path), 100))
    start = "".join(line for line in lines if line and not line.startswith(("#", "---")))
    return bool(start) and not FIRST_KEY.match(start)


def recipe_from(name: str, layer: Layer, path: Path, overrides: Sequence[str]) -> Recipe:
    """Follows `extends` from a layer that stands at `path`."""
    files: list[Layer] = []
    inherited: list[Layer] = []
    shipped, visited = None, [path.resolve()]
    while True:
        (inherited if shipped else files).insert(0, layer)
        parent = layer.pop("extends", None)
        if parent is None or parent.value is None:
            return Recipe(name, files, shipped, inherited, list(overrides))
        found = find_config(checked_path(parent.value, parent.origin), path.parent)
        if found is None:
            raise InputError(f"{parent.origin}: extends: {no_such_config(parent.value)}")
        if found.resolve() in visited:
            cycle = " → ".join(step.name for step in [*visited, found])
            raise InputError(f"{parent.origin}: extends goes round in a cycle: {cycle}.")
        if len(visited) > limits.EXTENDS_DEPTH:
            raise InputError(
                f"{parent.origin}: extends is limited to a chain of {limits.EXTENDS_DEPTH} files."
            )
        if not shipped and found == shipped_configs().get(parent.value):
            shipped = parent.value
        path, layer = found, _read_layer(found)
        visited.append(path.resolve())


def stack(layers: Sequence[Layer], same_corpus: bool = False, keep_nulls: bool = False) -> Layer:
    """Later layers win, and take with them the earlier keys that they make wrong."""
    stacked: Layer = {}
    for layer in layers:
        given = {key for key, setting in layer.items() if setting.value is not None}
        for left, right in rules.ALTERNATIVES:
            for one, other in product(left, right):
                if one in given and other in given:
                    raise InputError(f"{layer[other].origin}: give {one} or {other}, not both.")
        resets = tuple(f"{key}." for key in layer.keys() - given)
        dropped = [key for key in stacked if f"{key}.".startswith(resets)]
        dropped += rules.replaced_keys(given)
        if "task.tokenizer" in given:
            dropped += ["task.source_tokenizer", "task.target_tokenizer"]
        dropped += [] if same_corpus else rules.keys_about_earlier_files(given)
        stacked = _without(stacked, dropped) | layer
    return {key: s for key, s in stacked.items() if keep_nulls or s.value is not None}


def _without(values: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    dropped = set(keys)
    return {key: value for key, value in values.items() if key not in dropped}


@cache
def _adapter(key: str, task: str) -> TypeAdapter[Any]:
    return TypeAdapter(key_type(key, task), config=ConfigDict(allow_inf_nan=False))


def typed_value(key: str, setting: Setting, task: str, shown_as: str | None = None) -> Any:
    adapter = _adapter(key, task)
    try:
        value = adapter.validate_python(setting.value)
        return adapter.dump_python(value, mode="json", exclude_none=True)
    except ValidationError as error:
        problem = error.errors()[0]
    cause = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if key.endswith(".files"):
        raise InputError(f"{setting.origin}: in the list {key.removesuffix('.files')}: {cause}.")
    if key.endswith(".columns"):
        cause = (
            "should be two names, or two numbers counting from 1, such as [1, 2]; or several "
            "inputs and the target, such as [[1, 2], 3]"
        )
    elif key.endswith(".features"):
        cause = "should be a column's name, or its number counting from 1"
    elif problem["type"] in ("value_error", "int_parsing", "int_from_float"):
        cause = "should be a whole number"
    cause = cause.partition(", unable")[0]
    raise InputError(
        f"{setting.origin}: {shown_as or key} is {excerpt(setting.value)}, but {cause}."
    )
