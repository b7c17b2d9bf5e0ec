"""The configs and data that come with the package, and how a config's paths are read."""

import os
import re
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the checkout's configs/, examples/, data/numbers/ and docs/configs.md.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent

WORKING_FOLDER_PREFIX = "cwd:"
SHIPPED_PREFIX = "shipped:"


def shipped_configs() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in (_ROOT / "configs").glob("*.yaml")))


def example_plugin() -> str:
    return (_ROOT / "examples/lab.py").read_text("utf-8")


def documented_keys() -> list[list[str]]:
    """The rows of the manual's tables of keys: the key, its two defaults and its meaning."""
    page = (_ROOT / "docs/configs.md").read_text("utf-8").replace("`", "")
    page = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", page)  # a link becomes its text
    rows = [line.strip("| ").split(" | ") for line in page.splitlines() if line.startswith("| ")]
    return [row for row in rows if len(row) == 4 and row[0] != "key"]


def anchor_path(text: str, folder: Path) -> str:
    """A config's path, spelled so that it means the same file from any working folder."""
    if text.startswith(SHIPPED_PREFIX):
        return text
    if text.startswith(WORKING_FOLDER_PREFIX):
        folder, text = Path(), text.removeprefix(WORKING_FOLDER_PREFIX)
    path = folder / os.path.expanduser(text)  # noqa: PTH111 (never raises)
    # A link keeps its own name, which says whether the file is compressed.
    return str(Path(os.path.realpath(path.parent), path.name))


def data_path(anchored: str) -> Path:
    if anchored.startswith(SHIPPED_PREFIX):
        return _ROOT / "data" / anchored.removeprefix(SHIPPED_PREFIX)
    return Path(anchored)
