"""A parent's weights in a child that may have more tokens and more positions."""

import torch
from torch import Tensor

from transformer_cli.data import characters
from transformer_cli.data.codec import Codec
from transformer_cli.data.tokenizers import UNKNOWN, Tokenizer
from transformer_cli.model.transformer import Transformer
from transformer_cli.runs.folder import Run
from transformer_cli.runs.weights import learned_tensors, stored_model

HANDICAP = 3.0  # on a new token's logit


@torch.no_grad()
def take_over_weights(model: Transformer, codec: Codec, parent: Run) -> None:
    """A new token starts as what the parent read in its place, so the outputs start the same."""
    old = parent.read_codec()
    weights = learned_tensors(stored_model(parent, old))
    alphabet = dict.fromkeys(old.habits.alphabet) if old.habits else None
    rows: dict[Tensor, list[int]] = {
        model.generator.projection.weight: _rows(codec.target, old.target, None),
        model.decoder.embeddings.table.weight: _rows(codec.target, old.target, None),
        model.encoder.embeddings.table.weight: _rows(codec.source, old.source, alphabet),
    }
    # With one table for all three jobs, the bias must be that of the same stand-in.
    rows[model.generator.projection.bias] = rows[model.generator.projection.weight]
    for name, tensor in learned_tensors(model).items():
        inherited = weights[name]
        if inherited.shape != tensor.shape:  # tokens, or positions, which repeat the last
            last = len(inherited) - 1
            inherited = inherited[rows.get(tensor) or [min(n, last) for n in range(len(tensor))]]
        tensor.copy_(inherited)
    model.generator.projection.bias[len(old.target) :] -= HANDICAP


def _rows(new: Tokenizer, old: Tokenizer, alphabet: dict[str, None] | None) -> list[int]:
    ids = {token: index for index, token in enumerate(old.tokens)}
    added = new.tokens[len(old) :]
    read_as = (characters.nearest(token, alphabet) if alphabet else token for token in added)
    return [*range(len(old)), *(ids.get(token, UNKNOWN) for token in read_as)]
