"""What the user varied between groups of runs, without all that followed from it.

Another `task.limit` brings other data, and with it `auto` chooses another size, rate and length.
A table that listed those would bury the one setting that was the experiment.
"""

import json
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from transformer_cli.config.schema import DATA_KEYS, PART_NAMES, SPLITS
from transformer_cli.config.settings import Settings
from transformer_cli.runs.record import Origin

# No config holds these, and they could explain a difference in scores. So each is named, unless it
# follows from labels that start as listed.
FOLLOWS_FROM = {
    **dict.fromkeys(DATA_KEYS, ("config", "vars.", *DATA_KEYS)),
    "data": ("config", "vars.", *DATA_KEYS, "task.limit", "task.held_out", "train.folds"),
    "from": ("config",),
    "plugins": ("config", "task.name", *PART_NAMES),
    "model_code": (),
    "changed": (),
}


def varied_settings(treatments: Sequence[Settings], origins: Sequence[Origin]) -> list[Settings]:
    """For each group, enough to tell it from the others. `origins` say what its user wrote."""
    rows = [{"config": o.config} | t for t, o in zip(treatments, origins, strict=True)]
    differing = differing_keys(treatments)
    keys = _written_keys(differing, origins)
    for key, causes in FOLLOWS_FROM.items():
        known = [label for label in keys if label.startswith(causes)]
        if key not in keys and _tells_more(key, known, rows):
            keys.append(key)
    # Groups may still look alike, as where a release changed a default.
    for key in sorted(differing, key=lambda key: key not in FOLLOWS_FROM):
        if _tells_more(key, keys, rows):
            keys.append(key)
    return [{key: _brief(key, row, rows) for key in keys if key in row} for row in rows]


def differing_keys(rows: Sequence[Settings]) -> list[str]:
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if any(row.get(key) != rows[0].get(key) for row in rows)]


def _written_keys(differing: Sequence[str], origins: Sequence[Origin]) -> list[str]:
    """Configs that differ in more than one key go by their names."""
    given = differing_keys([origin.given for origin in origins])
    keys = [key for key in differing if key in given or key.startswith("vars.")]
    in_files = [key for key in differing_keys([o.written for o in origins]) if key in keys]
    are_unlike = len(in_files) > 1 or len({origin.extends for origin in origins}) > 1
    if not are_unlike or len({origin.config for origin in origins}) == 1:
        return keys

    def is_from_option(key: str) -> bool:
        return any(origin.given.get(key) != origin.written.get(key) for origin in origins)

    return ["config", *(key for key in keys if key not in in_files or is_from_option(key))]


def _tells_more(key: str, known: Sequence[str], rows: Sequence[Settings]) -> bool:
    """Whether it differs between two rows that agree in the `known` keys."""

    def kinds(keys: Sequence[str]) -> int:
        return len({json.dumps([row.get(key) for key in keys]) for row in rows})

    return kinds([*known, key]) > kinds(known)


def _brief(key: str, row: Settings, rows: Sequence[Settings]) -> object:
    """A path is shown without the folders that it shares with those of the other groups."""
    if not key.startswith(tuple(f"task.{split}." for split in SPLITS)):
        return row[key]
    every_path = _paths_in([other[key] for other in rows if key in other])
    by_depth = zip(*(path.parent.parts for path in every_path), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, by_depth)))
    return " ".join(str(Path(*path.parts[shared:])) for path in _paths_in(row[key]))


def _paths_in(value: object) -> list[Path]:
    """A split's setting may be one path, a list of them, or a list of whole splits."""
    if isinstance(value, dict):
        value = [value.get(name) or [] for name in ("file", "source", "target", "files")]
    if isinstance(value, list):
        return [path for item in value for path in _paths_in(item)]
    return [Path(str(value))]
