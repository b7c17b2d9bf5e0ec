"""The list of shipped configs."""

from collections.abc import Mapping, Sequence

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


def show_keys(rows: Sequence[Sequence[str]], format: str) -> None:
    if format == "json":
        for row in rows:
            show_json(dict(zip(["key", "copy", "text", "meaning"], row, strict=True)))
        return
    keys = table("key", "copy", "text", "meaning")
    keys.padding = (0, 1, 0, 0)
    for column in keys.columns[:3]:
        column.no_wrap = True
    for row in rows:
        keys.add_row(*row)
    show(keys, "", "The defaults are those of the tasks copy and text. A dash means none.")
