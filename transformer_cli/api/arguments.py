"""Checks on the arguments of the Python calls. Each error names its argument."""

import os
from typing import Any

from transformer_cli.config.reading import Setting
from transformer_cli.config.recipe import typed_value
from transformer_cli.config.schema import KEYS
from transformer_cli.decoding.frontend import Frontend, checked_texts
from transformer_cli.errors import InputError

Place = str | os.PathLike[str]


def checked_as_key(name: str, value: object, key: str) -> Any:
    """An argument, held to the type and range of a config key."""
    if key not in KEYS or name == "heads":
        raise InputError(f"`{name}` is no argument of make_model.")
    return typed_value(key, Setting(value, "an argument"), "copy", shown_as=f"`{name}`")


def checked_path(value: object, name: str) -> str:
    if isinstance(value, Frontend) and value.run:
        return str(value.run.path)
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"`{name}` is {value!r}, but takes a path or a name.")
    return os.fspath(value)


def checked_pairs(sources: Any, references: Any) -> list[tuple[str, str]]:
    if sources is None or references is None:
        raise InputError("`sources` and `references` go together.")
    sides = checked_texts(sources, "sources"), checked_texts(references, "references")
    if len(sides[0]) != len(sides[1]):
        raise InputError(f"`sources` has {len(sides[0])} texts, and `references` {len(sides[1])}.")
    return list(zip(*sides, strict=True))
