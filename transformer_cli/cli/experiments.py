"""`compare` sets runs side by side, and `sweep` first trains them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, get_args

from typer import Argument, Option

from transformer_cli.cli.models import check_device, choose_model
from transformer_cli.cli.options import Beam, Device, LengthPenalty, Overrides, Plugins, Save
from transformer_cli.config.recipe import read_recipe
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.errors import InputError, command_line
from transformer_cli.experiments.compare import compare_runs, gather_runs, with_untuned
from transformer_cli.experiments.grid import read_axis
from transformer_cli.experiments.splits import Decoding, on_split
from transformer_cli.experiments.sweep import Sweep, default_folder
from transformer_cli.experiments.trend import trend_of
from transformer_cli.pretrained.hub import is_pretrained
from transformer_cli.runs.folder import Run
from transformer_cli.runs.provenance import other_code
from transformer_cli.system.stopping import stop_on_signals
from transformer_cli.tasks.task import SplitName
from transformer_cli.views.comparison import show_comparison
from transformer_cli.views.console import note
from transformer_cli.views.pictures import check_can_save, save_comparison

Metric = Literal["exact_match", "chrf", "bleu", "wer", "cer", "loss", "train_loss"]
ComparisonFormat = Literal["table", "json", "csv", "markdown", "latex"]
ComparisonFormatOption = Annotated[
    ComparisonFormat,
    Option(metavar="FORMAT", help=f"One of {', '.join(get_args(ComparisonFormat))}."),
]


def compare(
    names: Annotated[
        list[str], Argument(metavar="RUN", help="Runs, folders of runs, or pretrained models.")
    ],
    metric: Annotated[
        Metric | None,
        Option(metavar="NAME", help=f"What the curves follow: {', '.join(get_args(Metric))}."),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="KEY", help="Draw the final score against this setting.")
    ] = None,
    split: Annotated[
        SplitName | None, Option(help="Decode this split, and test the differences.")
    ] = None,
    beam: Beam = Search.beam,
    length_penalty: LengthPenalty = None,
    save: Save = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: ComparisonFormatOption = "table",
) -> None:
    """Compare runs, with means and deviations over seeds."""
    search = Search(beam=beam, length_penalty=length_penalty)
    if not split and (search != Search() or device != "auto"):
        raise InputError("--beam and --device are for --split. Without it, nothing is decoded.")
    if save:
        check_can_save(save)
    untuned = [name for name in dict.fromkeys(names) if is_pretrained(name)]
    runs = gather_runs([Path(name) for name in names if name not in untuned])
    if untuned and not (split and runs):
        raise InputError(
            f"{untuned[0]} has no scores or data. Give --split, and a run that has it."
        )
    for run in runs:
        if not run.record.result:
            note(f"{run.path} is unfinished, so it has a curve but no scores.")
    finished = [run for run in runs if run.record.result]
    if not finished and (split or format != "table"):
        raise InputError("There is no finished run to compare.")
    comparison = compare_runs(runs, metric)
    trend = trend_of(comparison, against)  # a wrong key is met before any decoding
    if split:
        counted = [run for run in finished if str(run.path) not in comparison.repeats]
        decodings = _decode_split(counted, split, search, device)
        decodings |= {
            name: _decode_like(counted[0], name, decodings, search, device) for name in untuned
        }
        comparison = with_untuned(comparison, untuned)
        comparison = on_split(comparison, split, search.beam, decodings)
        trend = trend_of(comparison, against)
    show_comparison(comparison, trend, format, with_curves=not against)
    if save:
        save_comparison(comparison, trend, save, with_curves=not against)


def _decode_split(
    runs: Sequence[Run], split: SplitName, search: Search, device: str
) -> dict[str, Decoding]:
    """By folder. Every run is checked before any is decoded."""
    for run in runs:
        if difference := other_code(run.record):
            raise InputError(f"--split cannot score {run.path}: {difference}.")
    models = {str(run.path): choose_model(str(run.path.absolute()), []) for run in runs}
    examples = {folder: model.examples(split, None) for folder, model in models.items()}
    penalties = {run.record.result.length_penalty for run in runs if run.record.result}
    if search.beam > 1 and search.length_penalty is None and len(penalties) > 1:
        listed = ", ".join(f"{penalty:g}" for penalty in sorted(penalties))
        note(f"Each run has its own length penalty ({listed}). --length-penalty gives them one.")
    decodings = {}
    for folder, model in models.items():
        outputs = decode_examples(model.load(device), examples[folder], search)
        decodings[folder] = Decoding(examples[folder], outputs, model.task.is_tokenized)
    return decodings


def _decode_like(
    run: Run, model: str, decodings: dict[str, Decoding], search: Search, device: str
) -> Decoding:
    """A pretrained model, on that run's examples and with its prefix."""
    prefix = json.dumps(run.settings.get("task.prefix", ""), ensure_ascii=False)
    translator = choose_model(model, [f"task.prefix={prefix}"]).load(device)
    decoding = decodings[str(run.path)]
    examples = [example._replace(member=None) for example in decoding.examples]
    return decoding._replace(outputs=decode_examples(translator, examples, search))


def sweep(
    configs: Annotated[
        list[str], Argument(metavar="CONFIG", help="YAML files, shipped configs or files of pairs.")
    ],
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="Values to try. Repeatable.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="Seeds for each point.")] = 3,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Its folder.", show_default="runs/CONFIG-sweep")
    ] = None,
    jobs: Annotated[int, Option(metavar="N", min=1, help="Runs that train at once.")] = 1,
    parent: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Fine-tune that model at every point.")
    ] = None,
    list_only: Annotated[
        bool, Option("--list", help="Print each run's train command, and train nothing.")
    ] = False,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: ComparisonFormatOption = "table",
) -> None:
    """Train configs over a grid of settings and seeds, and compare them."""
    recipes = [read_recipe(config, overrides or []) for config in configs]
    axes = [read_axis(option) for option in grid or []]
    options = [] if device == "auto" else ["--device", device]
    options += [word for path in plugins or [] for word in ("--plugin", str(path))]
    planned = Sweep(recipes, axes, seeds, out or default_folder(configs), options, parent, note)
    if list_only:
        for point in planned.points:
            print(command_line(*point.arguments))
        return
    check_device(device)
    with stop_on_signals() as stop:
        planned.train(jobs, stop)
    if runs := planned.runs():
        comparison = compare_runs(runs)
        show_comparison(comparison, trend_of(comparison, None), format)
    planned.check_none_failed()
