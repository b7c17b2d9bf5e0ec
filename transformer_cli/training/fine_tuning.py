"""A parent's weights in a child that may have more tokens and more positions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from transformer_cli.model.generator import Generator
from transformer_cli.model.pointer import Pointer
from transformer_cli.model.transformer import Transformer
from transformer_cli.tasks.task import TrainingData
from transformer_cli.text.normalization import Normalizer
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.text.tokenizers import UNKNOWN, Tokenizer
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.progress import Checkpoint, Progress
from transformer_cli.training.trainer import Trainer
from transformer_cli.training.weights import base_model, copy_tensors, learned_tensors

HANDICAP = 3.0  # on a new token's logit


def starts_from(
    parents: Sequence[Transformer], preprocessor: Preprocessor, data: TrainingData
) -> list[Checkpoint | None]:
    """A first checkpoint for each member. `preprocessor` is that of the `parents`.

    A pretrained model gives no `parents`. Fresh adapters for it need no checkpoint.
    """
    if not parents and data.config.train.lora_rank:
        return [None] * data.config.train.ensemble_size
    if not parents:
        parents, preprocessor = [base_model(data.config, data.preprocessor)], data.preprocessor
    starts: list[Checkpoint | None] = []
    for member in range(data.config.train.ensemble_size):
        trainer = Trainer(data, Ranks("cpu"), member=member)
        parent = parents[member % len(parents)]
        if data.config.train.lora_rank:
            copy_tensors(learned_tensors(parent), learned_tensors(trainer.model), "The parent")
        else:
            _take_over_weights(trainer.model, data.preprocessor, parent, preprocessor)
        trainer.candidate.copy_(trainer.parameters.weights)
        starts.append(Checkpoint(Progress(is_pretrained=True), trainer.named_state))
    return starts


@torch.no_grad()
def _take_over_weights(
    model: Transformer, new: Preprocessor, parent: Transformer, old: Preprocessor
) -> None:
    """A new token starts as what the parent read in its place, so the outputs start the same."""
    assert isinstance(model.generator, Generator | Pointer)
    projection, weights = model.generator.projection, learned_tensors(parent)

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
