"""`fetch` downloads a public dataset, and says whose it is."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from transformer_cli.cli.options import Format, FormatOption
from transformer_cli.data.datasets import DATASETS
from transformer_cli.errors import command_line
from transformer_cli.views.console import counted, facts, note, show, show_commands, show_json


def fetch(
    name: Annotated[
        Literal["multi30k", "scan", "g2p", "inflection"], Argument(help="The dataset.")
    ],
    to: Annotated[
        Path | None, Option(metavar="DIR", help="Its folder.", show_default="data/NAME")
    ] = None,
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A copy of the dataset's repository.")
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """Download Multi30k, SCAN, pronunciation lists or inflection tables."""
    from transformer_cli.data.fetch import fetch as download

    dataset, folder = DATASETS[name], to or Path("data", name)
    files = []
    for path, downloaded in download(dataset, folder, mirror):
        note(f"{'Downloaded' if downloaded else 'Already have'} {path}")
        files.append(str(path))
    about = {"folder": str(folder), "credit": dataset.credit, "terms": dataset.terms}
    if format == "json":
        show_json(about | {"files": files})
        return
    show(facts([*about.items(), ("checked", counted(len(files), "file"))]))
    if not to:
        show_commands("\nNext, try:", [command_line("train", name)])
