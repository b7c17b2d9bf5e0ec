"""From a file's name to the reader of its format."""

from pathlib import Path

from transformer_cli.config.schema import Layout
from transformer_cli.data.tables.delimited import open_delimited
from transformer_cli.data.tables.excel import open_workbook
from transformer_cli.data.tables.json_lines import open_json_lines
from transformer_cli.data.tables.table import Table
from transformer_cli.system.files import content_suffix

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def open_table(path: Path, layout: Layout, key: str | None) -> Table:
    """`key` is how messages name the settings of `layout`, such as `task.train`, if it has any."""
    if path.suffix.lower() == ".xlsx":
        return open_workbook(path)
    if content_suffix(path) in JSON_SUFFIXES:
        return open_json_lines(path)
    return open_delimited(path, layout, key)
