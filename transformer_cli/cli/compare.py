from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from transformer_cli.cli.models import choose_model
from transformer_cli.cli.options import (
    Beam,
    ComparisonFormat,
    ComparisonFormatOption,
    Device,
    LengthPenalty,
    Plugins,
    Save,
    SplitName,
)
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.errors import InputError
from transformer_cli.experiments.compare import Comparison, compare_runs, gather_runs
from transformer_cli.experiments.splits import Decoding, on_split
from transformer_cli.runs.folder import Run
from transformer_cli.runs.provenance import other_code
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
    split: Annotated[
        SplitName | None, Option(help="Decode this split, and test the differences.")
    ] = None,
    beam: Beam = Search.beam,
    length_penalty: LengthPenalty = None,
    save: Save = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: ComparisonFormatOption = ComparisonFormat.table,
) -> None:
    """Compare runs, with means and deviations over seeds."""
    search = Search(beam=beam, length_penalty=length_penalty)
    if not split and (search != Search() or device != "auto"):
        raise InputError("--beam and --device are for --split. Without it, nothing is decoded.")
    if save:
        check_can_save(save)
    runs = gather_runs(paths)
    for run in runs:
        if not run.record.result:
            note(f"{run.path} is unfinished, so it has a curve but no scores.")
    finished = [run for run in runs if run.record.result]
    if not finished and (split or format != "table"):
        raise InputError("There is no finished run to compare.")
    comparison = compare_runs(runs, metric)
    if split:
        counted = [run for run in finished if str(run.path) not in comparison.repeats]
        comparison = _decoded(comparison, counted, split, search, device)
    show_comparison(comparison, format)
    if save:
        save_curves(comparison, save)


def _decoded(
    comparison: Comparison, runs: Sequence[Run], split: SplitName, search: Search, device: str
) -> Comparison:
    for run in runs:
        if difference := other_code(run.record):
            raise InputError(f"--split cannot score {run.path}: {difference}.")
    chosen = {str(run.path): choose_model(str(run.path.absolute()), []) for run in runs}
    examples = {folder: own.examples(split.value, None) for folder, own in chosen.items()}
    penalties = {run.record.result.length_penalty for run in runs if run.record.result}
    if search.beam > 1 and search.length_penalty is None and len(penalties) > 1:
        listed = ", ".join(f"{penalty:g}" for penalty in sorted(penalties))
        note(f"Each run has its own length penalty ({listed}). --length-penalty gives them one.")
    decodings = {}
    for folder, own in chosen.items():
        outputs = decode_examples(own.load(device), examples[folder], search)
        decodings[folder] = Decoding(examples[folder], outputs, own.task.is_tokenized)
    return on_split(comparison, split, search.beam, decodings)
