"""Turns one YAML file, or the `--set` options, into a layer of dotted keys.

Scalars stay text until the schema types them, so `1e-4`, `no` and `010` mean what they say.
"""

import difflib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from transformer_cli import limits
from transformer_cli.config.schema import KEYS, KEYS_THAT_TAKE_AUTO, PATH_KEYS, SPLITS
from transformer_cli.config.shipped import anchor_path
from transformer_cli.errors import InputError, excerpt
from transformer_cli.system.files import read_lines

SPLIT_SECTIONS = [f"task.{split}" for split in SPLITS]
SECTIONS = ["vars", "task", "model", "train", *SPLIT_SECTIONS]
VARIABLE = re.compile(r"\$\{([\w-]+)\}")
VARIABLE_KEY = re.compile(r"vars\.[\w-]+")
NULLS = ("", "~", "null")
LIST_KEYS = (".candidates", ".columns", ".target")


@dataclass(frozen=True)
class Setting:
    value: Any  # text, or a list. None returns the key, or a split's keys, to the default
    origin: str  # where it was written, for messages
    folder: str | None = None  # where its paths start, until `resolved` has anchored them


Layer = dict[str, Setting]


def read_file(path: Path) -> Layer:
    text = ""
    for line in read_lines(path):
        text += line + "\n"
        _check_size(text, str(path))  # as it grows, in case the file is endless
    return read_text(text, path)


def read_text(text: str, path: Path) -> Layer:
    """`path` names it in errors, and its own paths start beside that."""
    root = _compose(text, str(path))
    if root is None:
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path}: a config holds `key: value` lines, such as `seed: 0`.")
    return _layer(_flatten("", root, str(path), str(path)), path.parent)


def read_overrides(overrides: Sequence[str]) -> Layer:
    """As on most command lines, the last mention of a key wins."""
    layer: Layer = {}
    for override in overrides:
        key, _, text = (part.strip() for part in override.partition("="))
        origin = f"--set {excerpt(override, 60)}"
        if not key or not text or key == "extends":
            raise InputError(f"{origin}: expected a config key and a value, as in train.steps=300.")
        # Only a list or a mapping is read as YAML. Any other text is the value as it stands.
        is_yaml = text[0] in "[{" or (key == "task.prefix" and text[0] in "'\"")
        node = _compose(text, origin) if is_yaml else None
        node = node or yaml.ScalarNode("", text)
        layer = {k: setting for k, setting in layer.items() if not k.startswith(f"{key}.")}
        layer |= _layer(_flatten(key, node, "", origin), Path())
    return layer


def resolved(layer: Layer, variables: Mapping[str, str]) -> Layer:
    """With each `${name}` of a declared variable replaced, and then each path anchored."""
    result: Layer = {}
    for key, setting in layer.items():
        if not key.startswith("vars."):
            if setting.folder:
                setting = Setting(_resolved(key, setting.value, setting, variables), setting.origin)
            result[key] = setting
    return result


def _check_size(text: str, name: str) -> None:
    if len(text) > limits.CONFIG_CHARACTERS:
        raise InputError(f"{name}: a config is limited to {limits.CONFIG_CHARACTERS:,} characters.")


@lru_cache(maxsize=64)  # looking for a run reads the same files again and again
def _compose(text: str, name: str) -> yaml.Node | None:
    _check_size(text, name)
    try:
        _check_depth(text, name)
        roots = [root for root in yaml.compose_all(text, yaml.CBaseLoader) if not _is_null(root)]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{name}{line}: not valid YAML: {cause}.") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"{name}: not valid YAML: {str(error).splitlines()[0]}.") from None
    if len(roots) > 1:
        line = f", line {roots[1].start_mark.line + 1}"
        raise InputError(f"{name}{line}: a config is a single document, and this starts another.")
    _check_expansion(roots, name)
    return roots[0] if roots else None


def _check_depth(text: str, name: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):  # the faster one in C has a limit of its own
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.CONFIG_DEPTH:
            raise InputError(f"{name}: nested deeper than the limit of {limits.CONFIG_DEPTH}.")


def _check_expansion(roots: list[yaml.Node], name: str) -> None:
    """A few aliases of aliases can stand for billions of values, so they are counted as met."""
    nodes = [*roots]
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            nodes += [child for pair in node.value for child in pair]
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        if len(nodes) > limits.CONFIG_VALUES:
            raise InputError(
                f"{name}: with its aliases expanded, it has more than the limit of "
                f"{limits.CONFIG_VALUES:,} values."
            )


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in NULLS


