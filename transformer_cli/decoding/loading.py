"""Builds a `Translator` from a run folder, or from a config with fresh weights."""

import os
import warnings

import torch

from transformer_cli.config.schema import Config
from transformer_cli.decoding.devices import choose_device
from transformer_cli.decoding.translator import Translator
from transformer_cli.decoding.weights import copy_tensors, load_tensors, with_prefix
from transformer_cli.errors import InputError
from transformer_cli.model.transformer import Transformer, make_model
from transformer_cli.runs.folder import CHECKPOINT, WEIGHTS, Run
from transformer_cli.runs.lookup import find_run
from transformer_cli.runs.record import Lengths
from transformer_cli.tasks.data import stored_vocabulary, training_data


def load(model: str | os.PathLike[str] = "copy", device: str = "auto") -> Translator:
    """A trained model, from its run folder or from the config that it was trained with."""
    run = find_run(os.fspath(model))
    if not run.record.result:
        warnings.warn(f"{run.path} is unfinished; using its last checkpoint", stacklevel=2)
    return load_run(run, device)


def load_run(run: Run, device: str) -> Translator:
    """An unfinished run gives the weights of its last checkpoint."""
    place = choose_device(device)
    if run.record.result:
        path = run.path / WEIGHTS
        weights, note = load_tensors(path)
    else:
        path = run.path / CHECKPOINT
        if not path.exists():
            raise InputError(f"{run.path} has no checkpoint yet. To train it:", run.resume_command)
        state, note = load_tensors(path)
        weights = with_prefix(state, "average") or with_prefix(state, "weights")
    run.check_owns(path, note)
    vocabulary = stored_vocabulary(run)
    model = build_model(run.config, len(vocabulary), run.record.lengths)
    copy_tensors(weights, dict(model.named_parameters()), path)
    return Translator(model.to(place).eval(), vocabulary, run.config, run.record.lengths, run)


def load_untrained(config: Config, device: str, run: Run | None = None) -> Translator:
    """The weights that training would start from. A `run` lends its vocabulary."""
    place = choose_device(device)
    if run:
        vocabulary, lengths = stored_vocabulary(run), run.record.lengths
    else:
        data = training_data(config)
        vocabulary, lengths = data.vocabulary, data.lengths
    model = build_model(config, len(vocabulary), lengths)
    return Translator(model.to(place).eval(), vocabulary, config, lengths)


def build_model(config: Config, vocabulary: int, lengths: Lengths) -> Transformer:
    """Built on the CPU from the config's seed, so every device starts from the same weights."""
    sizes = config.model
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        return make_model(
            vocabulary,
            vocabulary,
            sizes.d_model,
            sizes.d_ff,
            sizes.heads,
            sizes.dropout,
            encoder_layers=sizes.encoder_layers,
            decoder_layers=sizes.decoder_layers,
            inner_dropout=None if sizes.inner_dropout == "auto" else sizes.inner_dropout,
            tie_embeddings=sizes.tie_embeddings,
            positions=sizes.positions,
            learned_positions=lengths.positions,
            quiet_start=sizes.quiet_start,
        )
