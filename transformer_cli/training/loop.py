"""The training loop of one model: step, validate, checkpoint. The step itself is in trainer.py."""

import math
import time
from contextlib import suppress

import torch

from transformer_cli.errors import Diverged, Interrupted, without_tricks
from transformer_cli.results import MetricsRow
from transformer_cli.system.stopping import Abandoned, Stop
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.progress import Checkpoint, Job, Observer, Progress
from transformer_cli.training.schedule import (
    is_learned,
    rate_factor,
    snapshot_steps,
    steps_between_validations,
)
from transformer_cli.training.trainer import Trainer
from transformer_cli.training.validation import Validator, is_better
from transformer_cli.training.weights import copy_tensors

GPU_STEPS_BETWEEN_READINGS = 50  # reading the loss makes the host wait for the GPU


def train_member(job: Job, ranks: Ranks, observer: Observer, stop: Stop) -> Checkpoint:
    """Trains to the end, and gives the last checkpoint. After a stop it raises Interrupted."""
    trainer = Trainer(job.data, ranks, job.precision, stop, job.member)
    # The score of an untuned model is worth its time once, but not for each fold.
    progress = Progress(is_pretrained=bool(job.data.config.base) and trainer.train.folds == 1)
    if job.start:
        copy_tensors(job.start.tensors, trainer.named_state, "The checkpoint")
        progress = job.start.progress.model_copy(deep=True)
    if trainer.lost_tricks and job.member == 0:  # the members are alike in this
        observer.note(without_tricks(trainer.lost_tricks))
    observer.member_started(job.member, progress)
    return Loop(trainer, progress, observer, job.until).run()


class Loop:
    """Under torchrun every rank runs one, and only the leader validates."""

    def __init__(
        self, trainer: Trainer, progress: Progress, observer: Observer, until: int | None = None
    ) -> None:
        self.trainer, self.progress, self.observer = trainer, progress, observer
        self.data, self.train, self.ranks = trainer.data, trainer.train, trainer.ranks
        self.last_step = until or self.data.steps
        self.validator = Validator(trainer)
        self.loss_sum = torch.tensor(progress.loss_sum, dtype=torch.float64).to(self.ranks.device)
        self.clock_zero = time.perf_counter() - progress.seconds

    def run(self) -> Checkpoint:
        progress = self.progress
        try:
            if (progress.step or progress.is_pretrained) and not progress.is_validated:
                self._validate_if_due()  # the last stop may have cut it short
            if not progress.step:
                self._snapshot_if_due()
            while not self._is_over():
                loss, tokens = self.trainer.step(progress.step + 1)
                self._count_step(loss, tokens)
                self._snapshot_if_due()
                self._validate_if_due()
                if progress.step % self.train.checkpoint_every == 0 and not self._is_over():
                    self._checkpoint()
        except Abandoned:
            self._checkpoint()
            message = f"Stopped after step {progress.step:,}, and saved it."
            raise Interrupted(self.trainer.stop.signal, message) from None
        return self._checkpoint()

    def _is_over(self) -> bool:
        is_out_of_patience = 0 < self.train.patience <= self.progress.stale_validations
        is_done = self.progress.is_learned and self.train.stop_below > 0  # a resume may unset it
        return is_out_of_patience or is_done or self.progress.step >= self.last_step

    def _count_step(self, loss: torch.Tensor, tokens: int) -> None:
        self.progress.step += 1
        self.progress.loss_tokens += tokens
        self.loss_sum += loss
        is_read = loss.is_cpu or self.progress.step % GPU_STEPS_BETWEEN_READINGS == 0
        self.observer.stepped(tokens, self._finite(loss.item() / tokens) if is_read else None)

    def _validate_if_due(self) -> None:
        progress, ranks = self.progress, self.ranks
        if progress.step % steps_between_validations(self.data) and progress.step < self.data.steps:
            return
        self._finite(self.loss_sum.item())
        if ranks.leads:
            with suppress(Abandoned):
                self._validate()
        # The other ranks must stop when the leader does, for a signal or after a validation.
        ranks.agree_on_stop(self.trainer.stop)
        progress.stale_validations = ranks.highest(progress.stale_validations if ranks.leads else 0)
        progress.is_learned = bool(ranks.highest(int(progress.is_learned and ranks.leads)))

    def _validate(self) -> None:
        progress = self.progress
        scores, outputs = self.validator.validate()
        self._finite(scores.loss)

        if is_better(scores, progress.kept_scores, self.train.best_by):
            progress.kept_step, progress.kept_scores = progress.step, scores
            progress.stale_validations = 0
            self.trainer.keep_as_best()
        else:
            progress.stale_validations += 1

        row: MetricsRow = {"step": progress.step}
        if progress.step:
            row["lr"] = self.train.lr * rate_factor(self.train, progress.step, self.data.steps)
            row["train_loss"] = self.loss_sum.item() / progress.loss_tokens
        row |= scores.model_dump(exclude_none=True)
        progress.is_learned = is_learned(row, self.train)
        self.loss_sum.zero_()
        progress.loss_tokens = 0
        progress.metrics.append(row)
        self.observer.validated(self.trainer.member, row, outputs)

    def _snapshot_if_due(self) -> None:
        if self.progress.step in snapshot_steps(self.train.snapshots, self.data.steps):
            snapshot = Checkpoint(self.progress, self.trainer.named_state)
            self.observer.snapshot(self.trainer.member, snapshot)

    def _checkpoint(self) -> Checkpoint:
        for flat in self.trainer.state.values():
            self._finite(flat.sum().item())
        self.progress.loss_sum = self._finite(self.loss_sum.item())
        self.progress.seconds = time.perf_counter() - self.clock_zero
        checkpoint = Checkpoint(self.progress, self.trainer.named_state)
        self.observer.checkpoint(self.trainer.member, checkpoint)
        return checkpoint

    def _finite(self, value: float) -> float:
        if math.isfinite(value):
            return value
        rates = "train.lr" if self.train.optimizer == "adamw" else "train.lr and train.muon_lr"
        raise Diverged(
            f"The loss or the weights became NaN or infinite by step {self.progress.step:,}. "
            f"Lower {rates}, or raise train.warmup_steps. Nothing after the last good "
            "checkpoint was saved."
        )
