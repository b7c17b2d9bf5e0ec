"""The one way to train: `fit` takes prepared data, and gives a scored model."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import Diverged, Interrupted
from transformer_cli.results import Environment
from transformer_cli.system.stopping import Stop
from transformer_cli.training.assessment import assess
from transformer_cli.training.candidate import Candidate
from transformer_cli.training.choosing import choose
from transformer_cli.training.distributed import LostRank, Ranks
from transformer_cli.training.hardware import set_up_hardware
from transformer_cli.training.loop import train_member
from transformer_cli.training.progress import Checkpoint, Observer
from transformer_cli.training.workers import Workers


@dataclass(frozen=True)
class Fitted:
    kept: int  # which of the candidates it is
    translator: Translator  # the model, with its `result`
    checkpoints: list[Checkpoint]  # each member's last, from which it could be trained further
    environment: Environment


def fit(candidates: Sequence[Candidate], stop: Stop, workers: Workers) -> Fitted:
    """Trains the first candidate, and any others that it takes to find the best."""
    first, ranks = candidates[0], candidates[0].ranks
    began = time.perf_counter()
    try:
        first.begin()
        began -= first.seconds_so_far
        first.train(stop, workers)
        kept, scores, luck = choose(candidates, stop, workers)
    except Interrupted:
        with suppress(LostRank):
            ranks.disconnect()
        raise
    finally:
        workers.close()
    ranks.dismiss()
    translator = assess(kept, scores, luck, seconds=time.perf_counter() - began)
    return Fitted(candidates.index(kept), translator, kept.checkpoints, kept.environment)


def follow_leader(device: str, stop: Stop) -> int:
    """What the other ranks of torchrun do. Rank 0 reports any failure; they give an exit status."""
    ranks, status = Ranks(device), 0
    try:
        ranks.connect()
        while not status and (job := ranks.from_leader()):
            set_up_hardware(job.data, ranks)
            try:
                train_member(job, ranks, Observer(), stop)
            except Interrupted as error:
                status = error.exit_status
        ranks.disconnect()
    except (Diverged, LostRank) as error:
        return error.exit_status
    return status
