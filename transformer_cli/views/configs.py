"""The list of shipped configs."""

from collections.abc import Mapping

from transformer_cli.views.console import show, show_commands, show_json, table


def show_configs(texts: Mapping[str, str], format: str) -> None:
    """Each config's first line is a comment that describes it."""
    described = {name: text.partition("\n")[0].removeprefix("# ") for name, text in texts.items()}
    if format == "json":
        for name, description in described.items():
            show_json({"name": name, "description": description})
        return
    rows = table("name", "description")
    for name, description in described.items():
        rows.add_row(name, description)
    show(rows, "")
    show_commands("To start from one:", ["transformer-cli configs copy > my.yaml"])
