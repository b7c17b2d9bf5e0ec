from typing import Annotated

from typer import Argument

from transformer_cli.cli.options import Format, FormatOption
from transformer_cli.config.loading import load_config
from transformer_cli.config.settings import nested, settings_of
from transformer_cli.config.shipped import shipped_configs
from transformer_cli.errors import InputError, excerpt
from transformer_cli.views.configs import show_configs
from transformer_cli.views.console import show_json


def configs(
    name: Annotated[str | None, Argument(metavar="NAME", help="The config to print.")] = None,
    format: FormatOption = Format.table,
) -> None:
    """List the shipped configs, or print one to start from."""
    shipped = shipped_configs()
    if name is None:
        show_configs({name: path.read_text("utf-8") for name, path in shipped.items()}, format)
    elif name not in shipped:
        raise InputError(f"{excerpt(name)} is not a shipped config ({', '.join(shipped)}).")
    elif format == "json":
        show_json(nested(settings_of(load_config(shipped[name]))))
    else:
        print(shipped[name].read_text("utf-8"), end="")
