"""Training each member of a run to its end. A lone model is an ensemble of one."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, field

from transformer_cli.errors import Interrupted
from transformer_cli.runs.claiming import Busy, locked
from transformer_cli.runs.folder import LENGTH_KEYS, Run
from transformer_cli.runs.members import Member, members_of, write_metrics
from transformer_cli.system.stopping import Stop
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.assisting import brief_other_ranks
from transformer_cli.training.checkpoint import Progress, load_checkpoint
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.observer import Observer
from transformer_cli.training.trainer import Trainer, is_over

POLL_SECONDS = 0.02


@dataclass
class MemberTraining:
    data: TrainingData
    ranks: Ranks
    precision: str
    stop: Stop
    observer: Observer = field(default_factory=Observer)

    def trainer(self, member: int) -> Trainer:
        return Trainer(self.data, self.ranks, self.precision, self.observer, self.stop, member)

    def finish_all(self, run: Run, first: Trainer) -> list[Progress]:
        """`first` is member 0's. Those that a worker has taken are waited for."""
        done = {0: self.finish(Member(run, 0), first, wait=True)}
        # First train each member that is free, and then wait for those that a worker has.
        for wait in (False, True):
            for member in members_of(run):
                try:
                    done[member.index] = done.get(member.index) or self.finish(member, wait=wait)
                except Busy:
                    continue
        return [done[index] for index in sorted(done)]

    def finish(
        self, member: Member, trainer: Trainer | None = None, wait: bool = False
    ) -> Progress:
        """Raises Busy if another process has that member, unless told to wait for it."""
        has_own_folder = member.folder != member.run.store  # the caller holds the run's own lock
        while True:
            try:
                with locked(member.folder) if has_own_folder else nullcontext():
                    return self._train(member, trainer)
            except Busy:
                if not wait:
                    raise
            if self.stop.signal:
                raise Interrupted(self.stop.signal, "Stopped, and saved each member.")
            time.sleep(POLL_SECONDS)

    def _train(self, member: Member, trainer: Trainer | None) -> Progress:
        if not trainer:
            progress = _with_extensions(load_checkpoint(member), member.run)
            if is_over(progress, self.data) and progress.is_validated and member.weights.exists():
                return progress
            trainer = self.trainer(member.index)
        progress = load_checkpoint(member, trainer.named_state)
        trainer.progress = progress = _with_extensions(progress, member.run)
        write_metrics(member.folder, progress.metrics)
        member.drop_snapshots_after(progress.step)
        brief_other_ranks(trainer, member.index)
        self.observer.member_started(member, progress)
        trainer.fit(member)
        return progress


def _with_extensions(progress: Progress, run: Run) -> Progress:
    """After an extension, early stopping counts afresh."""
    extensions = sum(change.key in LENGTH_KEYS for change in run.record.changes)
    if extensions > progress.extensions:
        progress.extensions, progress.stale_validations = extensions, 0
    return progress
