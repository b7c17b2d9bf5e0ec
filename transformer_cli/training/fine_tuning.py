"""A parent's weights in a child that may have more tokens and more positions."""

import torch
from torch import Tensor

from transformer_cli.model.generator import Generator
from transformer_cli.model.pointer import Pointer
from transformer_cli.model.transformer import Transformer
from transformer_cli.runs.members import Member
from transformer_cli.runs.weights import learned_tensors, stored_model
from transformer_cli.text.normalization import Normalizer
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.text.tokenizers import UNKNOWN, Tokenizer

HANDICAP = 3.0  # on a new token's logit


@torch.no_grad()
def take_over_weights(model: Transformer, new: Preprocessor, parent: Member) -> None:
    """A new token starts as what the parent read in its place, so the outputs start the same."""
    assert isinstance(model.generator, Generator | Pointer)
    old, projection = parent.run.read_preprocessor(), model.generator.projection
    weights = learned_tensors(stored_model(parent, old))
    target_rows = _parents_rows(new.target, old.target, None)
    source_rows = _parents_rows(new.source, old.source, old.rules.normalization)
    rows: dict[Tensor, list[int]] = {
        projection.weight: target_rows,
        model.decoder.embeddings.table.weight: target_rows,
        model.encoder.embeddings.table.weight: source_rows,
    }
    # With one table for all three jobs, the bias must be that of the same stand-in.
    rows[projection.bias] = rows[projection.weight]
    if isinstance(model.generator, Pointer):
        rows[model.generator.source_projection.weight] = target_rows

    for name, tensor in learned_tensors(model).items():
        inherited = weights[name]
        if tensor in rows:
            inherited = inherited[rows[tensor]]
        elif inherited.shape != tensor.shape:  # new learned positions repeat the last
            inherited = inherited[[min(n, len(inherited) - 1) for n in range(len(tensor))]]
        tensor.copy_(inherited)
    projection.bias[len(old.target) :] -= HANDICAP


def _parents_rows(new: Tokenizer, old: Tokenizer, normalizer: Normalizer | None) -> list[int]:
    added = new.tokens[len(old) :]
    if not normalizer:
        return [*range(len(old)), *[UNKNOWN] * len(added)]
    return [*range(len(old)), *(old.id_of(normalizer.nearest(token)) for token in added)]
