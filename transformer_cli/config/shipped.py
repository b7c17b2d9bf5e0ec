"""The configs and data that come with the package, and how a config's paths are read."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the checkout's configs/ and data/numbers/ inside the package.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent

WORKING_FOLDER_PREFIX = "cwd:"
SHIPPED_PREFIX = "shipped:"


def shipped_configs() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in (_ROOT / "configs").glob("*.yaml")))


def anchor_path(text: str, folder: Path) -> str:
    """A config's path, spelled so that it means the same file from any working folder."""
    if text.startswith(SHIPPED_PREFIX):
        return text
    if text.startswith(WORKING_FOLDER_PREFIX):
        folder, text = Path(), text.removeprefix(WORKING_FOLDER_PREFIX)
    path = folder / os.path.expanduser(text)  # noqa: PTH111 (never raises)
    # A link keeps its own name, which says whether the file is gzipped.
    return str(Path(os.path.realpath(path.parent), path.name))


def data_path(anchored: str) -> Path:
    if anchored.startswith(SHIPPED_PREFIX):
        return _ROOT / "data" / anchored.removeprefix(SHIPPED_PREFIX)
    return Path(anchored)
