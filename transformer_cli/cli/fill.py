from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from transformer_cli.cli.decode_table import TableProgress
from transformer_cli.cli.models import choose_parent
from transformer_cli.cli.options import (
    Columns,
    Device,
    Format,
    FormatOption,
    Overrides,
    Parent,
    Plugins,
    Sheet,
    as_labels,
)
from transformer_cli.cli.train import train_with_progress
from transformer_cli.decoding.translator import Translator
from transformer_cli.runs.filling import Filling, table_recipe
from transformer_cli.runs.loading import open_translator
from transformer_cli.runs.planning import Plan
from transformer_cli.views.console import note, show_json
from transformer_cli.views.dry_run import note_dropped
from transformer_cli.views.filling import show_filled

OF_THIS_FILE = ("task.train.delimiter", "task.train.quoted")


def fill(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A table in which some rows have their answer.")
    ],
    to: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write.", show_default="NAME-filled")
    ] = None,
    columns: Columns = None,
    answers: Annotated[
        list[str] | None, Option("--answer", metavar="NAME", help="A column to fill. Repeatable.")
    ] = None,
    sheet: Sheet = None,
    parent: Parent = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: FormatOption = Format.table,
) -> None:
    """Learn from the rows of a table that have an answer, and answer the rest."""
    recipe = table_recipe(file, sheet, overrides or [])
    labels = as_labels(columns), as_labels(answers)
    filling = Filling(recipe, to, *labels, choose_parent(recipe, parent))
    progress = TableProgress(filling.found.notes)
    summary = filling.finish([_model(plan, device) for plan in filling.plans], progress.decode)
    if format == "json":
        show_json(summary)
    else:
        # The next round reads the new file, which may be of another format.
        settings = [text for text in overrides or [] if not text.startswith(OF_THIS_FILE)]
        sheet = filling.found.table.sheet if sheet and filling.to.suffix == ".xlsx" else None
        lists = {"--column": columns, "--answer": answers, "--set": settings, "--plugin": plugins}
        options = _as_typed(lists | {"--sheet": sheet, "--from": parent})
        show_filled(summary, filling.plans[0].data.config.task.blank, options)
    progress.report()
    for column in summary.answers:
        if column.warning:
            note(f"Column {column.column}: {column.warning}")


def _model(plan: Plan, device: str) -> Translator:
    if plan.run:
        note(f"Using {plan.run.path}, which was trained on just these answers.")
        return open_translator(plan.run, device)
    note_dropped(plan.data)
    return train_with_progress(plan, device)


def _as_typed(options: Mapping[str, object]) -> list[str]:
    words = []
    for option, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            words += [option, str(value)] if value else []
    return words