def _flatten(key: str, node: yaml.Node, file: str, origin: str) -> Iterator[tuple[str, Setting]]:
    """`file` is empty for YAML that came from the command line and so has no line numbers."""
    if key and key not in (*KEYS, *SECTIONS, "extends") and not VARIABLE_KEY.fullmatch(key):
        raise InputError(f"{origin}: unknown key {excerpt(key)}.{_suggestion(key)}")
    if _is_null(node):
        if key not in ("vars", "task", "model", "train"):
            yield key, Setting(None, origin)
    elif isinstance(node, yaml.MappingNode) and (not key or key in SECTIONS):
        seen = set()
        for name, child in node.value:
            place = f"{file}, line {name.start_mark.line + 1}" if file else origin
            if not isinstance(name, yaml.ScalarNode) or not name.value:
                raise InputError(f"{place}: a key must be a name.")
            child_key = f"{key}.{name.value}" if key else name.value
            if child_key in seen:
                raise InputError(f"{place}: {child_key} is given twice.")
            seen.add(child_key)
            yield from _flatten(child_key, child, file, place)
    elif key in SPLIT_SECTIONS and isinstance(node, yaml.ScalarNode):
        yield f"{key}.file", Setting(node.value, origin)
    elif key in SPLIT_SECTIONS:
        yield from _flatten(f"{key}.files", node, file, origin)
    elif key.endswith(".files") and isinstance(node, yaml.SequenceNode):
        split = key.removesuffix(".files")
        parts = [_flatten(split, item, file, origin) for item in node.value]
        values = [{name: setting.value for name, setting in part} for part in parts]
        yield key, Setting(values, origin)
    elif key in SECTIONS:
        example = next((known for known in KEYS if known.startswith(f"{key}.")), "vars.lang")
        raise InputError(f"{origin}: {key} is a section that holds keys, such as {example}.")
    elif isinstance(node, yaml.ScalarNode):
        yield key, Setting(node.value, origin)
    elif key.endswith(LIST_KEYS) and isinstance(node, yaml.SequenceNode):
        yield key, Setting(_items(node, key, origin), origin)
    else:
        raise InputError(f"{origin}: {key} takes a single value.")


def _items(node: yaml.Node, key: str, origin: str, depth: int = 0) -> Any:
    """Only `columns` has a list inside its list, for several inputs."""
    if isinstance(node, yaml.ScalarNode):
        return node.value
    deepest = 1 if key.endswith(".columns") else 0
    if not isinstance(node, yaml.SequenceNode) or depth > deepest:
        raise InputError(f"{origin}: {key} takes a list of single values.")
    return [_items(item, key, origin, depth + 1) for item in node.value]


def _layer(settings: Iterator[tuple[str, Setting]], folder: Path) -> Layer:
    layer: Layer = {}
    for key, setting in settings:
        if key in layer:
            raise InputError(f"{setting.origin}: {key} is given twice.")
        layer[key] = Setting(setting.value, setting.origin, str(folder.absolute()))
    return layer


def _resolved(key: str, value: Any, setting: Setting, variables: Mapping[str, str]) -> Any:
    if isinstance(value, list):
        return [_resolved(key, item, setting, variables) for item in value]
    if isinstance(value, dict):  # one of a split's several files
        return {k.rpartition(".")[2]: _resolved(k, v, setting, variables) for k, v in value.items()}
    if value is None:
        return None
    value = VARIABLE.sub(lambda use: variables.get(use[1], use[0]), value)
    is_left_open = value == "auto" and not isinstance(setting.value, list)  # there, it is a name
    if is_left_open and key.startswith(("model.", "train.")) and key not in KEYS_THAT_TAKE_AUTO:
        return None
    if key == "from":  # a folder beside the config, or else any name that --from takes
        beside = os.path.join(setting.folder or "", checked_path(value, setting.origin))  # noqa: PTH118
        return os.path.normpath(beside) if os.path.exists(beside) else value  # noqa: PTH110
    if key in PATH_KEYS:
        return anchor_path(checked_path(value, setting.origin), Path(setting.folder or ""))
    return value


def checked_path(text: str, origin: str) -> str:
    if not text or re.search(r"[\0\ud800-\udfff]", text):  # a null, or a byte that was not UTF-8
        raise InputError(f"{origin}: {excerpt(text)} is not a path.")
    return text


def _suggestion(key: str) -> str:
    """The same name in another section, or else a like name in this one."""
    section, _, name = key.lower()[:100].rpartition(".")
    siblings, same_name = {}, []
    for known in [*KEYS, *SECTIONS, "extends"]:
        known_section, _, known_name = known.rpartition(".")
        if known_section == section:
            siblings[known_name] = known
        if known_name == name:
            same_name.append(known)
    alike = [siblings[match] for match in difflib.get_close_matches(name, siblings, n=1)]
    if close := same_name or alike:
        return f" Did you mean {siblings.get(name, close[0])}?"
    return " `transformer-cli configs --keys` lists the keys."
