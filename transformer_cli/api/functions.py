"""`train`, `load` and `make_model`. They import torch only once they need it."""

import json
import os
import warnings
from collections.abc import Mapping
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformer_cli.api.model import Model, Place, checked_as_key, checked_path
from transformer_cli.config.reading import read_text
from transformer_cli.config.recipe import Recipe, recipe_from
from transformer_cli.config.settings import flattened
from transformer_cli.errors import InputError
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.vocabulary import Vocabulary
from transformer_cli.runs.loading import open_translator
from transformer_cli.runs.lookup import find_run
from transformer_cli.runs.parents import ParentModel
from transformer_cli.runs.planning import plan_new, recipe_to_train
from transformer_cli.system.machine import rank_and_count
from transformer_cli.system.stopping import Stop
from transformer_cli.training.diagnosis import diagnose
from transformer_cli.training.workers import Workers

if TYPE_CHECKING:
    import torch

    from transformer_cli.model.transformer import Transformer


def load(
    model: Place = "copy",
    device: "str | torch.device" = "auto",
    step: int | None = None,
    member: int | None = None,
) -> Model:
    """A model, from a run's folder, an exported folder or the config that it was trained with."""
    run, remarks = find_run(checked_path(model, "model"))
    for remark in remarks:
        warnings.warn(f"Using {run.path}: {remark}.", stacklevel=2)
    return Model(open_translator(run, device, step, member))


def train(
    config: Place | Mapping[str, Any] = "copy",
    overrides: Mapping[str, Any] | None = None,
    *,
    out: Place | None = None,
    parent: Place | Model | None = None,
    device: "str | torch.device" = "auto",
    progress: bool = False,
) -> Model:
    """Trains a config: a path, a shipped name, a data file or a dict. A `parent` is fine-tuned."""
    if rank_and_count()[1] > 1:
        raise InputError("Under torchrun, train with the command: -m transformer_cli train.")
    recipe = _recipe(config, overrides)
    folder = None if out is None else Path(checked_path(out, "out"))
    parent_run = None if parent is None else ParentModel.find(checked_path(parent, "parent"))
    plan = plan_new(recipe, folder, parent_run)

    with closing(Workers.for_training(plan.data.config.train, device)) as workers:
        import torch

        from transformer_cli.runs.training import train_run
        from transformer_cli.training.progress import Observer
        from transformer_cli.views.progress import ProgressView

        threads = torch.get_num_threads()
        view = closing(ProgressView(plan.data)) if progress else nullcontext(Observer())
        try:
            with view as observer, torch.inference_mode(False), torch.enable_grad():
                translator = train_run(plan, device, observer, Stop(), workers)
        finally:
            torch.set_num_threads(threads)
    if translator.result and (warning := diagnose(translator.result, plan.data)):
        observer.note(warning)
    return Model(translator)


def make_model(
    src_vocab: int,
    tgt_vocab: int,
    d_model: int = 512,
    d_ff: int = 2048,
    h: int = 8,
    dropout: float = 0.1,
    *,
    learned_positions: int = 512,
    **settings: object,
) -> "Transformer":
    """The tutorials' call, for fresh weights. `settings` are other keys of a config's `model`."""
    from transformer_cli.model.building import build_model
    from transformer_cli.training.weights import check_parts

    def count(name: str, value: object) -> int:
        return checked_as_key(name, value, "model.heads")

    given = {"quiet_start": False, **settings, "d_model": d_model, "d_ff": d_ff, "dropout": dropout}
    if given.get("inner_dropout") is None:
        given["inner_dropout"] = "auto"
    checked = {name: checked_as_key(name, value, f"model.{name}") for name, value in given.items()}
    config = ModelConfig(**checked, heads=count("h", h))
    check_parts(config)

    source, target = count("src_vocab", src_vocab), count("tgt_vocab", tgt_vocab)
    if config.tie_embeddings and source != target:
        raise InputError("`tie_embeddings` needs one vocabulary for source and target.")
    if config.pointer:
        raise InputError("`pointer` needs to know the tokens. Use `train`, and then `.model`.")
    vocabulary = Vocabulary(source, target, is_shared=source == target)
    return build_model(config, vocabulary, count("learned_positions", learned_positions))


def _recipe(config: Place | Mapping[str, Any], overrides: Mapping[str, Any] | None) -> Recipe:
    if not isinstance(overrides, Mapping | None):
        raise InputError('`overrides` takes a dict, as in {"train.steps": 300}.')
    options = [
        f"{key}={value if isinstance(value, str | os.PathLike) else _as_yaml(value)}"
        for key, value in flattened(overrides or {})
    ]
    if not isinstance(config, Mapping):
        return recipe_to_train(checked_path(config, "config"), options)
    name = Path("config")
    return recipe_from(name.name, read_text(_as_yaml(config), name), name, options)


def _as_yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
