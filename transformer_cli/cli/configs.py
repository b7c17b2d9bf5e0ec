from typing import Annotated

from typer import Argument, Option

from transformer_cli.cli.options import Format, FormatOption
from transformer_cli.config.recipe import read_recipe
from transformer_cli.config.settings import nested
from transformer_cli.config.shipped import documented_keys, example_plugin, shipped_configs
from transformer_cli.errors import InputError, excerpt
from transformer_cli.tasks.preparing import settings_for
from transformer_cli.views.configs import show_configs, show_keys
from transformer_cli.views.console import show_json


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
        show_keys(documented_keys(), format)
    elif name is None:
        show_configs({name: path.read_text("utf-8") for name, path in shipped.items()}, format)
    elif name not in shipped:
        raise InputError(f"{excerpt(name)} is not a shipped config ({', '.join(shipped)}).")
    elif format == "json":
        show_json(nested(settings_for(read_recipe(shipped[name]))))
    else:
        print(shipped[name].read_text("utf-8"), end="")
