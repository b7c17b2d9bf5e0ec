"""Our Transformer with a checkpoint's weights.

Most tensors are used just where they lie in the file, which the system maps into memory. So
nothing is drawn at random, and little is copied.
"""

import hashlib
import pickle
import re
import unicodedata
import zipfile
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from transformer_cli.errors import InputError
from transformer_cli.model.building import WithoutWeights, assemble
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.transformer import Transformer
from transformer_cli.model.vocabulary import Vocabulary
from transformer_cli.pretrained.checkpoint import Checkpoint
from transformer_cli.pretrained.hub import CONFIG
from transformer_cli.text.tokenizers import PAD, Tokenizer

OUTPUT_BIAS = "generator.projection.bias"
# Their one row for <pad> and <s> is two of ours. This keeps it from being counted twice.
PAD_HANDICAP = 30.0
# How much of an added character's vector is new. Stored adapters count on this value.
NOVELTY = 0.5
LAYER = re.compile(r"(encoder|decoder)\.(?:block|layers)\.(\d+)\.")  # in a tensor's name


def pretrained_model(
    checkpoint: Checkpoint, config: ModelConfig | None = None, tokenizer: Tokenizer | None = None
) -> Transformer:
    """`config` may differ from the checkpoint's in what has no weights, such as dropout.
    `tokenizer` may have characters that were added for tuning."""
    config = config or ModelConfig(**checkpoint.settings)
    theirs: dict[str, Tensor] = {}
    for path in checkpoint.weight_files:
        theirs |= _read_tensors(checkpoint, path)
    with checkpoint.files.reading(checkpoint.weight_files[0].name):
        ours = checkpoint.family.renamed(theirs)
    _check_nothing_is_left_over(checkpoint, theirs, len(ours[OUTPUT_BIAS]))

    size = len(tokenizer or checkpoint.tokenizers[0])
    with WithoutWeights():
        model = assemble(config, Vocabulary(size, size, is_shared=True), longest=0)
    # A tied table is one parameter under several names, and is replaced under each by one.
    filled: dict[Tensor, nn.Parameter] = {}
    for name, empty in list(model.named_parameters(remove_duplicate=False)):
        if empty not in filled:
            with checkpoint.files.reading(checkpoint.weight_files[0].name):
                tensor = ours[name]
                if name.endswith(("table.weight", "projection.weight", OUTPUT_BIAS)):
                    tensor = _in_our_order(tensor, checkpoint, tokenizer)
            if tensor.shape != empty.shape:
                raise InputError(f"{checkpoint.name}: {name} does not fit the model's config.")
            filled[empty] = nn.Parameter(tensor)
        owner, _, attribute = name.rpartition(".")
        model.get_submodule(owner).register_parameter(attribute, filled[empty])
    model.get_parameter(OUTPUT_BIAS).data[PAD] -= PAD_HANDICAP
    return model


def _read_tensors(checkpoint: Checkpoint, path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            tensors = load_file(path)
        elif not zipfile.is_zipfile(path):
            raise InputError(
                f"{path.name} of {checkpoint.name} is damaged, or from before torch 1.6, which "
                "torch no longer opens safely. Use a revision that has model.safetensors."
            )
        else:  # `weights_only` refuses a pickle that holds anything but tensors and plain data
            tensors = torch.load(path, "cpu", weights_only=True, mmap=True)
        return {name: tensor.float() for name, tensor in tensors.items()}
    except pickle.UnpicklingError:
        raise checkpoint.files.damaged(path.name, "it holds something other than tensors") from None
    except SafetensorError, AttributeError, EOFError, LookupError, OSError, RuntimeError:
        raise checkpoint.files.damaged(path.name) from None


def _check_nothing_is_left_over(checkpoint: Checkpoint, names: Iterable[str], tokens: int) -> None:
    """A model without its last layers or tokens would run, and write rubbish."""
    for layer in filter(None, map(LAYER.search, names)):
        stack, number = layer[1], int(layer[2])
        if number >= (stated := checkpoint.settings[f"{stack}_layers"]):
            cause = f"the weights have more {stack} layers than its {stated}"
            raise checkpoint.files.damaged(CONFIG, cause)
    if tokens > (stated := len(checkpoint.sides[0].tokens)):
        raise checkpoint.files.damaged(CONFIG, f"the weights have more tokens than its {stated:,}")


def _in_our_order(table: Tensor, checkpoint: Checkpoint, tokenizer: Tokenizer | None) -> Tensor:
    """An added character starts as the letter under its accent, or as <unk>, and is then moved
    in a direction of its own, so that the model can learn to tell them apart."""
    rows, known = checkpoint.sides[0].rows, checkpoint.tokenizers[0]
    added = tokenizer.tokens[len(known) :] if tokenizer else []
    nearest = [known.id_of(unicodedata.normalize("NFD", token)[0]) for token in added]
    table = table.index_select(0, torch.tensor(rows + [rows[index] for index in nearest]))
    if table.dim() == 2:
        for row, token in zip(table[len(known) :], added, strict=True):
            size = row.square().mean().sqrt()
            row.mul_((1 - NOVELTY**2) ** 0.5).add_(NOVELTY * size * _direction(token, len(row)))
    return table


def _direction(token: str, width: int) -> Tensor:
    """Signs that follow from the token alone, and so need not be stored."""
    noise = hashlib.shake_128(token.encode()).digest(width)
    return torch.tensor([1.0 if byte % 2 else -1.0 for byte in noise])
