"""The Python calls. They print nothing, and leave signals and torch's random state alone."""

import os
import warnings
from typing import Any

import torch

from transformer_cli.config.reading import Setting
from transformer_cli.config.recipe import typed_value
from transformer_cli.config.schema import KEYS
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.positions import SCHEMES
from transformer_cli.model.transformer import Transformer
from transformer_cli.runs.lookup import find_run


def load(model: str | os.PathLike[str] = "copy", device: str | torch.device = "auto") -> Translator:
    """A trained model, from its run folder or from the config that it was trained with."""
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"`model` is {model!r}, but takes a run folder or a config.")
    run, remarks = find_run(os.fspath(model))
    for remark in remarks:
        warnings.warn(f"Using {run.path}: {remark}.", stacklevel=2)
    return Translator.of_run(run, device)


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
    sizes = {"src_vocab": src_vocab, "tgt_vocab": tgt_vocab, "learned_positions": learned_positions}
    src_vocab, tgt_vocab, learned_positions, h = (
        _checked(name, size, "model.heads") for name, size in (sizes | {"h": h}).items()
    )
    given = {"quiet_start": False, **settings, "d_model": d_model, "d_ff": d_ff, "dropout": dropout}
    if given.get("inner_dropout") is None:
        given["inner_dropout"] = "auto"
    checked = {name: _checked(name, value, f"model.{name}") for name, value in given.items()}
    config = ModelConfig(**checked | {"heads": h})
    if config.positions not in SCHEMES:
        raise InputError(f"`positions` is {config.positions!r}, but takes {', '.join(SCHEMES)}.")
    if config.tie_embeddings and src_vocab != tgt_vocab:
        raise InputError("`tie_embeddings` needs one vocabulary for source and target.")
    target = None if src_vocab == tgt_vocab else tgt_vocab
    return Transformer(config, src_vocab, target, learned_positions)


def _checked(name: str, value: object, key: str) -> Any:
    """An argument, held to the type and range of a config key."""
    if key not in KEYS or name == "heads":
        raise InputError(f"`{name}` is no argument of make_model.")
    return typed_value(key, Setting(value, "make_model"), "copy", shown_as=f"`{name}`")
