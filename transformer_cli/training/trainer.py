"""The training loop: step, validate, checkpoint. The step itself is in stepping.py."""

import math
import time
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from transformer_cli.errors import Interrupted, WorkError
from transformer_cli.runs.members import Member, MetricsRow, write_metrics
from transformer_cli.runs.tensors import save_tensors
from transformer_cli.system.stopping import Abandoned, Stop
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.checkpoint import Progress, save_checkpoint
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.observer import Observer
from transformer_cli.training.schedule import rate_factor, snapshot_steps
from transformer_cli.training.stepping import Learner
from transformer_cli.training.validation import Validator, is_better

GPU_STEPS_BETWEEN_READINGS = 50  # reading the loss makes the host wait for the GPU
AUTO_VALIDATIONS = 10  # for a task that has no epochs


class Diverged(WorkError):
    pass


class Trainer:
    """Trains one model. Every rank has one, and only the leader's validates and writes."""

    def __init__(
        self,
        data: TrainingData,
        ranks: Ranks,
        precision: str = "fp32",
        observer: Observer | None = None,
        stop: Stop | None = None,
        member: int = 0,
    ) -> None:
        self.data, self.ranks, self.train = data, ranks, data.config.train
        self.observer, self.stop = observer or Observer(), stop or Stop()
        self.learner = Learner(data, member, ranks, precision, self.stop)
        self.model, self.parameters = self.learner.model, self.learner.parameters
        self.validator = Validator(self.learner, data.validation_of(member))
        # The progress and the state are all that a resume needs.
        self.progress = Progress()
        self.state = {
            "weights": self.parameters.weights,
            "momentum": self.learner.optimizer.momentum,
            "variance": self.learner.optimizer.variance,
        }
        if self.learner.average is not None:
            self.state["average"] = self.learner.average
        if self.train.best_by != "last":
            self.state["best"] = self.parameters.weights.clone()

    def fit(self, files: Member | None) -> None:
        """Trains on from `progress` to the end, or until it is stopped and saved.

        `files` is where to write. Ranks other than the leader have none.
        """
        progress = self.progress
        self._loss_sum = torch.tensor(progress.loss_sum, dtype=torch.float64).to(self.ranks.device)
        self._clock_zero = time.perf_counter() - progress.seconds
        try:
            if (progress.step or progress.is_pretrained) and not progress.is_validated:
                self._validate_if_due(files)  # the last stop may have cut it short
            if not progress.step:
                self._snapshot_if_due(files)
            while not is_over(progress, self.data):
                self._advance()
                self._snapshot_if_due(files)
                self._validate_if_due(files)
                is_due = progress.step % self.train.checkpoint_every == 0
                if is_due and not is_over(progress, self.data):
                    self._checkpoint(files)
        except Abandoned:
            self._checkpoint(files)
            message = f"Stopped after step {progress.step:,}, and saved it."
            raise Interrupted(self.stop.signal, message) from None
        self._finish(files)

    def step(self, step: int) -> tuple[Tensor, int]:
        return self.learner.step(step)

    @property
    def lost_tricks(self) -> list[str]:
        return [*self.learner.tricks.lost_in_decoding(), *self.learner.lost_tricks]

    @property
    def named_state(self) -> dict[str, Tensor]:
        """By parameter name, so that a checkpoint does not depend on the layout in memory."""
        return {
            f"{group}/{name}": tensor
            for group, flat in self.state.items()
            for name, tensor in self.parameters.by_name(flat).items()
        }

    @property
    def candidate(self) -> Tensor:
        """The weights that validation scores."""
        return self.state.get("average", self.parameters.weights)

    def _advance(self) -> None:
        progress = self.progress
        loss, tokens = self.step(progress.step + 1)
        progress.step += 1
        progress.loss_tokens += tokens
        self._loss_sum += loss
        is_read = loss.is_cpu or progress.step % GPU_STEPS_BETWEEN_READINGS == 0
        self.observer.stepped(tokens, self._finite(loss.item() / tokens) if is_read else None)

    def _validate_if_due(self, files: Member | None) -> None:
        progress, every = self.progress, self.train.eval_every
        if every == "auto":
            every = self.data.steps_per_epoch or math.ceil(self.data.steps / AUTO_VALIDATIONS)
        if progress.step % every and progress.step < self.data.steps:
            return
        self._finite(self._loss_sum.item())
        if files:
            with suppress(Abandoned):
                self._validate(files)
        self.ranks.agree_on_stop(self.stop)
        progress.stale_validations = self.ranks.highest(progress.stale_validations if files else 0)

    def _validate(self, files: Member) -> None:
        progress = self.progress
        with self.parameters.using(self.candidate):
            scores, outputs = self.validator.validate()
        self._finite(scores.loss)

        if is_better(scores, progress.kept_scores, self.train.best_by):
            progress.kept_step, progress.kept_scores = progress.step, scores
            progress.stale_validations = 0
            if "best" in self.state:
                self.state["best"].copy_(self.candidate)
        else:
            progress.stale_validations += 1

        row: MetricsRow = {"step": progress.step}
        if progress.step:
            row["lr"] = self.train.lr * rate_factor(self.train, progress.step, self.data.steps)
            row["train_loss"] = self._loss_sum.item() / progress.loss_tokens
        row |= scores.model_dump(exclude_none=True)
        self._loss_sum.zero_()
        progress.loss_tokens = 0
        progress.metrics.append(row)
        progress.outputs[str(progress.step)] = outputs
        files.append_metrics(row)
        self.observer.validated(row, outputs)

    def _snapshot_if_due(self, files: Member | None) -> None:
        step = self.progress.step
        if files and step in snapshot_steps(self.train.snapshots, self.data.steps):
            files.snapshot(step).parent.mkdir(exist_ok=True)
            self._save_weights(files, files.snapshot(step), self.candidate)

    def _checkpoint(self, files: Member | None) -> None:
        for flat in self.state.values():
            self._finite(flat.sum().item())
        self.progress.loss_sum = self._finite(self._loss_sum.item())
        self.progress.seconds = time.perf_counter() - self._clock_zero
        if files:
            save_checkpoint(files, self.named_state, self.progress)

    def _finish(self, files: Member | None) -> None:
        """The checkpoint comes last, so a model that it calls finished has all of its files."""
        kept = self.state.get("best", self.candidate)
        self._finite(kept.sum().item())
        if files:
            self._save_weights(files, files.weights, kept)
            write_metrics(files.folder, self.progress.metrics)  # makes the appended rows durable
        self._checkpoint(files)

    def _save_weights(self, files: Member, path: Path, flat: Tensor) -> None:
        save_tensors(path, self.parameters.by_name(flat), files.note)

    def _finite(self, value: float) -> float:
        if math.isfinite(value):
            return value
        rates = "train.lr" if self.train.optimizer == "adamw" else "train.lr and train.muon_lr"
        raise Diverged(
            f"The loss or the weights became NaN or infinite by step {self.progress.step:,}. "
            f"Lower {rates}, or raise train.warmup_steps. Nothing after the last good "
            "checkpoint was saved."
        )


def is_over(progress: Progress, data: TrainingData) -> bool:
    is_out_of_patience = 0 < data.config.train.patience <= progress.stale_validations
    return is_out_of_patience or progress.step >= data.steps
