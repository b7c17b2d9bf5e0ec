"""The masks that the model's attention receives for a padded batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from transformer_cli.data.batches import make_batch
from transformer_cli.decoding.translator import Translator
from transformer_cli.inspection.recording import watch_forward
from transformer_cli.model.config import ModelConfig
from transformer_cli.text.pairs import Pair


@dataclass(frozen=True)
class Masks:
    source_tokens: list[list[str]]  # [sentence][position]
    target_tokens: list[list[str]]
    encoder: list[list[list[int]]]  # [sentence][query][key]; 1 = may attend
    decoder: list[list[list[int]]]
    cross: list[list[list[int]]]  # empty without cross-attention
    shapes: dict[str, list[int]]  # as the model is given them, before they are broadcast
    hides: dict[str, list[str]]  # what each kind of mask is set to hide


@torch.inference_mode()
def read_masks(translator: Translator, pairs: Sequence[Pair], extra_padding: int = 0) -> Masks:
    batch = make_batch(pairs, translator.device, extra_padding)
    first = {kind: layers[0] for kind, layers in watch_forward(translator.model, batch).items()}
    cells = {
        kind: call.mask.expand_as(call.weights)[:, 0].int().tolist() for kind, call in first.items()
    }
    preprocessor = translator.preprocessor
    return Masks(
        source_tokens=[preprocessor.source.names(row) for row in batch.source.tolist()],
        target_tokens=[preprocessor.target.names(row) for row in batch.target.tolist()],
        encoder=cells["encoder"],
        decoder=cells["decoder"],
        cross=cells.get("cross", []),
        shapes={kind: list(call.mask[:, 0].shape) for kind, call in first.items()},
        hides={kind: _hidden_by(kind, translator.config.model) for kind in first},
    )


def _hidden_by(kind: str, config: ModelConfig) -> list[str]:
    hidden = ["the future"] if kind == "decoder" and config.causal_mask else []
    if config.padding_mask:
        hidden.append("target padding" if kind == "decoder" else "source padding")
    if config.window and kind != "cross":
        hidden.append(f"what is over {config.window} away")
    return hidden
