"""Running the files that `--plugin` names."""

import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from transformer_cli.errors import InputError
from transformer_cli.provenance import registry


def load_plugins(paths: Sequence[Path]) -> None:
    for path in dict.fromkeys(paths):
        if not path.is_file():
            raise InputError(f"--plugin: there is no file {path}.")
        before = dict(registry.PARTS)
        _run(path.resolve())
        # A run records the file by the name that the user gave, so that its hints can be pasted.
        for part, file in registry.PARTS.items():
            if file is not before.get(part):
                registry.PARTS[part] = file._replace(name=str(path))


def _run(path: Path) -> None:
    registry.FILES.add(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import the files beside it
    module = ModuleType(f"plugin_{len(registry.FILES)}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    # Not through importlib, whose cache misses an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
