"""Our weights, laid out as CTranslate2's Transformer."""

import base64
from pathlib import Path
from typing import Any

import numpy
import torch
from torch import Tensor, nn

from transformer_cli import limits
from transformer_cli.decoding.ctranslate2_backend import engine_tokens
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.generator import Generator
from transformer_cli.model.lora import Adapted
from transformer_cli.model.positions import Buckets
from transformer_cli.provenance.edits import describe_edits, edited_files

ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "swish": "SWISH", "gated_gelu": "GELUTanh"}
# The only values of these keys that the engine has.
EXPRESSIBLE: dict[str, tuple[object, ...]] = {
    "pointer": (False,),
    "positions": ("sinusoidal", "learned", "rotary", "buckets", "none"),
    "attention": ("dot_product",),
    "norm": ("pre",),  # or "post", without final norms
    "activation": tuple(ACTIVATIONS),
    "neighbours": (False,),
    "window": (0,),
    "residuals": (True,),
    "scale_attention": (True,),
    "causal_mask": (True,),
    "padding_mask": (True,),
    "cross_attention": (True,),
}


def check_expressible(config: ModelConfig, edits: dict[str, str]) -> None:
    unlike = [name for name, values in EXPRESSIBLE.items() if getattr(config, name) not in values]
    if config.norm == "post" and not config.final_norm:
        unlike.remove("norm")
    if unlike:
        first = _setting(unlike[0], getattr(config, unlike[0]))
        remedies = " ".join(f"--set {_setting(name, EXPRESSIBLE[name][0])}" for name in unlike)
        raise InputError(
            f"CTranslate2 cannot express {first}. To export, train again with {remedies}."
        )
    if edits := edits or edited_files():
        raise InputError(f"CTranslate2 runs only the stock model, not {describe_edits(edits)}.")


def _setting(name: str, value: object) -> str:
    return f"model.{name}={str(value).lower()}"


@torch.no_grad()
def convert(translator: Translator, folder: Path, precision: str) -> None:
    from ctranslate2 import specs

    model, config = translator.model, translator.config.model
    source, target = translator.preprocessor.source, translator.preprocessor.target
    options = _engine_options(config)
    spec = specs.TransformerSpec(
        specs.TransformerEncoderSpec(config.encoder_layers, config.heads, **options),
        specs.TransformerDecoderSpec(config.decoder_layers, config.heads, **options),
    )
    assert isinstance(model.generator, Generator)
    _linear(spec.decoder.projection, model.generator.projection)
    sides: list[tuple[Any, Any, Any, int]] = [
        (spec.encoder, spec.encoder.embeddings[0], model.encoder, limits.SENTENCE_TOKENS + 1),
        (spec.decoder, spec.decoder.embeddings, model.decoder, limits.OUTPUT_TOKENS + 1),
    ]
    for theirs, table, ours, longest in sides:
        table.weight = _array(ours.embeddings.table.weight)
        theirs.scale_embeddings = config.scale_embeddings
        if hasattr(theirs, "position_encodings"):
            # The engine takes a table, which is what our scheme adds to zeros.
            zeros = torch.zeros(longest, config.d_model)
            added = ours.embeddings.positions.add_to(zeros, torch.arange(longest))
            theirs.position_encodings.encodings = added.numpy()
        if config.final_norm:
            _norm(theirs.layer_norm, ours.norm)
        for other, layer in zip(theirs.layer, ours.layers, strict=True):
            _layer(other, layer)
            if isinstance(buckets := ours.embeddings.positions, Buckets):
                other.self_attention.relative_attention_bias = _array(buckets.biases.weight)
                other.self_attention.relative_attention_max_distance = numpy.int32(buckets.FARTHEST)
    spec.register_source_vocabulary(engine_tokens(source))
    spec.register_target_vocabulary(engine_tokens(target))
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = model.get_submodule("encoder.layers.0.self_norm").eps
    spec.validate()
    spec.optimize(quantization=precision)
    spec.save(str(folder))
    for side, tokenizer in [("source", source), ("target", target)]:
        if pieces := tokenizer.stored().get("sentencepiece"):
            (folder / f"{side}.spm").write_bytes(base64.b64decode(pieces))


def _engine_options(config: ModelConfig) -> dict[str, Any]:
    from ctranslate2.specs import Activation

    options = {
        "pre_norm": config.norm == "pre",
        "no_final_norm": not config.final_norm,
        "rms_norm": config.norm_kind == "rms",
        "activation": Activation[ACTIVATIONS[config.activation]],
        "ffn_glu": config.activation == "gated_gelu",
        "relative_attention_bias": config.positions == "buckets",
        "head_dim": None if config.d_k == "auto" else config.d_k,
    }
    if config.positions == "rotary":
        options |= {"rotary_dim": 0, "rotary_interleave": False}
    return options


def _layer(spec: Any, layer: Any) -> None:
    block = layer.self_attention
    _norm(spec.self_attention.layer_norm, layer.self_norm)
    _linear(spec.self_attention.linear[0], block.query, block.key, block.value)
    _linear(spec.self_attention.linear[1], block.output)
    _norm(spec.ffn.layer_norm, layer.feed_norm)
    if gate := getattr(layer.feed_forward, "gate", None):
        _linear(spec.ffn.linear_0, gate)
        _linear(spec.ffn.linear_0_noact, layer.feed_forward.expand)
    else:
        _linear(spec.ffn.linear_0, layer.feed_forward.expand)
    _linear(spec.ffn.linear_1, layer.feed_forward.contract)
    if block := getattr(layer, "cross_attention", None):
        _norm(spec.attention.layer_norm, layer.cross_norm)
        _linear(spec.attention.linear[0], block.query)
        _linear(spec.attention.linear[1], block.key, block.value)
        _linear(spec.attention.linear[2], block.output)
        for name in [name for name in vars(spec.attention) if name.startswith("rotary_")]:
            delattr(spec.attention, name)  # rotary positions leave cross-attention alone


def _linear(spec: Any, *parts: nn.Linear | Adapted) -> None:
    """The engine makes one product of maps that read the same input, so they are stacked."""
    layers = [part.merged() if isinstance(part, Adapted) else part for part in parts]
    spec.weight = torch.cat([layer.weight for layer in layers]).numpy()
    if layers[0].bias is not None:
        spec.bias = torch.cat([layer.bias for layer in layers]).numpy()


def _norm(spec: Any, part: nn.LayerNorm | nn.RMSNorm) -> None:
    spec.gamma = _array(part.weight)
    if isinstance(part, nn.LayerNorm):
        spec.beta = _array(part.bias)


def _array(weights: Tensor) -> Any:
    return weights.detach().numpy()
