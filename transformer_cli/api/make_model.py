"""The tutorials' way to build a model."""

from transformer_cli.api.arguments import checked_as_key
from transformer_cli.errors import InputError
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.transformer import Transformer
from transformer_cli.runs.weights import check_parts


def make_model(
    src_vocab: int,
    tgt_vocab: int,
    d_model: int = 512,
    d_ff: int = 2048,
    h: int = 8,
    dropout: float = 0.1,
    *,
    learned_positions: int = 512,
    **settings: object,
) -> Transformer:
    """The tutorials' call, for fresh weights. `settings` are other keys of a config's `model`."""
    sizes = {"src_vocab": src_vocab, "tgt_vocab": tgt_vocab, "learned_positions": learned_positions}
    src_vocab, tgt_vocab, learned_positions, h = (
        checked_as_key(name, size, "model.heads") for name, size in (sizes | {"h": h}).items()
    )
    given = {"quiet_start": False, **settings, "d_model": d_model, "d_ff": d_ff, "dropout": dropout}
    if given.get("inner_dropout") is None:
        given["inner_dropout"] = "auto"
    checked = {name: checked_as_key(name, value, f"model.{name}") for name, value in given.items()}
    config = ModelConfig(**checked | {"heads": h})
    check_parts(config)
    if config.tie_embeddings and src_vocab != tgt_vocab:
        raise InputError("`tie_embeddings` needs one vocabulary for source and target.")
    target = None if src_vocab == tgt_vocab else tgt_vocab
    return Transformer(config, src_vocab, target, learned_positions)
