"""A model's parameters by part, the shapes along a forward pass, and its position signal."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from transformer_cli.data.batches import Batch, make_batch
from transformer_cli.decoding.translator import Translator
from transformer_cli.inspection.recording import recording_outputs, watch_forward
from transformer_cli.inspection.sentences import sample_pairs
from transformer_cli.model.transformer import Transformer

MOST_POSITIONS = 100

BLOCKS = {
    "self_attention": "self-attention",
    "cross_attention": "cross-attention",
    "feed_forward": "feed-forward",
    "neighbours": "neighbours",
}


@dataclass(frozen=True)
class Shape:
    tensor: str
    axes: list[str]
    sizes: list[int]
    parts: list[str]  # those whose parameters are used on the way to it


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
    if side == "generator" and model.config.pointer:
        return "pointer"
    if side == "generator":
        return "generator bias" if model.config.tie_embeddings is True else "generator"
    if path[0] == "embeddings":
        kind = "positions" if "positions" in path else "embeddings"
        is_shared = side == "encoder" and parameter is model.decoder.embeddings.table.weight
        return "shared embeddings" if is_shared else f"{side} {kind}"
    block = next((BLOCKS[step] for step in path if step in BLOCKS), "layer norms")
    return f"{side} {block}"


def _shapes(model: Transformer, batch: Batch) -> list[Shape]:
    with recording_outputs(model) as outputs:
        calls = watch_forward(model, batch)
    first = {kind: layers[0] for kind, layers in calls.items()}  # later layers have its shapes
    shapes = []

    def add(name: str, tensor: Tensor, axes: str, *parts: str) -> None:
        shapes.append(Shape(name, ["batch", *axes.split()], [*tensor.shape], [*parts]))

    sides = [("encoder", "source", batch.source), ("decoder", "target", batch.target)]
    for side, tokens, ids in sides:
        tables = [f"{side} embeddings", f"{side} positions"]
        tables += ["shared embeddings"] if side == "encoder" else []
        add(f"{tokens} ids", ids, tokens)
        add(f"{tokens} embeddings", outputs[f"{side}.embeddings"], f"{tokens} d_model", *tables)
        mixing = (f"{side} neighbours", f"{side} self-attention")
        add(f"{side} Q, K, V", first[side].query, f"heads {tokens} d_k", *mixing)
        add(f"{side} attention weights", first[side].weights, f"heads {tokens} {tokens}")
        if side == "decoder" and (cross := first.get("cross")):
            add("cross-attention Q", cross.query, "heads target d_k", "decoder cross-attention")
            add("cross-attention K, V", cross.key, "heads source d_k")
            add("cross-attention weights", cross.weights, "heads target source")
        inside = outputs[f"{side}.layers.0.feed_forward.expand"]
        add(f"{side} feed-forward, inside", inside, f"{tokens} d_ff", f"{side} feed-forward")
        result = "memory" if side == "encoder" else "decoder output"
        add(result, outputs[side], f"{tokens} d_model", f"{side} layer norms")
    last = ("generator", "generator bias", "pointer")
    add("log-probabilities", outputs["generator"], "target vocabulary", *last)
    return shapes


def _position_signal(translator: Translator) -> PositionSignal | None:
    """Found by passing known vectors through the scheme, so it is what the encoder gets."""
    sizes, device = translator.config.model, translator.device
    scheme = translator.model.encoder.embeddings.positions
    count = min(max(translator.lengths.positions, 2), MOST_POSITIONS)
    positions = torch.arange(count, device=device)
    added = scheme.add_to(torch.zeros(1, count, sizes.d_model, device=device), positions)[0]
    nothing_masked = torch.ones(1, 1, 1, count, dtype=torch.bool, device=device)
    order = scheme.self_order(nothing_masked, positions)
    ones = torch.ones(count, sizes.head_width, device=device)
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
