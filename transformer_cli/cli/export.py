from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from transformer_cli.cli.models import choose_model
from transformer_cli.cli.options import (
    Format,
    FormatOption,
    ModelArgument,
    Overrides,
    Plugins,
    Step,
)
from transformer_cli.decoding.engine import check_engine
from transformer_cli.errors import InputError, command_line
from transformer_cli.views.console import facts, show, show_commands, show_json


class Quantization(StrEnum):
    int8 = "int8"


def export(
    model: ModelArgument,
    to: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    quantize: Annotated[
        Quantization | None, Option(help="Smaller and faster, and some outputs change.")
    ] = None,
    step: Step = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    format: FormatOption = Format.table,
) -> None:
    """Write a CTranslate2 model, which decodes faster and without torch."""
    check_engine()
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise InputError(f"{to} is not an empty folder. Choose another --to.")
    chosen = choose_model(model, overrides, False, step)
    assert chosen.run

    from transformer_cli.exporting.converter import check_expressible
    from transformer_cli.exporting.export import export_run

    check_expressible(chosen.run.config.model, chosen.run.record.model_edits)
    result = export_run(chosen.load("cpu"), to, quantize.value if quantize else "float32")
    if format == "json":
        show_json(result)
        return
    rows = [
        ("folder", result.folder),
        ("size", f"{result.bytes / 1e6:.1f} MB, {result.precision}"),
        ("checked", f"the run's own output for {result.equal} of {result.compared} sentences"),
    ]
    show(facts(rows))
    show_commands("\nNext, try:", [command_line("decode", to, *chosen.run.plugin_options)])
