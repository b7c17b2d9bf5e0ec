"""The attention weights behind one sentence's output."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from transformer_cli import limits
from transformer_cli.data.batches import make_batch
from transformer_cli.data.examples import Pair
from transformer_cli.data.tokenizers import END, UNKNOWN
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.inspection.sentences import source_to_inspect, target_to_inspect
from transformer_cli.inspection.taps import watch_forward

Weights = list[list[list[list[float]]]]  # [layer][head][query][key]


@dataclass(frozen=True)
class AttentionMap:
    title: str
    queries: list[str]
    keys: list[str]
    weights: list[list[float | None]]  # [query][key]; None where masked


@dataclass(frozen=True)
class Attention:
    source: str
    source_tokens: list[str]
    target_tokens: list[str]  # what the decoder read
    next_tokens: list[str]  # what follows each of those
    output: str
    output_ids: list[int]
    finished: bool
    unknowns: int
    weights: dict[str, Tensor]  # by kind: (layer, head, query, key)
    masks: dict[str, Tensor]  # by kind: (query, key)

    @property
    def encoder(self) -> Weights:
        return self.weights["encoder"].tolist()

    @property
    def decoder(self) -> Weights:
        return self.weights["decoder"].tolist()

    @property
    def cross(self) -> Weights:
        return self.weights["cross"].tolist()

    def labels(self, kind: str) -> tuple[list[str], list[str]]:
        """Of the queries and of the keys."""
        steps = [f"{a} → {b}" for a, b in zip(self.target_tokens, self.next_tokens, strict=True)]
        queries = self.source_tokens if kind == "encoder" else steps
        return queries, self.target_tokens if kind == "decoder" else self.source_tokens

    def narrowed(self, kind: str, layer: int | None, head: int | None) -> Tensor:
        """The chosen weights, still as (layer, head, query, key)."""
        weights = self.weights[kind]
        for axis, (option, index) in enumerate([("layer", layer), ("head", head)]):
            if index is not None:
                if not 0 <= index < weights.size(axis):
                    raise InputError(
                        f"--{option} is {index}, but {kind} attention has {option}s "
                        f"0 to {weights.size(axis) - 1}."
                    )
                weights = weights.narrow(axis, index, 1)
        return weights

    def maps(self, kind: str, layer: int | None, head: int | None) -> Iterator[AttentionMap]:
        """A map for each head of a chosen layer, or else for each layer."""
        queries, keys = self.labels(kind)
        for number, heads in enumerate(self.narrowed(kind, layer, head), start=layer or 0):
            if layer is None and head is None:
                shown = {"mean of heads": heads.mean(dim=0)}
            else:
                shown = {f"head {n}": weights for n, weights in enumerate(heads, start=head or 0)}
            for name, weights in shown.items():
                rows = zip(weights.tolist(), self.masks[kind].tolist(), strict=True)
                cells = [
                    [w if seen else None for w, seen in zip(*row, strict=True)] for row in rows
                ]
                yield AttentionMap(f"layer {number}, {name}", queries, keys, cells)


@torch.inference_mode()
def read_attention(
    translator: Translator, text: str, target: str | None, longest: int = limits.INSPECTED_TOKENS
) -> Attention:
    """The decoder reads `target`, or else the model's own greedy output."""
    source = source_to_inspect(translator, text, "the text")
    if target is None:
        limit = min(translator.output_limit(source.ids, Search()), longest + 1)
        [[(output, _, finished)]] = translator.searcher.search([source.ids], [limit], Search())
    else:
        output, finished = target_to_inspect(translator, target, source, "--target"), True
    return attention_over(translator, text, output, finished)


@torch.inference_mode()
def attention_over(
    translator: Translator, text: str, output: list[int], finished: bool
) -> Attention:
    codec, device = translator.codec, translator.device
    source = codec.encode_source(text, "the text")
    following = [*output, END] if finished else output
    batch = make_batch([Pair(source.ids, following[:-1])], device)
    calls = watch_forward(translator.model, batch)
    return Attention(
        source=text,
        source_tokens=codec.source.names(batch.source[0].tolist()),
        target_tokens=codec.target.names(batch.target[0].tolist()),
        next_tokens=codec.target.names(following),
        output=codec.decode(output, source),
        output_ids=output,
        finished=finished,
        unknowns=source.ids.count(UNKNOWN),
        weights={
            kind: torch.cat([layer.weights for layer in layers]) for kind, layers in calls.items()
        },
        masks={
            kind: layers[0].mask.expand_as(layers[0].weights)[0, 0]
            for kind, layers in calls.items()
        },
    )
