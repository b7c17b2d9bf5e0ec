"""Training from Python."""

import json
import os
from collections.abc import Mapping
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import torch

from transformer_cli.api.arguments import Place, checked_path
from transformer_cli.api.model import Model
from transformer_cli.config.reading import read_text
from transformer_cli.config.recipe import recipe_from
from transformer_cli.config.settings import flattened
from transformer_cli.errors import InputError
from transformer_cli.runs.parents import ParentRun
from transformer_cli.stopping import Stop
from transformer_cli.training.diagnosis import diagnose
from transformer_cli.training.observer import Observer
from transformer_cli.training.planning import plan_new, recipe_to_train
from transformer_cli.training.ranks import rank_and_count
from transformer_cli.training.session import carry_out
from transformer_cli.views.progress import ProgressView


def train(
    config: Place | Mapping[str, Any] = "copy",
    overrides: Mapping[str, Any] | None = None,
    *,
    out: Place | None = None,
    parent: Place | Model | None = None,
    device: str | torch.device = "auto",
    progress: bool = False,
) -> Model:
    """Trains a config: a path, a shipped name or a dict. A `parent` run is fine-tuned."""
    if rank_and_count()[1] > 1:
        raise InputError("Under torchrun, train with the command: -m transformer_cli train.")
    if not isinstance(overrides, Mapping | None):
        raise InputError('`overrides` takes a dict, as in {"train.steps": 300}.')
    options = [
        f"{key}={value if isinstance(value, str | os.PathLike) else _as_yaml(value)}"
        for key, value in flattened(overrides or {})
    ]
    if isinstance(config, Mapping):
        name = Path("config")
        recipe = recipe_from(name.name, read_text(_as_yaml(config), name), name, options)
    else:
        recipe = recipe_to_train(checked_path(config, "config"), options)
    folder = None if out is None else Path(checked_path(out, "out"))
    plan = plan_new(
        recipe, folder, None if parent is None else ParentRun.find(checked_path(parent, "parent"))
    )
    threads = torch.get_num_threads()
    try:
        with (
            closing(ProgressView(plan.data.validation))
            if progress
            else nullcontext(Observer()) as observer,
            torch.inference_mode(False),
            torch.enable_grad(),
        ):
            run = carry_out(plan, device, observer, Stop())
    finally:
        torch.set_num_threads(threads)
    if progress and run.record.result and (warning := diagnose(run.record.result, plan.data)):
        observer.note(warning)
    return Model.of_run(run, device)


def _as_yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
