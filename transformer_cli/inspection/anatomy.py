"""A model's parameters by part, the shapes along a forward pass, and its position signal."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from transformer_cli.data.batches import Batch, make_batch
from transformer_cli.decoding.translator import Translator
from transformer_cli.inspection.sentences import sample_pairs
from transformer_cli.inspection.taps import watch_forward
from transformer_cli.model.transformer import Transformer

MOST_POSITIONS = 100

BLOCKS = {
    "self_attention": "self-attention",
    "cross_attention": "cross-attention",
    "feed_forward": "feed-forward",
}


@dataclass(frozen=True)
class Shape:
    tensor: str
    axes: list[str]
    sizes: list[int]


@dataclass(frozen=True)
class PositionSignal:
    title: str
    row_name: str
    column_name: str
    values: list[list[float]]


@dataclass(frozen=True)
class Anatomy:
    parameters: int
    parts: dict[str, int]
    shapes: list[Shape]
    positions: PositionSignal | None  # None if the model has no position signal


@torch.inference_mode()
def read_anatomy(translator: Translator) -> Anatomy:
    parts: Counter[str] = Counter()
    for name, parameter in translator.model.named_parameters():
        parts[_part_of(name, translator.model, parameter)] += parameter.numel()
    batch = make_batch(sample_pairs(translator), translator.device)
    shapes = _shapes(translator.model, batch)
    return Anatomy(parts.total(), dict(parts), shapes, _position_signal(translator))


def _part_of(name: str, model: Transformer, parameter: Tensor) -> str:
    side, *path = name.split(".")
    tied = model.config.tie_embeddings
    if side == "generator":
        return "generator bias" if tied else "generator"
    if path[0] == "embeddings":
        kind = "positions" if "positions" in path else "embeddings"
        is_shared = side == "encoder" and parameter is model.generator.projection.weight
        return "shared embeddings" if is_shared else f"{side} {kind}"
    return f"{side} {next((BLOCKS[step] for step in path if step in BLOCKS), 'layer norms')}"


def _shapes(model: Transformer, batch: Batch) -> list[Shape]:
    outputs: dict[str, Tensor] = {}

    def keep_as(name: str) -> Callable[[nn.Module, object, Tensor], None]:
        return lambda _module, _inputs, output: outputs.update({name: output})

    hooks = [part.register_forward_hook(keep_as(name)) for name, part in model.named_modules()]
    try:
        first = {kind: layers[0] for kind, layers in watch_forward(model, batch).items()}
    finally:
        for hook in hooks:
            hook.remove()
    expand = "layers.0.feed_forward.expand"
    rows = [
        ("source ids", batch.source, "source"),
        ("source embeddings", outputs["encoder.embeddings"], "source d_model"),
        ("encoder Q, K, V", first["encoder"].query, "heads source d_k"),
        ("encoder attention weights", first["encoder"].weights, "heads source source"),
        ("encoder feed-forward, inside", outputs[f"encoder.{expand}"], "source d_ff"),
        ("memory", outputs["encoder"], "source d_model"),
        ("target ids", batch.target, "target"),
        ("target embeddings", outputs["decoder.embeddings"], "target d_model"),
        ("decoder Q, K, V", first["decoder"].query, "heads target d_k"),
        ("decoder attention weights", first["decoder"].weights, "heads target target"),
        ("cross-attention Q", first["cross"].query, "heads target d_k"),
        ("cross-attention K, V", first["cross"].key, "heads source d_k"),
        ("cross-attention weights", first["cross"].weights, "heads target source"),
        ("decoder feed-forward, inside", outputs[f"decoder.{expand}"], "target d_ff"),
        ("decoder output", outputs["decoder"], "target d_model"),
        ("log-probabilities", outputs["generator"], "target vocabulary"),
    ]
    return [Shape(name, ["batch", *axes.split()], [*tensor.shape]) for name, tensor, axes in rows]


def _position_signal(translator: Translator) -> PositionSignal | None:
    """Found by passing known vectors through the scheme, so it is what the encoder gets."""
    sizes, device = translator.config.model, translator.device
    scheme = translator.model.encoder.embeddings.positions
    count = min(max(translator.lengths.positions, 2), MOST_POSITIONS)
    positions = torch.arange(count, device=device)
    added = scheme.add_to(torch.zeros(1, count, sizes.d_model, device=device), positions)[0]
    order = scheme.self_order(
        torch.ones(1, 1, 1, count, dtype=torch.bool, device=device), positions
    )
    ones = torch.ones(count, sizes.d_model // sizes.heads, device=device)
    if added.any():
        title, axes, values = "the vector added at each position", ("position", "dimension"), added
    elif order.bias is not None:
        title, axes, values = "added to the scores", ("head", "distance"), order.bias[0, :, 0]
    elif not order.rotate(ones).equal(ones):
        title, axes = "a query of ones, turned to each position", ("position", "dimension")
        values = order.rotate(ones)
    else:
        return None
    return PositionSignal(f"{sizes.positions} positions: {title}", *axes, values.tolist())
