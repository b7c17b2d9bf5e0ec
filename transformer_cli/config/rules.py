"""Which keys have no effect, given the others. No such key is accepted in silence."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from transformer_cli.config.schema import SPLITS, SYNTHETIC_KEYS, TEXT_KEYS
from transformer_cli.synthetic import PUZZLES

# Keys on the left and keys on the right are two ways to say one thing.
ALTERNATIVES = [
    (["train.steps"], ["train.epochs"]),
    (["train.batch_size"], ["train.batch_tokens"]),
    *(
        (
            [f"task.{split}.{key}" for key in ("file", "columns", "header", "quoted")],
            [f"task.{split}.{key}" for key in ("source", "target")],
        )
        for split in SPLITS
    ),
]


class Unused(NamedTuple):
    key: str
    because_of: str


def unused_keys(values: Mapping[str, object]) -> Iterator[Unused]:
    """`values` must hold `task.name`, `train.optimizer` and `train.best_by`."""
    name = str(values["task.name"])
    if name == "text":
        foreign = [key for key in SYNTHETIC_KEYS if key not in TEXT_KEYS]
    else:
        foreign = [key for key in TEXT_KEYS if key not in SYNTHETIC_KEYS]
        foreign += ["train.epochs", "train.batch_tokens", "train.shortlist"]
        foreign += [] if PUZZLES[name].uses_symbols else ["task.symbols"]
    yield from (Unused(key, "task.name") for key in foreign)
    if values["train.optimizer"] == "adamw":
        yield from (Unused(f"train.muon_{key}", "train.optimizer") for key in ("lr", "momentum"))
    if values["train.best_by"] == "last":
        yield Unused("train.patience", "train.best_by")
