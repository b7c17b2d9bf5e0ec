"""One head's arithmetic, from its vectors to its output, as a course works it on the board."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from transformer_cli.data.batches import make_batch
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError, excerpt
from transformer_cli.inspection.attention import Attention
from transformer_cli.inspection.recording import attention_blocks, recording, recording_outputs

Rows = list[list[float]]

LOWEST_SCORE = torch.finfo(torch.float32).min  # what `attention` gives a hidden key
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Worked:
    """The forward pass gave every table but `products` and `scaled`, which it never keeps."""

    kind: str
    layer: int
    head: int
    query_tokens: list[str]
    key_tokens: list[str]
    unturned_queries: Rows | None  # where the position scheme turns them, as `rotary` does
    unturned_keys: Rows | None
    queries: Rows  # [query][d_k]
    keys: Rows  # [key][d_k]
    values: Rows  # [key][d_k]
    products: Rows  # [query][key], as are the next five
    scaled: Rows
    bias: Rows | None  # where the position scheme adds one
    mask: list[list[int]]  # 1 = may attend
    scores: Rows | None  # what the softmax got. None if a user's attention has no softmax.
    weights: Rows
    outputs: Rows  # [query][d_k]
    divisor: float  # √d_k, or 1 with the scaling taken out
    follows_formula: bool  # False if a plug-in or an edit computes something else


@torch.inference_mode()
def work_head(
    translator: Translator,
    attention: Attention,
    kind: str | None,
    layer: int | None,
    head: int | None,
) -> Worked:
    """Runs the model on what `attention` read, and listens to one head: by default, the first."""
    kind = kind or ("cross" if "cross" in attention.weights else "decoder")
    layer, head, model = layer or 0, head or 0, translator.model
    if kind not in ("encoder", "decoder", "cross"):
        raise InputError(
            f"`kind` is {excerpt(kind)}, but only encoder, decoder and cross attention have "
            "queries, keys and values."
        )
    attention.narrowed(kind, layer, head)  # refuses a head that the model lacks
    block = attention_blocks(model)[kind][layer]
    with recording(model) as calls, recording_outputs(block) as made_by:
        model(*make_batch([attention.pair], translator.device).inputs)
    call = calls[kind][layer]

    def of_head(tensor: Tensor) -> Tensor:
        """From (batch, heads, rows, columns), where any of those may be left to broadcasting."""
        return tensor.expand_as(call.weights)[0, head]

    def unturned(name: str, turned: Tensor) -> Rows | None:
        if name not in made_by:  # an edit may make them in another way
            return None
        vectors = block.split_heads(made_by[name])[0, head]
        keeps_lengths = _agree(vectors.norm(dim=1), turned.norm(dim=1))
        return vectors.tolist() if keeps_lengths and not torch.equal(vectors, turned) else None

    queries, keys, values = call.query[0, head], call.key[0, head], call.value[0, head]
    mask, weights, outputs = of_head(call.mask), call.weights[0, head], call.output[0, head]
    bias = None if call.bias is None else of_head(call.bias)
    scores = None
    if call.scores is not None and call.scores.shape == call.weights.shape:
        scores = call.scores[0, head].clamp(min=LOWEST_SCORE)  # JSON has no minus infinity

    divisor = math.sqrt(queries.size(1)) if model.config.scale_attention else 1.0
    products = queries @ keys.T
    scaled = products / divisor
    expected_scores = scaled if bias is None else scaled + bias
    follows_formula = (
        scores is not None
        and _agree(expected_scores[mask], scores[mask])
        and _agree(scores.softmax(dim=1) * mask, weights)
        and _agree(weights @ values, outputs)
    )
    return Worked(
        kind,
        layer,
        head,
        *attention.labels(kind),
        unturned_queries=unturned("query", queries),
        unturned_keys=unturned("key", keys),
        queries=queries.tolist(),
        keys=keys.tolist(),
        values=values.tolist(),
        products=products.tolist(),
        scaled=scaled.tolist(),
        bias=None if bias is None else bias.tolist(),
        mask=mask.int().tolist(),
        scores=None if scores is None else scores.tolist(),
        weights=weights.tolist(),
        outputs=outputs.tolist(),
        divisor=divisor,
        follows_formula=follows_formula,
    )


def _agree(one: Tensor, other: Tensor) -> bool:
    return torch.allclose(one, other, rtol=TOLERANCE, atol=TOLERANCE)
