"""From a file's name to the reader of its format."""

from collections.abc import Iterator
from pathlib import Path

from transformer_cli.config.schema import Layout
from transformer_cli.data.tables.delimited import open_delimited
from transformer_cli.data.tables.json_lines import open_json
from transformer_cli.data.tables.table import Table
from transformer_cli.errors import InputError
from transformer_cli.system.files import WORKBOOK_SUFFIXES, content_suffix

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def open_tables(path: Path, layout: Layout, key: str | None) -> Iterator[Table]:
    """The tables that could be meant, the likeliest first. Only a workbook has several.

    `key` is how messages name the settings of `layout`, such as `task.train`, if it has any.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        from transformer_cli.data.tables.workbook import open_sheets  # slow to import

        yield from open_sheets(path, layout.sheet)
    elif layout.sheet and not key:  # in a config, it may be meant for other files of a list
        raise InputError(f"`sheet` is for a workbook, and {path} is none.")
    elif content_suffix(path) in JSON_SUFFIXES:
        yield open_json(path)
    else:
        yield open_delimited(path, layout, key)
