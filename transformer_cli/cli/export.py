from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from transformer_cli.cli.models import choose_model
from transformer_cli.cli.options import (
    Format,
    FormatOption,
    Member,
    ModelArgument,
    Overrides,
    Plugins,
    Step,
)
from transformer_cli.decoding.ctranslate2_backend import check_installed
from transformer_cli.errors import InputError, command_line
from transformer_cli.views.console import show_commands, show_json


class Quantization(StrEnum):
    int8 = "int8"


def export(
    model: ModelArgument,
    to: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    quantize: Annotated[
        Quantization | None, Option(help="Smaller and faster, and some outputs change.")
    ] = None,
    step: Step = None,
    member: Member = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    format: FormatOption = Format.table,
) -> None:
    """Write a CTranslate2 model, which decodes faster and without torch."""
    check_installed()
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise InputError(f"{to} is not an empty folder. Choose another --to.")
    chosen = choose_model(model, overrides, step=step, member=member).alone("export")
    assert chosen.run

    from transformer_cli.export.converter import check_expressible
    from transformer_cli.export.exporter import export_run
    from transformer_cli.views.export import show_export

    check_expressible(chosen.run.config.model, chosen.run.record.model_edits)
    result = export_run(chosen.load("cpu"), step, to, quantize.value if quantize else "float32")
    if format == "json":
        show_json(result)
        return
    show_export(result)
    show_commands("\nNext, try:", [command_line("decode", to, *chosen.run.plugin_options)])
