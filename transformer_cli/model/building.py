"""Putting a model together from its config, and giving it its first weights."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from transformer_cli.model.ablations import ablate
from transformer_cli.model.attention import MultiHeadAttention
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.embeddings import ClassEmbeddings, Embeddings
from transformer_cli.model.generator import Generator
from transformer_cli.model.layers import FeedForward
from transformer_cli.model.pointer import Pointer
from transformer_cli.model.positions import Buckets
from transformer_cli.model.transformer import Transformer
from transformer_cli.model.variants import vary
from transformer_cli.model.vocabulary import Vocabulary

QUIET_EMBEDDING = 0.35  # its deviation once scaled: half that of a position wave
QUIET_BRANCH = 0.1


def build_model(config: ModelConfig, vocabulary: Vocabulary, longest: int) -> Transformer:
    """`longest` counts the positions that training has, for a table of learned ones."""
    model = assemble(config, vocabulary, longest)
    _initialize(model, config.quiet_start)
    if isinstance(model.generator, Pointer):
        _initialize_for_copying(model, model.generator)
    return model


def assemble(config: ModelConfig, vocabulary: Vocabulary, longest: int) -> Transformer:
    source: Embeddings
    target: Embeddings
    generator: Generator | Pointer
    if config.pointer:
        table = vocabulary.copy_table
        assert table, "a pointer must know which tokens it can copy"
        source = ClassEmbeddings(config, vocabulary.source, longest, table.source_classes)
        target = ClassEmbeddings(config, vocabulary.target, longest, table.target_classes)
        generator = Pointer(config, vocabulary.target, table)
    else:
        source = Embeddings(config, vocabulary.source, longest)
        target = Embeddings(config, vocabulary.target, longest)
        generator = Generator(config.d_model, vocabulary.target)

    if config.tie_embeddings:  # section 3.4
        if vocabulary.is_shared:
            target.table.weight = source.table.weight
        if isinstance(generator, Generator) and config.tie_embeddings != "inputs":
            generator.projection.weight = target.table.weight
    if isinstance(target.positions, Buckets):
        target.positions.looks_ahead = False

    model = Transformer(config, source, target, generator)
    vary(model)
    ablate(model)
    return model


def _initialize(model: Transformer, quiet_start: bool) -> None:
    """Xavier-uniform matrices, which keep a vector's size about the same from layer to layer.

    A quiet start keeps token vectors below the position signal and shrinks what each residual
    branch first adds, so that early steps are not spent undoing noise.
    """
    modules = list(model.modules()) if quiet_start else []
    tables = {part.weight for part in modules if isinstance(part, nn.Embedding)}
    branch_ends = {part.output.weight for part in modules if isinstance(part, MultiHeadAttention)}
    branch_ends |= {part.contract.weight for part in modules if isinstance(part, FeedForward)}
    for parameter in model.parameters():
        if parameter in tables:
            nn.init.normal_(parameter, std=QUIET_EMBEDDING / math.sqrt(parameter.size(1)))
        elif parameter in branch_ends:
            nn.init.xavier_uniform_(parameter, gain=QUIET_BRANCH)
        elif parameter.dim() == 2:
            nn.init.xavier_uniform_(parameter)


@torch.no_grad()
def _initialize_for_copying(model: Transformer, pointer: Pointer) -> None:
    pointer.lean_toward_copying()
    # A letter that training never shows should stay as one whose vector is hidden: near zero.
    for embeddings in (model.encoder.embeddings, model.decoder.embeddings):
        assert isinstance(embeddings, ClassEmbeddings)
        deviation = QUIET_EMBEDDING / math.sqrt(model.config.d_model)
        nn.init.normal_(embeddings.trait_vectors.weight, std=deviation)
        nn.init.normal_(embeddings.table.weight, std=deviation / 10)


class WithoutWeights(TorchFunctionMode):
    """A model that is built under this has shapes, but neither values nor memory.

    `torch.device("meta")` alone would do, but its random fills take seconds to import.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is torch.empty:
            return func(*args, **kwargs | {"device": "meta"})
        if func.__name__.endswith(("normal_", "uniform_", "mul_", "zero_", "__setitem__")):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)
