"""Train an encoder-decoder Transformer from a terminal and see what it does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transformer_cli.api import load, make_model
    from transformer_cli.model.masks import subsequent_mask

__all__ = ["load", "make_model", "subsequent_mask"]

_HOMES = {
    "load": "api",
    "make_model": "api",
    "subsequent_mask": "model.masks",
}


def __getattr__(name: str) -> Any:
    # On first use, because importing torch takes seconds and `--help` does not need it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
