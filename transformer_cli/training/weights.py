"""A config's model: with the weights that training starts from, or with given ones."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from transformer_cli import limits
from transformer_cli.config.schema import Config
from transformer_cli.data.lengths import Lengths
from transformer_cli.errors import InputError
from transformer_cli.model.attention import ATTENTIONS
from transformer_cli.model.building import build_model
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.positions import SCHEMES
from transformer_cli.model.transformer import Transformer
from transformer_cli.system.devices import seeded
from transformer_cli.text.preprocessor import Preprocessor

Tensors = Mapping[str, Tensor]


def fresh_model(
    config: Config, preprocessor: Preprocessor, lengths: Lengths, member: int = 0
) -> Transformer:
    """Built on the CPU from the config's seed, so every device starts from the same weights."""
    check_parts(config.model)
    with seeded(config.seed_of(member)):
        return build_model(config.model, preprocessor.vocabulary, lengths.positions)


def model_with(
    weights: Tensors, config: Config, preprocessor: Preprocessor, lengths: Lengths, origin: object
) -> Transformer:
    """Ready to decode. An error names the `origin` of the weights."""
    model = fresh_model(config, preprocessor, lengths)
    copy_tensors(weights, learned_tensors(model), origin)
    return model.eval()


@torch.no_grad()
def copy_tensors(given: Tensors, into: Tensors, origin: object) -> None:
    for name in sorted(given.keys() | into.keys()):
        if name not in given or name not in into or given[name].shape != into[name].shape:
            raise InputError(f"{origin} belongs to another model: {name} does not fit.")
        into[name].copy_(given[name])


def learned_tensors(model: nn.Module) -> dict[str, Tensor]:
    """The parameters, and any running statistics that an edit has added. Tied ones stand once."""
    lasting = model.state_dict().keys()
    buffers = {n: b for n, b in model.named_buffers() if n in lasting and b.is_floating_point()}
    return {**dict(model.named_parameters()), **buffers}


def count_parameters(config: Config, preprocessor: Preprocessor, lengths: Lengths) -> int:
    """Of one member. It is built without its memory, so one past the limit is refused at once."""
    with _WithoutWeights():
        model = fresh_model(config, preprocessor, lengths)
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
        if func.__name__.endswith(("normal_", "uniform_", "mul_", "zero_", "__setitem__")):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)
