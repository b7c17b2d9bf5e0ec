"""The model's settings: the `model` section of a config, with its defaults.

The paper's base model has d_model 512, 8 heads, d_ff 2048, 6 + 6 layers and dropout 0.1.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ModelConfig:
    d_model: int = 64
    heads: int = 4
    d_ff: int = 128
    encoder_layers: int = 2
    decoder_layers: int = 2
    dropout: float = 0.0  # on the embeddings and on each residual branch
    inner_dropout: float | Literal["auto"] = "auto"  # on attention weights and in feed-forward
    positions: str = "sinusoidal"
    tie_embeddings: bool | Literal["inputs"] = False  # "inputs" leaves out the output layer
    quiet_start: bool = True
    attention: str = "dot_product"
    # Later ideas, all off in the paper's model. variants.py has the first four.
    activation: Literal["relu", "squared_relu", "gelu", "swish", "gated_gelu"] = "relu"
    norm_kind: Literal["layer", "rms"] = "layer"
    final_norm: bool = True  # at the end of each stack
    biases: bool = True  # in the linear maps of the layers
    d_k: int | Literal["auto"] = "auto"  # a head's width, if it is not d_model / heads
    neighbours: bool = False  # each encoder layer first mixes in the positions on either side
    window: int = 0  # above 0, self-attention reaches only this far
    pointer: bool = False  # the output layer of pointer.py, which can copy from the source
    pointer_states: int = 1
    token_dropout: float = 0.0  # with the pointer: how often a letter or digit is hidden
    # For experiments. ablations.py has what any other value does.
    cross_attention: bool = True
    norm: Literal["pre", "post", "none"] = "pre"
    residuals: bool = True
    scale_attention: bool = True
    scale_embeddings: bool = True
    causal_mask: bool = True
    padding_mask: bool = True

    @property
    def inner_dropout_rate(self) -> float:
        return self.dropout if self.inner_dropout == "auto" else self.inner_dropout

    @property
    def head_width(self) -> int:
        return self.d_model // self.heads if self.d_k == "auto" else self.d_k

    def __post_init__(self) -> None:
        if self.d_k == "auto" and self.d_model % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide d_model ({self.d_model})")
        if self.positions == "rotary" and self.head_width % 2:
            raise ValueError("rotary positions need d_model / heads to be even")
