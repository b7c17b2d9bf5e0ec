"""The Python calls. They print nothing, and leave signals and torch's random state alone."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import torch

from transformer_cli.config.reading import Setting, read_text
from transformer_cli.config.recipe import recipe_from, typed_value
from transformer_cli.config.schema import KEYS
from transformer_cli.config.settings import flattened
from transformer_cli.data.examples import Row, as_examples
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.translator import Translator, checked_texts
from transformer_cli.errors import InputError
from transformer_cli.evaluation.likelihood import score_pairs
from transformer_cli.evaluation.scoring import evaluate
from transformer_cli.inspection.attention import read_attention
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.transformer import Transformer
from transformer_cli.results import AttentionWeights, Decodes, Likelihoods, Scores
from transformer_cli.runs.lookup import find_run
from transformer_cli.runs.parents import ParentRun
from transformer_cli.runs.weights import check_parts
from transformer_cli.stopping import Stop
from transformer_cli.training.diagnosis import diagnose
from transformer_cli.training.observer import Observer
from transformer_cli.training.planning import plan_new, recipe_to_train
from transformer_cli.training.session import carry_out
from transformer_cli.views.progress import ProgressView

Place = str | os.PathLike[str]


class Model(Translator):
    """A trained model, as `train` and `load` give it."""

    def __repr__(self) -> str:
        return f"<Model {self.run and self.run.path}: {self.config.task.name}, on {self.device}>"

    def decode(self, texts: Iterable[str], **options: Any) -> Decodes:
        """One result for each text, in order. `options` are those of the command `decode`."""
        return Decodes(super().decode(texts, **options))

    def evaluate(
        self,
        split: str | None = None,
        *,
        sources: Iterable[str] | None = None,
        references: Iterable[str] | None = None,
        samples: int | None = None,
        **options: Any,
    ) -> Scores:
        """Scores on the split `valid` (the default) or `test`, or on pairs of your own."""
        search = Search.of(options)
        if samples is not None:
            samples = _checked("samples", samples, "train.eval_examples")
        if sources is None and references is None and split in (None, "valid", "test"):
            examples = self.task.examples(
                "test" if split == "test" else "valid", samples, self.digests
            )
        elif split is None:
            rows = (
                Row(*pair, n, "sources") for n, pair in enumerate(_pairs(sources, references), 1)
            )
            examples = as_examples(rows)[:samples]
        else:
            raise InputError(
                'Give `split` as "valid" or "test", or else `sources` and `references`.'
            )
        if not examples:
            raise InputError("`sources` holds no sentences.")
        decoded = self.search([example.source for example in examples], search)
        return Scores(**vars(evaluate(self, examples, decoded, group=True)))

    def score(self, sources: Iterable[str], references: Iterable[str]) -> Likelihoods:
        """How likely the model finds each reference, given its source."""
        return Likelihoods(score_pairs(self, _pairs(sources, references)))

    def attention(self, text: str, target: str | None = None) -> AttentionWeights:
        """The weights while the decoder reads `target`, or else its own greedy output."""
        if not isinstance(text, str) or not isinstance(target, str | None) or not text.strip():
            raise InputError(
                "`text` takes one sentence that is not empty, and `target` one or None."
            )
        return AttentionWeights(**vars(read_attention(self, text, target)))


def load(
    model: Place = "copy", device: str | torch.device = "auto", step: int | None = None
) -> Model:
    """A trained model, from its run folder or from the config that it was trained with."""
    run, remarks = find_run(_path(model, "model"))
    for remark in remarks:
        warnings.warn(f"Using {run.path}: {remark}.", stacklevel=2)
    return Model.of_run(run, device, step)


def train(
    config: Place | Mapping[str, Any] = "copy",
    overrides: Mapping[str, Any] | None = None,
    *,
    out: Place | None = None,
    parent: Place | Model | None = None,
    device: str | torch.device = "auto",
    progress: bool = False,
) -> Model:
    """Trains a config: a path, a shipped name or a dict. A `parent` run is fine-tuned."""
    if not isinstance(overrides, Mapping | None):
        raise InputError('`overrides` takes a dict, as in {"train.steps": 300}.')
    options = [
        f"{key}={value if isinstance(value, str | os.PathLike) else _as_yaml(value)}"
        for key, value in flattened(overrides or {})
    ]
    if isinstance(config, Mapping):
        name = Path("config")
        recipe = recipe_from(name.name, read_text(_as_yaml(config), name), name, options)
    else:
        recipe = recipe_to_train(_path(config, "config"), options)
    folder = None if out is None else Path(_path(out, "out"))
    plan = plan_new(
        recipe, folder, None if parent is None else ParentRun.find(_path(parent, "parent"))
    )
    threads = torch.get_num_threads()
    try:
        with (
            closing(ProgressView(plan.data.validation))
            if progress
            else nullcontext(Observer()) as observer,
            torch.inference_mode(False),
            torch.enable_grad(),
        ):
            run = carry_out(plan, device, observer, Stop())
    finally:
        torch.set_num_threads(threads)
    if progress and run.record.result and (warning := diagnose(run.record.result, plan.data)):
        observer.note(warning)
    return Model.of_run(run, device)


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
    check_parts(config)
    if config.tie_embeddings and src_vocab != tgt_vocab:
        raise InputError("`tie_embeddings` needs one vocabulary for source and target.")
    target = None if src_vocab == tgt_vocab else tgt_vocab
    return Transformer(config, src_vocab, target, learned_positions)


def _checked(name: str, value: object, key: str) -> Any:
    """An argument, held to the type and range of a config key."""
    if key not in KEYS or name == "heads":
        raise InputError(f"`{name}` is no argument of make_model.")
    return typed_value(key, Setting(value, "an argument"), "copy", shown_as=f"`{name}`")


def _path(value: object, name: str) -> str:
    if isinstance(value, Model) and value.run:
        return str(value.run.path)
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"`{name}` is {value!r}, but takes a path or a name.")
    return os.fspath(value)


def _as_yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _pairs(sources: Any, references: Any) -> list[tuple[str, str]]:
    if sources is None or references is None:
        raise InputError("`sources` and `references` go together.")
    sides = checked_texts(sources, "sources"), checked_texts(references, "references")
    if len(sides[0]) != len(sides[1]):
        raise InputError(f"`sources` has {len(sides[0])} texts, and `references` {len(sides[1])}.")
    return list(zip(*sides, strict=True))
