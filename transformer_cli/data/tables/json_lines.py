"""JSON as a table: a record on each line, or one array of records.

Nested keys are joined by dots, and a list's items count from 1.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from transformer_cli import limits
from transformer_cli.data.tables.table import Cells, Lines, Table, lines_of
from transformer_cli.errors import InputError, excerpt
from transformer_cli.system.files import content_suffix, read_lines

NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class _Number(str):
    """Kept as text, so that 1.50 stays as it is written."""


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def open_json(path: Path) -> Table:
    lines = _items_of_array(path) or lines_of(path)

    def records() -> Iterator[tuple[int, str, dict[str, str]]]:
        for number, line in enumerate(lines(), start=1):
            yield number, line.strip(), _record(line, path, number)

    # The columns stand in the order that most lines give them.
    orders = Counter(tuple(record) for _, _, record in records())
    names = list(dict.fromkeys(name for order, _ in orders.most_common() for name in order))

    def rows() -> Iterator[Cells]:
        for number, line, record in records():
            yield Cells(number, [record.get(name, "") for name in names], line)

    return Table(path, rows, names=names)


def with_values(line: str, values: Mapping[str, object]) -> str:
    """The object on a line, with these values set. The rest keeps its nesting and its numbers."""
    if not values:
        return line
    if any(f'"{name}"' in line for name in values):
        return _as_json(_DECODER.decode(line) | dict(values))
    return f"{line[:-1]}, {_ENCODER.encode(values)[1:]}"


def _items_of_array(path: Path) -> Lines | None:
    """Each as a line of JSON, if the file is one array of objects or of lists."""
    if content_suffix(path) != ".json" or not path.is_file():
        return None
    lines = (line for line in read_lines(path, limits.JSON_CHARACTERS) if line.strip())
    parts = [next(lines, "")]
    if not parts[0].lstrip().startswith("["):
        return None
    length = len(parts[0])
    for line in lines:
        parts.append(line)
        if (length := length + len(line)) > limits.JSON_CHARACTERS:
            raise InputError(
                f"{path} is longer than the limit of {limits.JSON_CHARACTERS:,} characters. "
                "Save it as JSON Lines, in a .jsonl file."
            )
    try:
        items = [_as_json(item) for item in _DECODER.decode("\n".join(parts))]
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data":  # JSON Lines, with a list on each line
            return None
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if any(map(NOT_TEXT.search, items)):
        raise InputError(f"{path} has an escape that is no character.")
    return (lambda: iter(items)) if all(item[0] in "{[" for item in items) else None


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        members = (f"{_ENCODER.encode(key)}: {_as_json(inner)}" for key, inner in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    return value if isinstance(value, _Number) else _ENCODER.encode(value)


def _record(line: str, path: Path, number: int) -> dict[str, str]:
    record: dict[str, str] = {}
    try:
        if line.strip():
            _flatten(_DECODER.decode(line), "", record)
    except ValueError, RecursionError:
        raise InputError(
            f"{path}, line {number}: {excerpt(line)} is not a whole JSON value. "
            "JSON Lines has one object on each line, and a .json file may be one array of them."
        ) from None
    if "\\u" in line and NOT_TEXT.search("".join([*record, *record.values()])):
        raise InputError(f"{path}, line {number} has an escape that is no character.")
    return record


def _flatten(value: Any, name: str, record: dict[str, str]) -> None:
    if isinstance(value, str):
        record[name] = value
    elif isinstance(value, dict | list) and (value or not name):
        items = value.items() if isinstance(value, dict) else enumerate(value, start=1)
        for key, inner in items:
            _flatten(inner, f"{name}.{key}" if name else str(key), record)
    else:
        text = json.dumps(value)
        record[name] = "" if text in ("null", "NaN", "[]", "{}") else text  # pandas writes NaN
