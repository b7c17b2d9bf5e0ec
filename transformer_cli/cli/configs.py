"""`configs` shows what comes with the package: configs, their keys, and an example plug-in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from transformer_cli.cli.options import Format, FormatOption
from transformer_cli.config.recipe import read_recipe
from transformer_cli.config.settings import nested
from transformer_cli.config.shipped import documented_keys, example_plugin, shipped_configs
from transformer_cli.errors import InputError, excerpt
from transformer_cli.tasks.preparing import settings_for
from transformer_cli.views.console import show, show_commands, show_json, table


def configs(
    name: Annotated[str | None, Argument(metavar="NAME", help="The config to print.")] = None,
    keys: Annotated[bool, Option("--keys", help="List every key, with its defaults.")] = False,
    example: Annotated[
        bool, Option("--example-plugin", help="Print a plug-in to start from.")
    ] = False,
    format: FormatOption = Format.table,
) -> None:
    """List the shipped configs, or print one to start from."""
    shipped = shipped_configs()
    if keys + example + bool(name) > 1:
        raise InputError("Give only one of NAME, --keys and --example-plugin.")
    if example:
        print(example_plugin(), end="")
    elif keys:
        _show_keys(format)
    elif name is None:
        _show_configs(shipped, format)
    elif name not in shipped:
        raise InputError(f"{excerpt(name)} is not a shipped config ({', '.join(shipped)}).")
    elif format == "json":
        show_json(nested(settings_for(read_recipe(shipped[name]))))
    else:
        print(shipped[name].read_text("utf-8"), end="")


def _show_configs(paths: Mapping[str, Path], format: str) -> None:
    rows = []
    for name, path in paths.items():
        comment = path.read_text("utf-8").partition("\n")[0]  # each begins by saying what it is
        rows.append((name, comment.removeprefix("# ")))
    if format == "json":
        for name, description in rows:
            show_json({"name": name, "description": description})
        return
    listed = table("name", "description")
    for row in rows:
        listed.add_row(*row)
    show(listed, "")
    show_commands("To start from one:", ["transformer-cli configs copy > my.yaml"])


def _show_keys(format: str) -> None:
    headings = ["key", "copy", "text", "meaning"]
    if format == "json":
        for row in documented_keys():
            show_json(dict(zip(headings, row, strict=True)))
        return
    keys = table(*headings, compact=True)
    for column in keys.columns[:3]:
        column.no_wrap = True
    for row in documented_keys():
        keys.add_row(*row)
    show(keys, "", "The defaults are those of the tasks copy and text. A dash means none.")
