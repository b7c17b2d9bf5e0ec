"""The attention weights behind one sentence's output."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from transformer_cli.data.batches import Batch, make_batch
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.inspection.recording import watch_forward
from transformer_cli.inspection.sentences import Reading, reading_of
from transformer_cli.model.pointer import LEAST_CHANCE, Pointer, chances_of_writing
from transformer_cli.model.transformer import Transformer
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import UNKNOWN

Weights = list[list[list[list[float]]]]  # [layer][head][query][key]


@dataclass(frozen=True)
class AttentionMap:
    title: str
    queries: list[str]
    keys: list[str]
    weights: list[list[float | None]]  # [query][key]; None where masked
    notes: list[str]  # on each query, if there are any


@dataclass(frozen=True)
class Attention:
    source: str
    pair: Pair  # the ids that the encoder and the decoder read
    source_tokens: list[str]
    target_tokens: list[str]  # what the decoder read
    next_tokens: list[str]  # what follows each of those
    output: str
    finished: bool
    unknowns: int
    copied: list[float]  # with a pointer: the chance that each of `next_tokens` was a copy
    weights: dict[str, Tensor]  # by kind: (layer, head, query, key). A pointer has one of each.
    masks: dict[str, Tensor]  # by kind: (query, key)

    @property
    def encoder(self) -> Weights:
        return self.weights["encoder"].tolist()

    @property
    def decoder(self) -> Weights:
        return self.weights["decoder"].tolist()

    @property
    def cross(self) -> Weights:
        return self.weights["cross"].tolist() if "cross" in self.weights else []

    @property
    def pointer(self) -> list[list[float]] | None:
        """[query][key]: where it stood to write each token."""
        return self.weights["pointer"][0, 0].tolist() if "pointer" in self.weights else None

    @property
    def usual_kind(self) -> str:
        """The one that best shows how the output follows from the source."""
        return next(kind for kind in ("cross", "pointer", "decoder") if kind in self.weights)

    def labels(self, kind: str) -> tuple[list[str], list[str]]:
        """Of the queries and of the keys."""
        steps = [
            " → ".join("␣" if token == " " else token for token in step)
            for step in zip(self.target_tokens, self.next_tokens, strict=True)
        ]
        queries = self.source_tokens if kind == "encoder" else steps
        return queries, self.target_tokens if kind == "decoder" else self.source_tokens

    def narrowed(self, kind: str, layer: int | None, head: int | None) -> Tensor:
        """The chosen weights, still as (layer, head, query, key)."""
        if kind not in self.weights:
            key = "model.pointer" if kind == "pointer" else "model.cross_attention"
            raise InputError(f"`kind` {kind}: this model has none, since {key} is false.")
        weights = self.weights[kind]
        for axis, (option, index) in enumerate([("layer", layer), ("head", head)]):
            if index is not None:
                if not 0 <= index < weights.size(axis):
                    raise InputError(
                        f"`{option}` is {index}, but {kind} attention has {option}s "
                        f"0 to {weights.size(axis) - 1}."
                    )
                weights = weights.narrow(axis, index, 1)
        return weights

    def maps(self, kind: str, layer: int | None, head: int | None) -> Iterator[AttentionMap]:
        """A map for each head of a chosen layer, or else for each layer."""
        for number, heads in enumerate(self.narrowed(kind, layer, head), start=layer or 0):
            if kind == "pointer":
                yield self._map(kind, "the pointer", heads[0])
            elif layer is None and head is None:
                yield self._map(kind, f"layer {number}, mean of heads", heads.mean(dim=0))
            else:
                for index, weights in enumerate(heads, start=head or 0):
                    yield self._map(kind, f"layer {number}, head {index}", weights)

    def notes(self, kind: str) -> list[str]:
        """On each query. Only the pointer has any."""
        chances = self.copied if kind == "pointer" else []
        return ["copied" if chance > 0.5 else "generated" for chance in chances]

    def _map(self, kind: str, title: str, weights: Tensor) -> AttentionMap:
        cells = weights.tolist()
        for query, key in (self.masks[kind] == 0).nonzero().tolist():
            cells[query][key] = None
        return AttentionMap(title, *self.labels(kind), cells, self.notes(kind))


@torch.inference_mode()
def read_attention(translator: Translator, text: str, target: str | None) -> Attention:
    """The decoder reads `target`, or else the model's own greedy output."""
    return attention_over(translator, text, reading_of(translator, text, target))


@torch.inference_mode()
def attention_over(translator: Translator, text: str, reading: Reading) -> Attention:
    preprocessor, model, source = translator.preprocessor, translator.model, reading.source
    batch = make_batch([reading.pair], translator.device)
    weights, masks = {}, {}
    copied: list[float] = []
    for kind, layers in watch_forward(model, batch).items():
        weights[kind] = torch.cat([layer.weights for layer in layers])
        masks[kind] = layers[0].mask.expand_as(layers[0].weights)[0, 0]
    if isinstance(model.generator, Pointer):
        places, copied = _follow_pointer(model, model.generator, batch, reading.following)
        weights["pointer"] = places[None, None]
        masks["pointer"] = torch.ones_like(places, dtype=torch.bool)
    return Attention(
        source=text,
        pair=reading.pair,
        source_tokens=preprocessor.source_names(batch.source[0].tolist(), source),
        target_tokens=preprocessor.target_names(batch.target[0].tolist(), source),
        next_tokens=preprocessor.target_names(reading.following, source),
        output=preprocessor.decode(reading.output, source),
        finished=reading.finished,
        unknowns=source.ids.count(UNKNOWN),
        copied=copied,
        weights=weights,
        masks=masks,
    )


def _follow_pointer(
    model: Transformer, pointer: Pointer, batch: Batch, labels: list[int]
) -> tuple[Tensor, list[float]]:
    """Given that it wrote each label: where it stood, as (query, key), and whether it copied."""
    memory = model.encode(batch.source, batch.source_mask)
    vectors = model.decode(memory, batch.source_mask, batch.target, batch.target_mask)
    state = pointer.start(batch.source, memory, batch.source_mask)
    positions, writing = pointer.walk(vectors, batch.target, state)
    generating, copying = chances_of_writing(
        batch.labels.new_tensor([labels]), writing, state.source
    )

    standing = (positions * (generating + copying + LEAST_CHANCE))[0].sum(dim=1)  # over the states
    totals = standing.sum(dim=1)
    copied = (positions * copying)[0].sum(dim=(1, 2)) / totals
    return standing / totals.unsqueeze(1), copied.tolist()
