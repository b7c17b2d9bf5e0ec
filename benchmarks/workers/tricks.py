"""What each small speed trick is worth: the time without it, over the time with it."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from unittest.mock import patch

import torch
from common import COMMON_MODEL, data_of, our_trainer, timed

from transformer_cli.decoding import steppers, torch_backend
from transformer_cli.decoding.options import Search
from transformer_cli.fast import attention, dropout, threads
from transformer_cli.model import masks
from transformer_cli.training.loss import summed_loss
from transformer_cli.training.validation import Validator

ROUNDS = 5


def ratio(work: Callable[[], object], without: Callable[[], AbstractContextManager]) -> float:
    """They take turns, and the fastest round of each counts."""
    with_it, without_it = [], []
    for _ in range(ROUNDS):
        with_it.append(timed(work)[0])
        with without():
            without_it.append(timed(work)[0])
    return round(min(without_it) / min(with_it), 3)


def main() -> None:
    trainer = our_trainer(data_of(COMMON_MODEL, "train.shortlist=0", "model.dropout=0.1"))
    translator = Validator(trainer).translator
    sources = [example.source for example in trainer.data.validation]

    def train() -> None:
        trainer.model.train()
        for step in (1, 2):
            trainer.step(step)

    def decode(count: int, beam: int = 1) -> Callable[[], object]:
        def work() -> object:
            trainer.model.eval()
            return translator.search(sources[:count], Search(beam=beam, max_length=16))

        return work

    def one_by_one() -> None:
        for _ in range(20):
            decode(1)()

    def full_mask(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
        return torch.ones(shape, dtype=torch.bool, device=device)

    def with_masks() -> AbstractContextManager:
        steppers.nothing_hidden = lambda *given: masks.nothing_hidden(*given)
        return patch.object(masks, "nothing_hidden", full_mask)

    def with_formula() -> AbstractContextManager:
        def formula(*given: torch.Tensor) -> torch.Tensor:
            query, key, value, mask, bias, _ = given
            return attention.attention(query, key, value, mask, bias)[0]

        return patch.object(attention, "_kernel", formula)

    tricks = {
        "chunked loss": (train, lambda: patch.object(trainer, "loss", summed_loss)),
        "dropout": (
            train,
            lambda: patch.object(dropout.Dropout, "forward", torch.nn.Dropout.forward),
        ),
        "top-k": (decode(64, 5), lambda: patch.object(steppers, "top_k", torch.topk)),
        "shared memory": (
            decode(64, 5),
            lambda: patch.object(torch_backend, "is_fused", lambda _: False),
        ),
        "a batch for each core": (decode(512), lambda: patch.object(threads, "MOST_WORKERS", 1)),
        "no mask in a cached step": (one_by_one, with_masks),
        "fused attention, one sentence": (one_by_one, with_formula),
        "keys first": (train, lambda: patch.object(attention, "_is_short", lambda *_: False)),
    }
    print(json.dumps({name: ratio(*trick) for name, trick in tricks.items()}))


if __name__ == "__main__":
    main()
