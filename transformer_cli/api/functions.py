"""`train`, `fill`, `load` and `make_model`. They import torch only once they need it."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformer_cli.api.inputs import Labels, as_labels, is_frame, pairs_from
from transformer_cli.api.model import Model, Place, checked_as_key, checked_path
from transformer_cli.config.reading import Setting, read_text
from transformer_cli.config.recipe import Recipe, recipe_from
from transformer_cli.config.settings import flattened
from transformer_cli.data.headed_table import Label
from transformer_cli.data.readers import SplitRows
from transformer_cli.errors import InputError
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.vocabulary import Vocabulary
from transformer_cli.runs.files import PAIRS
from transformer_cli.runs.filling import Filling, FillSummary, table_recipe
from transformer_cli.runs.loading import open_translator
from transformer_cli.runs.lookup import find_run
from transformer_cli.runs.parents import ParentModel
from transformer_cli.runs.planning import Plan, plan_new, recipe_to_train
from transformer_cli.system.machine import rank_and_count
from transformer_cli.system.stopping import Stop
from transformer_cli.tasks.candidates import with_models_to_try
from transformer_cli.tasks.dry_run import dropped_pairs
from transformer_cli.tasks.text_data import NO_SOURCE
from transformer_cli.training.diagnosis import diagnose
from transformer_cli.training.progress import Observer
from transformer_cli.views.dry_run import describe_dropped

if TYPE_CHECKING:
    import torch

    from transformer_cli.model.transformer import Transformer


def load(
    model: Place = "copy",
    device: str | torch.device = "auto",
    step: int | None = None,
    member: int | None = None,
) -> Model:
    """A model, by its folder, the config that it was trained with, or `hf:ORG/NAME`."""
    run, remarks = find_run(checked_path(model, "model"))
    for remark in remarks:
        warnings.warn(f"Using {run.path}: {remark}.", stacklevel=2)
    return Model(open_translator(run, device, step, member))


def train(
    config: Place | Mapping[str, Any] | Iterable[Any] = "copy",
    overrides: Mapping[str, Any] | None = None,
    *,
    columns: Labels = (),
    answer: Label | None = None,
    features: Label | None = None,
    out: Place | None = None,
    parent: Place | Model | None = None,
    try_models: Place | Iterable[Place] = (),
    device: str | torch.device = "auto",
    progress: bool = False,
) -> Model:
    """Trains on a list of pairs or a frame, or by a config: a path, a shipped name or a dict.

    Pairs and frames are trained in memory, unless `out` names a folder. A `parent` is fine-tuned.
    """
    if rank_and_count()[1] > 1:
        raise InputError("Under torchrun, train with the command: -m transformer_cli train.")
    folder = None if out is None else Path(checked_path(out, "out"))
    options, pairs = as_options(overrides), None
    has_rows = isinstance(config, Iterable) or is_frame(config)
    is_config = isinstance(config, str | bytes | Mapping) or not has_rows
    names_columns = as_labels(columns) or answer is not None or features is not None
    if names_columns and not is_frame(config):
        raise InputError("`columns`, `answer` and `features` name the columns of a frame.")
    if is_config:
        recipe = _recipe(config, options)
    else:
        pairs = pairs_from(config, columns, answer, features)
        recipe = _recipe_for_pairs(pairs, folder, options)
    recipe = _trying(recipe, try_models)
    plan = plan_new(recipe, folder, _parent_model(recipe, parent), pairs)
    model = _trained(plan, device, progress)
    result = model.translator.result
    if result and (warning := diagnose(result, plan.data)):
        warnings.warn(warning, stacklevel=2)
    return model


def fill(
    table: Place,
    to: Place | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    columns: Labels = (),
    answer: Labels = (),
    sheet: str | int | None = None,
    parent: Place | Model | None = None,
    try_models: Place | Iterable[Place] = (),
    device: str | torch.device = "auto",
    progress: bool = False,
) -> FillSummary:
    """Learns from the rows of a file that have an answer, and writes it with all rows answered."""
    recipe = table_recipe(Path(checked_path(table, "table")), sheet, as_options(overrides))
    recipe = _trying(recipe, try_models)
    destination = None if to is None else Path(checked_path(to, "to"))
    labels = as_labels(columns), as_labels(answer)
    filling = Filling(recipe, destination, *labels, _parent_model(recipe, parent))
    translators = []
    for plan in filling.plans:
        if plan.run:
            translators.append(open_translator(plan.run, device))
        else:
            translators.append(_trained(plan, device, progress).translator)
    summary = filling.finish(translators)
    for column in summary.answers:
        if column.warning:
            warnings.warn(f"Column {column.column}: {column.warning}", stacklevel=2)
    return summary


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
) -> Transformer:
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


def _trained(plan: Plan, device: str | torch.device, progress: bool) -> Model:
    for dropped in dropped_pairs(plan.data):
        if dropped.reason != NO_SOURCE:
            warnings.warn(f"Dropped {describe_dropped(dropped)}.", stacklevel=3)

    with closing(plan.workers(device)) as workers:
        import torch

        from transformer_cli.runs.training import train_in_memory, train_run
        from transformer_cli.views.progress import ProgressView

        threads = torch.get_num_threads()
        view = closing(ProgressView(plan.data)) if progress else nullcontext(Observer())
        try:
            with view as observer, torch.inference_mode(False), torch.enable_grad():
                if plan.pairs and not plan.folder:
                    unsaved = train_in_memory(plan, device, observer, workers)
                    model = Model(unsaved.fitted.translator, unsaved)
                else:
                    model = Model(train_run(plan, device, observer, Stop(), workers))
        finally:
            torch.set_num_threads(threads)
    return model


def as_options(overrides: Mapping[str, Any] | None) -> list[str]:
    """As --set takes them."""
    if not isinstance(overrides, Mapping | None):
        raise InputError('`overrides` takes a dict, as in {"train.steps": 300}.')
    return [
        f"{key}={value if isinstance(value, str | os.PathLike) else _as_yaml(value)}"
        for key, value in flattened(overrides or {})
    ]


def _recipe(config: Any, options: list[str]) -> Recipe:
    if not isinstance(config, Mapping):
        return recipe_to_train(checked_path(config, "config"), options)
    name = Path("config")
    return recipe_from(name.name, read_text(_as_yaml(config), name), name, options)


def _recipe_for_pairs(pairs: SplitRows, folder: Path | None, options: list[str]) -> Recipe:
    """It describes the file that a run folder will keep the pairs in."""
    if any(option.startswith(("task.name", "task.train")) for option in options):
        raise InputError("With pairs or a frame, `overrides` cannot set task.name or task.train.")
    *inputs, target = range(1, len(pairs.inputs) + 2)
    values = {
        "task.name": "text",
        "task.train.features": inputs.pop() if pairs.has_features else None,
        "task.train.columns": [inputs if len(inputs) > 1 else inputs[0], target],
        # Until it has a folder, this stands where messages would name the file.
        "task.train.file": str(folder.resolve() / PAIRS) if folder else "the data",
    }
    layer = {key: Setting(value, "the pairs") for key, value in values.items() if value}
    return Recipe("pairs", [layer], None, [], options)


def _trying(recipe: Recipe, models: Place | Iterable[Place]) -> Recipe:
    listed = [models] if isinstance(models, str) or not isinstance(models, Iterable) else models
    return with_models_to_try(recipe, [checked_path(model, "try_models") for model in listed])


def _parent_model(recipe: Recipe, parent: Place | Model | None) -> ParentModel | None:
    if isinstance(parent, Model) and parent.unsaved:
        return ParentModel.in_memory(parent.translator, parent.unsaved.plan.sketches())
    return ParentModel.of(recipe, None if parent is None else checked_path(parent, "parent"))


def _as_yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
