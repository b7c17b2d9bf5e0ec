"""Settings are a config as flat dotted keys, which are easy to stack, compare and store."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from transformer_cli.config.rules import ALTERNATIVES, unused_keys
from transformer_cli.config.schema import DATA_KEYS, Config, TaskConfig, task_schema
from transformer_cli.errors import InputError

Settings = dict[str, Any]


def config_from(settings: Settings, name: str) -> Config:
    """Checks what spans several keys. `name` says in an error where the settings come from."""
    tree: Settings = {"model": {}, "train": {}} | nested(settings)
    return _checked(Config, tree | {"task": task_config_from(settings, name)}, "", name)


def task_config_from(settings: Settings, name: str) -> TaskConfig:
    return _checked(task_schema(settings["task.name"]), nested(settings)["task"], "task", name)


def settings_of(config: Config) -> Settings:
    """Every key that has an effect, with its value."""
    values = dict(flattened(config.model_dump(mode="json", exclude_none=True)))
    idle = {unused.key for unused in unused_keys(values)}
    for left, right in ALTERNATIVES:
        if values.keys() & right:
            idle.update(left)
    return {key: value for key, value in values.items() if key not in idle}


def without_files(settings: Settings) -> Settings:
    """All but where the data is. It may move, and is known by its content."""
    return {key: value for key, value in settings.items() if key not in DATA_KEYS}


def only_files(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if key in DATA_KEYS}


def with_paths(settings: Settings, change: Callable[[str], str]) -> Settings:
    """With `change` made to the path of each data file, and to that of a pretrained model."""

    def changed(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return with_paths(value, change)
        if isinstance(value, list):
            return [changed(key, item) for item in value]
        is_file = key.rpartition(".")[2] in ("file", "source", "target", "glossary")
        is_folder = key == "from" and not value.startswith("hf:")
        return change(value) if is_file or is_folder else value

    return {key: changed(key, value) for key, value in settings.items()}


def to_yaml(settings: Settings) -> str:
    return yaml.safe_dump(nested(settings), sort_keys=False, allow_unicode=True)


def differences(old: Settings, new: Settings) -> dict[str, str]:
    """For each key that differs, a phrase that says how."""
    return {
        key: f"{key} ({old.get(key, 'unset')} → {new.get(key, 'unset')})"
        for key in old | new
        if old.get(key) != new.get(key)
    }


def nested(settings: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in settings.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    return tree


def flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _checked[SectionType: BaseModel](
    schema: type[SectionType], tree: Settings, section: str, name: str
) -> SectionType:
    try:
        return schema.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
    location = ".".join(filter(None, [section, *map(str, problem["loc"])]))
    if problem["type"] == "missing":
        raise InputError(f"{name}: {location} is needed, as in `train: pairs.tsv` under task.")
    cause = problem["msg"].removeprefix("Value error, ")
    where = f"{name}: {location}" if problem["loc"] else name
    raise InputError(f"{where}: {cause}.")
