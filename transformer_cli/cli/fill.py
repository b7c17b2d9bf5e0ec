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
    ModelsToTry,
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
from transformer_cli.tasks.candidates import with_models_to_try
from transformer_cli.training.diagnosis import could_use_knowledge
from transformer_cli.views.console import note, show_json
from transformer_cli.views.dry_run import note_dropped
from transformer_cli.views.filling import show_filled
from transformer_cli.views.training import suggest_trying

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
    try_models: ModelsToTry = None,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: FormatOption = Format.table,
) -> None:
    """Learn from the rows of a table that have an answer, and answer the rest."""
    recipe = with_models_to_try(table_recipe(file, sheet, overrides or []), try_models or [])
    labels = as_labels(columns), as_labels(answers)
    filling = Filling(recipe, to, *labels, choose_parent(recipe, parent))
    progress = TableProgress(filling.found.notes)
    translators = [_model(plan, device) for plan in filling.plans]
    summary = filling.finish(translators, progress.decode)
    given: dict[str, object] = {"--column": columns, "--answer": answers, "--set": overrides}
    given |= {"--sheet": sheet, "--plugin": plugins, "--from": parent, "--try": try_models}
    if format == "json":
        show_json(summary)
    else:
        # The next round reads the new file, which may be of another format.
        settings = [text for text in overrides or [] if not text.startswith(OF_THIS_FILE)]
        sheet = filling.found.table.sheet if sheet and filling.to.suffix == ".xlsx" else None
        options = _as_typed(given | {"--set": settings, "--sheet": sheet})
        show_filled(summary, filling.plans[0].data.config.task.blank, options)
    progress.report()
    for column in summary.answers:
        if column.warning:
            note(f"Column {column.column}: {column.warning}")
    results = zip((translator.result for translator in translators), filling.plans, strict=True)
    if any(result and could_use_knowledge(result, plan.data) for result, plan in results):
        suggest_trying("fill", file, *_as_typed(given | {"--to": to}))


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
