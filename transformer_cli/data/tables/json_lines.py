"""JSON Lines as a table. Nested keys are joined by dots, and a list's items count from 1."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformer_cli.data.tables.table import Cells, Table, lines_of
from transformer_cli.errors import InputError, excerpt

NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)  # so that 1.50 stays as it is written


def open_json_lines(path: Path) -> Table:
    lines = lines_of(path)

    def records() -> Iterator[tuple[int, str, dict[str, str]]]:
        for number, line in enumerate(lines(), start=1):
            yield number, line, _record(line, path, number)

    # The columns stand in the order that most lines give them.
    orders = Counter(tuple(record) for _, _, record in records())
    names = list(dict.fromkeys(name for order, _ in orders.most_common() for name in order))

    def rows() -> Iterator[Cells]:
        for number, line, record in records():
            yield Cells(number, [record.get(name, "") for name in names], line)

    return Table(path, rows, names=names)


def _record(line: str, path: Path, number: int) -> dict[str, str]:
    try:
        record = dict(_flattened(_DECODER.decode(line), "")) if line.strip() else {}
    except (ValueError, RecursionError):
        raise InputError(
            f"{path}, line {number}: {excerpt(line)} is not a whole JSON value. "
            "JSON Lines has one object on each line."
        ) from None
    if "\\u" in line and NOT_TEXT.search("".join([*record, *record.values()])):
        raise InputError(f"{path}, line {number} has an escape that is no character.")
    return record


def _flattened(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value, start=1)
        for key, inner in items:
            yield from _flattened(inner, f"{name}.{key}" if name else str(key))
    else:
        yield name, "" if value is None else json.dumps(value)
