"""The one way to train: `fit` takes prepared data, and gives a scored model."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import Diverged, Interrupted
from transformer_cli.results import Environment
from transformer_cli.system.stopping import Stop
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.assessment import assess
from transformer_cli.training.distributed import LostRank, Ranks
from transformer_cli.training.hardware import Machine, set_up_hardware
from transformer_cli.training.loop import train_member
from transformer_cli.training.progress import Checkpoint, Job, Observer, all_of
from transformer_cli.training.workers import Workers


@dataclass(frozen=True)
class Fitted:
    translator: Translator  # the model, with its `result`
    checkpoints: list[Checkpoint]  # each member's last, from which it could be trained further
    environment: Environment


def fit(
    data: TrainingData,
    machine: Machine,
    starts: Sequence[Checkpoint | None],
    observer: Observer,
    stop: Stop,
    workers: Workers,
) -> Fitted:
    """`starts` has where each member begins. A lone model is an ensemble of one."""
    so_far = [start.progress for start in starts if start]
    steps = [start.progress.step if start else 0 for start in starts]
    observer.started(machine.environment, machine.parameters, steps)
    began = time.perf_counter() - max((progress.seconds for progress in so_far), default=0)

    precision = machine.environment.precision
    jobs = [Job(data, member, precision, start) for member, start in enumerate(starts)]
    checkpoints = _train_members(jobs, machine.ranks, observer, stop, workers)
    translator = assess(data, machine, checkpoints, seconds=time.perf_counter() - began)
    return Fitted(translator, checkpoints, machine.environment)


def _train_members(
    jobs: Sequence[Job], ranks: Ranks, observer: Observer, stop: Stop, workers: Workers
) -> list[Checkpoint]:
    """This process takes jobs from the front of the queue, and any workers from its back."""
    queue = deque(jobs)
    job: Job | None = queue.popleft()
    done: dict[int, Checkpoint] = {}
    try:
        with workers.helping(queue, ranks.device.type, observer, stop):
            while job:
                ranks.from_leader(job)  # torchrun's other ranks wait for it in `follow_leader`
                # The workers watch too, as their cue to pass on what their own members did.
                done[job.member] = train_member(job, ranks, all_of(observer, workers), stop)
                job = workers.job_for_this_process()
    except Interrupted:
        with suppress(LostRank):
            ranks.disconnect()
        raise
    ranks.dismiss()
    done |= workers.done
    return [done[member] for member in sorted(done)]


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
