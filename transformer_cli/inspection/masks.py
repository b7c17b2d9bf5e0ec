"""The masks that the model's attention receives for a padded batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from transformer_cli.data.batches import make_batch
from transformer_cli.data.examples import Pair
from transformer_cli.decoding.translator import Translator
from transformer_cli.inspection.taps import watch_forward


@dataclass(frozen=True)
class Masks:
    source_tokens: list[list[str]]  # [sentence][position]
    target_tokens: list[list[str]]
    encoder: list[list[list[int]]]  # [sentence][query][key]; 1 = may attend
    decoder: list[list[list[int]]]
    cross: list[list[list[int]]]
    shapes: dict[str, list[int]]  # as the model is given them, before they are broadcast
    hides: dict[str, list[str]]  # what each kind of mask is set to hide


@torch.inference_mode()
def read_masks(translator: Translator, pairs: Sequence[Pair]) -> Masks:
    batch = make_batch(pairs, translator.device)
    first = {kind: layers[0] for kind, layers in watch_forward(translator.model, batch).items()}
    config = translator.model.config
    source, target = ([f"{side} padding"] * config.padding_mask for side in ("source", "target"))
    return Masks(
        hides={
            "encoder": source,
            "decoder": ["the future"] * config.causal_mask + target,
            "cross": source,
        },
        source_tokens=[translator.codec.source.names(row) for row in batch.source.tolist()],
        target_tokens=[translator.codec.target.names(row) for row in batch.target.tolist()],
        shapes={kind: list(call.mask[:, 0].shape) for kind, call in first.items()},
        **{
            kind: call.mask.expand_as(call.weights)[:, 0].int().tolist()
            for kind, call in first.items()
        },
    )
