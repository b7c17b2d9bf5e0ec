"""`sweep` and `compare`, as the commands of those names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from transformer_cli.api.functions import as_options
from transformer_cli.api.model import Model, Place, checked_as_key, checked_path
from transformer_cli.config.recipe import read_recipe
from transformer_cli.errors import InputError
from transformer_cli.experiments.compare import Comparison, compare_runs, gather_runs
from transformer_cli.experiments.sweep import Sweep, default_folder
from transformer_cli.experiments.trend import trend_of
from transformer_cli.system.stopping import Stop
from transformer_cli.views.notebook import displayed
from transformer_cli.views.pictures import check_can_save, save_comparison


def sweep(
    configs: Place | Sequence[Place],
    grid: Mapping[str, Sequence[Any]] | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    seeds: int = 3,
    out: Place | None = None,
    jobs: int = 1,
    parent: Place | Model | None = None,
    device: str = "auto",
) -> Comparison:
    """Trains each config with each combination of `grid`'s values, in other processes."""
    names = _places(configs, "configs")
    recipes = [read_recipe(name, as_options(overrides)) for name in names]
    seeds = checked_as_key("seeds", seeds, "train.steps")  # any count will do
    jobs = checked_as_key("jobs", jobs, "train.steps")
    folder = default_folder(names) if out is None else Path(checked_path(out, "out"))
    parent = None if parent is None else checked_path(parent, "parent")
    options = [] if device == "auto" else ["--device", device]
    planned = Sweep(recipes, _axes(grid or {}), seeds, folder, options, parent, tell=lambda _: None)
    planned.train(jobs, Stop())
    planned.check_none_failed()
    return displayed(compare_runs(planned.runs()), "comparison")


def compare(
    runs: Place | Model | Sequence[Place | Model],
    *,
    metric: str | None = None,
    against: str | None = None,
    save: Place | None = None,
) -> Comparison:
    """Groups runs, or the runs in folders, by their validation scores. `save` draws them."""
    picture = None if save is None else Path(checked_path(save, "save"))
    if picture:
        check_can_save(picture)
    comparison = compare_runs(gather_runs([*map(Path, _places(runs, "runs"))]), metric)
    trend = trend_of(comparison, against)
    if picture:
        save_comparison(comparison, trend, picture, with_curves=not against, tell=lambda _: None)
    return displayed(comparison, "comparison")


def _places(given: object, name: str) -> list[str]:
    several = given if isinstance(given, list | tuple) and given else [given]
    return [checked_path(place, name) for place in several]


def _axes(grid: Mapping[str, Sequence[Any]]) -> list[list[str]]:
    has_lists = isinstance(grid, Mapping) and all(
        isinstance(values, list | tuple | range) and values for values in grid.values()
    )
    if not has_lists:
        raise InputError('`grid` takes a dict of lists, as in {"model.heads": [2, 4]}.')
    return [
        [option for value in values for option in as_options({key: value})]
        for key, values in grid.items()
    ]
