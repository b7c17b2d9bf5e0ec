"""`export` writes a run for CTranslate2, and says how well the two agree."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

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
from transformer_cli.views.console import facts, show, show_commands, show_json
from transformer_cli.views.scores import SCORE_NAMES, score_text

if TYPE_CHECKING:
    from transformer_cli.export.exporter import Export


def export(
    model: ModelArgument,
    to: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    quantize: Annotated[
        Literal["int8"] | None, Option(help="Smaller and faster, and some outputs change.")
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

    check_expressible(chosen.run.config.model, chosen.run.record.model_edits)
    result = export_run(chosen.load("cpu"), step, to, quantize or "float32")
    if format == "json":
        show_json(result)
        return
    _show_export(result)
    show_commands("\nNext, try:", [command_line("decode", to, *chosen.run.plugin_options)])


def _show_export(export: Export) -> None:
    rows = [
        ("folder", export.folder),
        ("size", f"{export.bytes / 1e6:.1f} MB, {export.precision}"),
        ("checked", f"the run's own output for {export.equal} of {export.compared} sentences"),
    ]
    if export.member is not None:
        rows.append(("member", f"{export.member} of the ensemble, alone"))
    for name, score in export.scores.items():
        alone, together = score_text(name, score), score_text(name, export.ensemble_scores[name])
        rows.append((SCORE_NAMES[name], f"{alone}, where the ensemble has {together}"))
    show(facts(rows))
