from pathlib import Path
from typing import Annotated

from typer import Option

from transformer_cli.cli.models import check_device, choose_parent
from transformer_cli.cli.options import (
    ComparisonFormat,
    ComparisonFormatOption,
    ConfigArgument,
    Device,
    Overrides,
    Plugins,
)
from transformer_cli.config.recipe import read_recipe
from transformer_cli.errors import WorkError, command_line
from transformer_cli.experiments.compare import compare_runs
from transformer_cli.experiments.grid import plan_sweep
from transformer_cli.experiments.sweep import run_points
from transformer_cli.runs.files import RUNS
from transformer_cli.runs.folder import Run
from transformer_cli.views.comparison import show_comparison
from transformer_cli.views.console import counted, note


def sweep(
    config: ConfigArgument,
    grid: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="Values to try. Repeatable.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="Seeds for each point.")] = 3,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Its folder.", show_default="runs/CONFIG-sweep")
    ] = None,
    jobs: Annotated[int, Option(metavar="N", min=1, help="Runs that train at once.")] = 1,
    parent: Annotated[
        str | None, Option("--from", metavar="RUN", help="Fine-tune that run at every point.")
    ] = None,
    list_only: Annotated[
        bool, Option("--list", help="Print each run's train command, and train nothing.")
    ] = False,
    overrides: Overrides = None,
    plugins: Plugins = None,
    device: Device = "auto",
    format: ComparisonFormatOption = ComparisonFormat.table,
) -> None:
    """Train a grid of settings over seeds, and compare them."""
    out = out or RUNS / f"{Path(config).stem}-sweep"
    recipe = read_recipe(config, overrides or [])
    options = [] if device == "auto" else ["--device", device]
    options += [word for path in plugins or [] for word in ("--plugin", str(path))]
    points = plan_sweep(recipe, grid or [], seeds, out, options, choose_parent(parent))
    if list_only:
        for point in points:
            print(command_line(*point.arguments))
        return
    check_device(device)
    missing = [point for point in points if not point.finished]
    note(f"{counted(len(points), 'run')} in {out}, {len(missing)} still to train.")
    failed = []
    for number, (point, failure) in enumerate(run_points(missing, recipe, jobs, note), start=1):
        state = f"failed: {' '.join(failure.split())}" if failure else "done"
        note(f"[{number}/{len(missing)}] {point.folder.name} {state}")
        failed += [point] if failure else []
    if runs := [Run.open(point.folder) for point in points if point not in failed]:
        show_comparison(compare_runs(runs), format)
    if failed:
        raise WorkError(
            f"{len(failed)} of {counted(len(points), 'run')} failed:",
            *(command_line(*point.arguments) for point in failed),
        )
