"""A run's model: with the weights that training starts from, or with those that it stored."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from transformer_cli import limits
from transformer_cli.config.schema import Config
from transformer_cli.data.codec import Codec
from transformer_cli.data.examples import Lengths
from transformer_cli.devices import seeded
from transformer_cli.errors import InputError
from transformer_cli.model.attention import ATTENTIONS
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.positions import SCHEMES
from transformer_cli.model.transformer import Transformer
from transformer_cli.runs.exports import refuse_export
from transformer_cli.runs.folder import CHECKPOINT, WEIGHTS, Run
from transformer_cli.runs.snapshots import existing_snapshot
from transformer_cli.runs.tensors import copy_tensors, load_tensors, with_prefix


def fresh_model(config: Config, codec: Codec, lengths: Lengths) -> Transformer:
    """Built on the CPU from the config's seed, so every device starts from the same weights."""
    with seeded(config.seed):
        return _build(config, codec, lengths)


def stored_model(run: Run, codec: Codec, step: int | None = None) -> Transformer:
    """The kept weights, or a snapshot's. An unfinished run gives those of its last checkpoint."""
    refuse_export(run.path, "This")
    path = run.store / CHECKPOINT
    if step is not None:
        path = existing_snapshot(run, step)
    elif run.record.result or (not path.exists() and (run.store / WEIGHTS).exists()):
        path = run.store / WEIGHTS  # format 1 marked a run as unfinished while it was extended
    elif not path.exists():
        raise InputError(f"{run.path} has no checkpoint yet. To train it:", run.resume_command)
    tensors, note = load_tensors(path)
    run.check_owns(path, note)
    model = fresh_model(run.config, codec, run.record.lengths)
    weights = with_prefix(tensors, "average") or with_prefix(tensors, "weights") or tensors
    copy_tensors(weights, learned_tensors(model), path)
    return model


def learned_tensors(model: nn.Module) -> dict[str, Tensor]:
    """The parameters, and any running statistics that an edit has added. Tied ones stand once."""
    lasting = model.state_dict().keys()
    buffers = {n: b for n, b in model.named_buffers() if n in lasting and b.is_floating_point()}
    return {**dict(model.named_parameters()), **buffers}


def count_parameters(config: Config, codec: Codec, lengths: Lengths) -> int:
    """Builds the model without its memory, so that one past the limit is refused at once."""
    with seeded(config.seed), _WithoutWeights():
        count = sum(parameter.numel() for parameter in _build(config, codec, lengths).parameters())
    if count > limits.PARAMETERS:
        raise InputError(
            f"The model would have {count:,} parameters, above the limit of "
            f"{limits.PARAMETERS:,}. Lower model.d_model, model.d_ff, the layer counts or the "
            "vocabulary."
        )
    return count


def check_parts(config: ModelConfig) -> None:
    for name, parts in [("positions", SCHEMES.keys()), ("attention", ATTENTIONS.keys())]:
        if (part := getattr(config, name)) not in parts:
            raise InputError(f"`{name}` is {part!r}, but takes {', '.join(parts)}.")


def _build(config: Config, codec: Codec, lengths: Lengths) -> Transformer:
    check_parts(config.model)
    target = None if codec.is_shared else len(codec.target)
    return Transformer(config.model, len(codec.source), target, lengths.positions)


class _WithoutWeights(TorchFunctionMode):
    """`torch.device("meta")` alone would do, but its random fills take seconds to import."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is torch.empty:
            try:
                return func(*args, **kwargs | {"device": "meta"})
            except RuntimeError:
                raise InputError("The model's parameters would be far above the limit.") from None
        if func.__name__.endswith(("normal_", "uniform_")):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)
