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

ROUNDS = 3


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

    def full_mask(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
        return torch.ones(shape, dtype=torch.bool, device=device)

    def with_masks() -> AbstractContextManager:
        steppers.nothing_hidden = lambda *given: masks.nothing_hidden(*given)
        return patch.object(masks, "nothing_hidden", full_mask)

    def kernel(is_used: bool) -> Callable[[], AbstractContextManager]:
        return lambda: patch.object(attention, "_cpu_kernel_is_faster", lambda *_: is_used)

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
        "no mask in a cached step": (decode(1), with_masks),
        "fused attention, one sentence": (decode(1), kernel(False)),
        "the formula for short sentences": (train, kernel(True)),
    }
    print(json.dumps({name: ratio(*trick) for name, trick in tricks.items()}))


if __name__ == "__main__":
    main()
