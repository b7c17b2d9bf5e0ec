"""Further processes that train an ensemble's members, one for each spare core. It needs no torch.

A model this small keeps only one core busy. Each process takes the next member whose lock is free,
so if a worker is slow to start or fails, the main process just trains more of them itself.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from transformer_cli.config.schema import TrainConfig
from transformer_cli.provenance import registry
from transformer_cli.system.cores import usable_cores
from transformer_cli.training.planning import Plan
from transformer_cli.training.ranks import rank_and_count


def cores_for(train: TrainConfig) -> int:
    return usable_cores() if train.threads == "auto" else train.threads


def threads_per_member(train: TrainConfig) -> int:
    return max(1, cores_for(train) // train.ensemble_size)


class Workers:
    def __init__(self, count: int) -> None:
        """They import torch while this process does, and then wait to be told of the run."""
        command = [sys.executable, "-P", "-m", "transformer_cli.training.worker_main"]
        quiet = subprocess.DEVNULL  # whatever goes wrong there, this process meets and reports
        self._processes = [
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
            for _ in range(count)
        ]
        self._are_training = False

    def start_on(self, folder: Path, device: str) -> None:
        self._are_training = True
        briefing = json.dumps({"folder": os.fspath(folder), "device": device}) + "\n"
        for process in self._processes:
            assert process.stdin
            with suppress(OSError):
                process.stdin.write(briefing.encode())
                process.stdin.flush()

    def all_done(self) -> None:
        self._are_training = False

    def close(self) -> None:
        """The end of its input tells a worker to save and stop. It hears that after a kill too."""
        for process in self._processes:
            assert process.stdin
            with suppress(OSError):
                process.stdin.close()
            if not self._are_training:
                process.kill()
        for process in self._processes:
            process.wait()


@contextmanager
def workers_for(plan: Plan) -> Iterator[Workers]:
    train = plan.data.config.train
    # A worker has no plug-ins and cannot read a pipe again. Under torchrun, no core is spare.
    can_help = plan.origin.files_digest is not None and not registry.PARTS
    processes = min(train.ensemble_size, cores_for(train))
    is_wanted = can_help and not plan.is_finished and rank_and_count()[1] == 1
    workers = Workers(processes - 1 if is_wanted else 0)
    try:
        yield workers
    finally:
        workers.close()
