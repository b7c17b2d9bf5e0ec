from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from transformer_cli.cli.options import Format, FormatOption, Save
from transformer_cli.errors import InputError
from transformer_cli.experiments.compare import compare_runs, gather_runs
from transformer_cli.views.comparison import show_comparison
from transformer_cli.views.console import note
from transformer_cli.views.pictures import check_can_save, save_curves


class Metric(StrEnum):
    exact_match = "exact_match"
    chrf = "chrf"
    bleu = "bleu"
    wer = "wer"
    cer = "cer"
    loss = "loss"
    train_loss = "train_loss"


def compare(
    paths: Annotated[list[Path], Argument(metavar="RUN", help="Runs, or folders of runs.")],
    metric: Annotated[
        Metric | None,
        Option(metavar="NAME", help=f"What the curves follow: {', '.join(Metric)}."),
    ] = None,
    save: Save = None,
    format: FormatOption = Format.table,
) -> None:
    """Compare runs, with means and deviations over seeds."""
    if save:
        check_can_save(save)
    runs = gather_runs(paths)
    for run in runs:
        if not run.record.result:
            note(f"{run.path} is unfinished, and left out.")
    finished = [run for run in runs if run.record.result]
    if not finished:
        raise InputError("There is no finished run to compare.")
    comparison = compare_runs(finished, metric)
    show_comparison(comparison, format)
    if save:
        save_curves(comparison, save)
