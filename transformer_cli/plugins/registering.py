"""Running the files that `--plugin` names, and the decorators with which they name their parts."""

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from transformer_cli.errors import InputError, excerpt
from transformer_cli.provenance import registry
from transformer_cli.tasks.puzzles import PUZZLES, Puzzle


def load_plugins(paths: Sequence[Path]) -> None:
    for path in dict.fromkeys(paths):
        if not path.is_file():
            raise InputError(f"--plugin: there is no file {path}.")
        before = dict(registry.PARTS)
        _run_file(path.resolve())
        # A run records the file by the name that the user gave, so that its hints can be pasted.
        for part, file in registry.PARTS.items():
            if file is not before.get(part):
                registry.PARTS[part] = file._replace(name=str(path))


def _run_file(path: Path) -> None:
    registry.FILES.add(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import the files beside it
    module = ModuleType(f"plugin_{len(registry.FILES)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Not through importlib, whose cache misses an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))


def register_task[Part: Callable[..., Any]](name: str) -> Callable[[Part], Part]:
    """Makes a subclass of `Puzzle` the task `task.name=NAME`."""
    return _registering("task.name", name, PUZZLES, Puzzle)


def register_positions[Part: Callable[..., Any]](name: str) -> Callable[[Part], Part]:
    """Makes a subclass of `Positions` the scheme `model.positions=NAME`."""
    from transformer_cli.model.positions import SCHEMES, Positions

    return _registering("model.positions", name, SCHEMES, Positions)


def register_attention[Part: Callable[..., Any]](name: str) -> Callable[[Part], Part]:
    """Makes a function (query, key, value, mask) → (output, weights) `model.attention=NAME`."""
    from transformer_cli.model.attention import ATTENTIONS

    return _registering("model.attention", name, ATTENTIONS, None)


class UsersAttention:
    """Calls a registered function. It gets `bias` and `dropout` only if it asks for them."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        self.parameters = set(inspect.signature(function).parameters)

    def __call__(self, query: Any, key: Any, value: Any, mask: Any, bias: Any, dropout: Any) -> Any:
        if bias is not None and "bias" not in self.parameters:
            raise InputError(
                f"These positions add a bias to the scores, and the attention {self.name} takes "
                "none. Give it a parameter `bias=None`."
            )
        extras = {"bias": bias, "dropout": dropout}
        whole_mask = mask.expand(len(query), 1, query.size(2), key.size(2))
        asked = {name: extra for name, extra in extras.items() if name in self.parameters}
        result = self.function(query, key, value, whole_mask, **asked)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise InputError(f"The attention {self.name} must return two things: output, weights.")
        return result


def _registering[Part: Callable[..., Any]](
    key: str, name: str, table: dict[str, Any], base: type | None
) -> Callable[[Part], Part]:
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
        raise InputError(f'{excerpt(name)} is no name for a part. Write @register_...("my_name").')
    if name in [*table, "text", "auto", "null"] and (key, name) not in registry.PARTS:
        raise InputError(f"{key}={name} is built in. Choose another name.")

    def register(part: Part) -> Part:
        if base and not (isinstance(part, type) and issubclass(part, base)):
            raise InputError(f"{key}={name} must be a subclass of transformer_cli.{base.__name__}.")
        file = Path(inspect.stack(0)[1].filename)  # in a notebook, this is no real file
        code = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
        registry.FILES.add(file)
        registry.PARTS[key, name] = registry.PluginFile(file.name, code)
        table[name] = part if base else UsersAttention(name, part)
        return part

    return register
