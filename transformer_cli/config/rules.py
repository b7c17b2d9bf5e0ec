"""How keys bear on one another: which have no effect, and which a later one replaces."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from transformer_cli.config.schema import DATA_KEYS, LAYOUT_KEYS, SPLITS, SYNTHETIC_KEYS, TEXT_KEYS


def _split_keys(split: str, *names: str) -> list[str]:
    return [f"task.{split}.{name}" for name in names]


# Keys on the left and keys on the right are two ways to say one thing.
ALTERNATIVES = [
    (["train.steps"], ["train.epochs"]),
    (["train.batch_size"], ["train.batch_tokens"]),
    *((_split_keys(split, "file"), _split_keys(split, "files")) for split in SPLITS),
    *(
        (_split_keys(split, "file", "files", *LAYOUT_KEYS), _split_keys(split, "source", "target"))
        for split in SPLITS
    ),
]


def replaced_keys(given: Collection[str]) -> Iterator[str]:
    """The keys of earlier layers, and the defaults, that a layer with these keys puts aside."""
    for left, right in ALTERNATIVES:
        for one, other in [(left, right), (right, left)]:
            yield from other if any(key in given for key in one) else []


def keys_about_earlier_files(given: Collection[str]) -> Iterator[str]:
    """What describes one corpus does not hold for the corpus that a later layer names."""
    for split in SPLITS:
        if any(key in given for key in _split_keys(split, "file", "files", "source", "target")):
            yield from _split_keys(split, *LAYOUT_KEYS)
            if split == "train":
                yield from (key for key in DATA_KEYS if key.startswith(("task.valid", "task.test")))
                yield "task.tokenized"


class Unused(NamedTuple):
    key: str
    because_of: str


def unused_keys(values: Mapping[str, object]) -> Iterator[Unused]:
    """`values` must hold the keys that make others pointless, such as `task.name`."""
    if values["task.name"] == "text":
        foreign = [key for key in SYNTHETIC_KEYS if key not in TEXT_KEYS]
    else:
        foreign = [key for key in TEXT_KEYS if key not in SYNTHETIC_KEYS]
        foreign += ["train.epochs", "train.batch_tokens", "train.shortlist"]
        foreign += ["train.folds", "train.hallucination", "train.lora_rank", "train.candidates"]
    yield from (Unused(key, "task.name") for key in foreign)
    if values["model.pointer"] in (False, "false"):
        for key in ("model.pointer_states", "model.token_dropout", "train.hallucination"):
            yield Unused(key, "model.pointer")
    if values["model.pointer"] in (True, "true"):
        yield Unused("train.shortlist", "model.pointer")
    if values["train.optimizer"] == "adamw":
        for key in ("train.muon_lr", "train.muon_momentum", "train.muon_iterations"):
            yield Unused(key, "train.optimizer")
    if values["train.best_by"] == "last" and values.get("train.patience") != "0":
        yield Unused("train.patience", "train.best_by")
