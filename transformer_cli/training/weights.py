"""A config's model: with the weights that training starts from, or with given ones."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from transformer_cli import limits
from transformer_cli.config.schema import Config
from transformer_cli.data.lengths import Lengths
from transformer_cli.errors import InputError
from transformer_cli.model.attention import ATTENTIONS
from transformer_cli.model.building import WithoutWeights, build_model
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.lora import adapter_weights, with_adapters
from transformer_cli.model.positions import SCHEMES
from transformer_cli.model.transformer import Transformer
from transformer_cli.pretrained.checkpoint import Checkpoint
from transformer_cli.pretrained.weights import pretrained_model
from transformer_cli.system.devices import seeded
from transformer_cli.text.preprocessor import Preprocessor

Tensors = Mapping[str, Tensor]


def fresh_model(
    config: Config, preprocessor: Preprocessor, lengths: Lengths, member: int = 0
) -> Transformer:
    """Built on the CPU from the config's seed, so every device starts from the same weights."""
    with seeded(config.seed_of(member)):
        if config.train.lora_rank:
            return with_adapters(base_model(config, preprocessor), config.train.lora_rank)
        return _built(config, preprocessor, lengths)


def models_with(
    weights: Mapping[str, Tensors], config: Config, preprocessor: Preprocessor, lengths: Lengths
) -> list[Transformer]:
    """Ready to decode. `weights` has each member's, under the name that an error gives it."""
    rank, models = config.train.lora_rank, []
    frozen = base_model(config, preprocessor) if rank else None  # one for all members
    for origin, tensors in weights.items():
        with seeded(0):
            model = with_adapters(frozen, rank) if frozen else _built(config, preprocessor, lengths)
        copy_tensors(tensors, learned_tensors(model), origin)
        models.append(model.eval())
    return models


def base_model(config: Config, preprocessor: Preprocessor) -> Transformer:
    """The pretrained model that the config stems from, with rows for any added tokens."""
    assert config.base
    return pretrained_model(Checkpoint.find(config.base), config.model, preprocessor.target)


def _built(config: Config, preprocessor: Preprocessor, lengths: Lengths) -> Transformer:
    check_parts(config.model)
    return build_model(config.model, preprocessor.vocabulary, lengths.positions)


@torch.no_grad()
def copy_tensors(given: Tensors, into: Tensors, origin: object) -> None:
    for name in sorted(given.keys() | into.keys()):
        if name not in given or name not in into or given[name].shape != into[name].shape:
            raise InputError(f"{origin} belongs to another model: {name} does not fit.")
        into[name].copy_(given[name])


def learned_tensors(model: nn.Module) -> dict[str, Tensor]:
    """The parameters, and any running statistics that an edit has added. Tied ones stand once."""
    if adapters := adapter_weights(model):  # the rest is the pretrained model's, and never stored
        return adapters
    lasting = model.state_dict().keys()
    buffers = {n: b for n, b in model.named_buffers() if n in lasting and b.is_floating_point()}
    return {**dict(model.named_parameters()), **buffers}


def count_parameters(config: Config, preprocessor: Preprocessor, lengths: Lengths) -> int:
    """Of one member. It is built without its memory, so one past the limit is refused at once."""
    try:
        with WithoutWeights():
            model = _built(config, preprocessor, lengths)
    except RuntimeError:  # a tensor too large to describe
        raise InputError("The model's parameters would be far above the limit.") from None
    count = sum(parameter.numel() for parameter in model.parameters())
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
