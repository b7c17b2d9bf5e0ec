"""Our weights, laid out as CTranslate2's Transformer."""

import base64
from pathlib import Path
from typing import Any

import torch
from torch import nn

from transformer_cli import limits
from transformer_cli.decoding.ctranslate2_backend import engine_tokens
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.generator import Generator
from transformer_cli.provenance.edits import describe_edits, edited_files

# The only values of these keys that the engine has.
EXPRESSIBLE: dict[str, tuple[object, ...]] = {
    "pointer": (False,),
    "positions": ("sinusoidal", "learned", "rotary", "none"),
    "attention": ("dot_product",),
    "norm": ("pre",),
    "activation": ("relu",),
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
    rotary = {"rotary_dim": 0, "rotary_interleave": False} if config.positions == "rotary" else {}
    spec = specs.TransformerSpec(
        specs.TransformerEncoderSpec(config.encoder_layers, config.heads, **rotary),
        specs.TransformerDecoderSpec(config.decoder_layers, config.heads, **rotary),
    )
    assert isinstance(model.generator, Generator)
    _linear(spec.decoder.projection, model.generator.projection)
    sides: list[tuple[Any, Any, Any, int]] = [
        (spec.encoder, spec.encoder.embeddings[0], model.encoder, limits.SENTENCE_TOKENS + 1),
        (spec.decoder, spec.decoder.embeddings, model.decoder, limits.OUTPUT_TOKENS + 1),
    ]
    for theirs, table, ours, longest in sides:
        table.weight = ours.embeddings.table.weight.detach().numpy()
        theirs.scale_embeddings = config.scale_embeddings
        if hasattr(theirs, "position_encodings"):
            # The engine takes a table, which is what our scheme adds to zeros.
            zeros = torch.zeros(longest, config.d_model)
            added = ours.embeddings.positions.add_to(zeros, torch.arange(longest))
            theirs.position_encodings.encodings = added.numpy()
        _norm(theirs.layer_norm, ours.norm)
        for other, layer in zip(theirs.layer, ours.layers, strict=True):
            _layer(other, layer)
    spec.register_source_vocabulary(engine_tokens(source))
    spec.register_target_vocabulary(engine_tokens(target))
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = model.encoder.norm.eps
    spec.validate()
    spec.optimize(quantization=precision)
    spec.save(str(folder))
    for side, tokenizer in [("source", source), ("target", target)]:
        if pieces := tokenizer.stored().get("sentencepiece"):
            (folder / f"{side}.spm").write_bytes(base64.b64decode(pieces))


def _layer(spec: Any, layer: Any) -> None:
    block = layer.self_attention
    _norm(spec.self_attention.layer_norm, layer.self_norm)
    _linear(spec.self_attention.linear[0], block.query, block.key, block.value)
    _linear(spec.self_attention.linear[1], block.output)
    _norm(spec.ffn.layer_norm, layer.feed_norm)
    _linear(spec.ffn.linear_0, layer.feed_forward.expand)
    _linear(spec.ffn.linear_1, layer.feed_forward.contract)
    if block := getattr(layer, "cross_attention", None):
        _norm(spec.attention.layer_norm, layer.cross_norm)
        _linear(spec.attention.linear[0], block.query)
        _linear(spec.attention.linear[1], block.key, block.value)
        _linear(spec.attention.linear[2], block.output)
        for name in [name for name in vars(spec.attention) if name.startswith("rotary_")]:
            delattr(spec.attention, name)  # rotary positions leave cross-attention alone


def _linear(spec: Any, *parts: nn.Linear) -> None:
    """The engine makes one product of maps that read the same input, so they are stacked."""
    spec.weight = torch.cat([part.weight for part in parts]).numpy()
    spec.bias = torch.cat([part.bias for part in parts]).numpy()


def _norm(spec: Any, part: nn.LayerNorm) -> None:
    spec.gamma, spec.beta = part.weight.detach().numpy(), part.bias.detach().numpy()
