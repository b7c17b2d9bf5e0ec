"""Train an encoder-decoder Transformer from a terminal and see what it does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from transformer_cli.system.machine import set_up_libraries

if TYPE_CHECKING:
    from transformer_cli.api.experiments import compare, sweep
    from transformer_cli.api.functions import fill, load, make_model, train
    from transformer_cli.model.masks import subsequent_mask
    from transformer_cli.model.positions import Order, Positions
    from transformer_cli.plugins.registering import (
        register_attention,
        register_positions,
        register_task,
    )
    from transformer_cli.tasks.puzzles import Puzzle

    __version__: str

__all__ = [
    "Order",
    "Positions",
    "Puzzle",
    "compare",
    "fill",
    "load",
    "make_model",
    "register_attention",
    "register_positions",
    "register_task",
    "subsequent_mask",
    "sweep",
    "train",
]

_HOMES = {
    "api.experiments": ["compare", "sweep"],
    "api.functions": ["fill", "load", "make_model", "train"],
    "model.masks": ["subsequent_mask"],
    "model.positions": ["Order", "Positions"],
    "plugins.registering": ["register_attention", "register_positions", "register_task"],
    "tasks.puzzles": ["Puzzle"],
}

set_up_libraries()  # here, because it must come before any import of torch


def __getattr__(name: str) -> Any:
    # On first use, because importing torch takes seconds and `--help` does not need it.
    if name == "__version__":
        return import_module("importlib.metadata").version("transformer-cli")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
