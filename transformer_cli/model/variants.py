"""Parts that later models, such as T5, have instead of the paper's. `vary` swaps them in."""

from functools import partial

from torch import Tensor, nn
from torch.nn import functional

from transformer_cli.model.config import ModelConfig
from transformer_cli.model.layers import FeedForward
from transformer_cli.model.transformer import Transformer

RMS_EPSILON = 1e-6


def squared_relu(x: Tensor) -> Tensor:
    """From Primer (So et al., 2021). It learns a little sooner."""
    positive = x.relu()
    return positive * positive


# GELU and swish are ReLU with its corner rounded off.
ACTIVATIONS = {
    "squared_relu": squared_relu,
    "gelu": functional.gelu,
    "swish": functional.silu,
    "gated_gelu": partial(functional.gelu, approximate="tanh"),
}


class GatedFeedForward(FeedForward):
    """Flan-T5's (Shazeer, 2020): a gate says how much of each hidden value gets through."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.gate = nn.Linear(config.d_model, config.d_ff)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.activation(self.gate(x)) * self.expand(x)
        return self.contract(self.dropout(hidden))


def vary(model: Transformer) -> None:
    config = model.config
    for layer in (*model.encoder.layers, *model.decoder.layers):
        if config.activation == "gated_gelu":
            layer.feed_forward = GatedFeedForward(config)
        if config.activation != "relu":
            layer.feed_forward.activation = ACTIVATIONS[config.activation]
    if not config.final_norm:
        model.set_submodule("encoder.norm", nn.Identity())
        model.set_submodule("decoder.norm", nn.Identity())
    for name, part in list(model.named_modules()):
        if isinstance(part, nn.LayerNorm) and config.norm_kind == "rms":
            # RMSNorm only rescales a vector. It neither subtracts the mean nor adds a bias.
            model.set_submodule(name, nn.RMSNorm(config.d_model, RMS_EPSILON))
        elif isinstance(part, nn.Linear) and not config.biases and ".layers." in name:
            part.register_parameter("bias", None)
