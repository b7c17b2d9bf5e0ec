"""A checked config as flat dotted keys, for comparing, and as YAML, for storing."""

from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from transformer_cli.config.rules import ALTERNATIVES, unused_keys
from transformer_cli.config.schema import Config

Settings = dict[str, Any]


def settings_of(config: Config) -> Settings:
    """Every key that has an effect, with its value."""
    values = dict(_flattened(config.model_dump(mode="json", exclude_none=True)))
    idle = {unused.key for unused in unused_keys(values)}
    for left, right in ALTERNATIVES:
        if values.keys() & right:
            idle.update(left)
    return {key: value for key, value in values.items() if key not in idle}


def to_yaml(config: Config) -> str:
    return yaml.safe_dump(nested(settings_of(config)), sort_keys=False, allow_unicode=True)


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


def _flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
