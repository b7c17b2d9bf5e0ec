"""Train an encoder-decoder Transformer from a terminal and see what it does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transformer_cli.api.load import load
    from transformer_cli.api.make_model import make_model
    from transformer_cli.api.train import train
    from transformer_cli.data.puzzles import Puzzle
    from transformer_cli.model.masks import subsequent_mask
    from transformer_cli.model.positions import Order, Positions
    from transformer_cli.plugins import register_attention, register_positions, register_task

    __version__: str

__all__ = [
    "Order",
    "Positions",
    "Puzzle",
    "load",
    "make_model",
    "register_attention",
    "register_positions",
    "register_task",
    "subsequent_mask",
    "train",
]

_HOMES = {
    **{name: f"api.{name}" for name in ("load", "make_model", "train")},
    **dict.fromkeys(["register_attention", "register_positions", "register_task"], "plugins"),
    **dict.fromkeys(["Order", "Positions"], "model.positions"),
    "Puzzle": "data.puzzles",
    "subsequent_mask": "model.masks",
}


def __getattr__(name: str) -> Any:
    # On first use, because importing torch takes seconds and `--help` does not need it.
    if name == "__version__":
        return import_module("importlib.metadata").version("transformer-cli")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
