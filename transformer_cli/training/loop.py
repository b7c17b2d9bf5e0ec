"""The training loop: learn, validate, checkpoint."""

import math
import time
from typing import Protocol

import torch

from transformer_cli.decoding.weights import save_tensors
from transformer_cli.errors import Interrupted, WorkError
from transformer_cli.runs.folder import WEIGHTS, MetricsRow, Run
from transformer_cli.runs.record import Result
from transformer_cli.training.checkpoint import Progress, save_checkpoint
from transformer_cli.training.learner import Learner
from transformer_cli.training.schedule import rate_factor
from transformer_cli.training.validation import merit, validate

GPU_STEPS_BETWEEN_READINGS = 50  # reading the loss makes the host wait for the GPU
AUTO_VALIDATIONS = 10  # for a task that has no epochs


class Watcher(Protocol):
    def started(self, run: Run, step: int, steps: int, parameters: int) -> None: ...
    def stepped(self, tokens: int, loss: float | None) -> None: ...
    def validated(self, row: MetricsRow) -> None: ...
    def note(self, message: str) -> None: ...


class Diverged(WorkError):
    pass


class Loop:
    """Every rank learns. Only the leader has a `run`, and it alone validates and writes."""

    def __init__(
        self, learner: Learner, progress: Progress, run: Run | None, watcher: Watcher | None
    ) -> None:
        self.learner, self.progress, self.run, self.watcher = learner, progress, run, watcher
        self.train, self.steps = learner.config.train, learner.data.steps
        self.eval_every = (
            self.train.eval_every
            if self.train.eval_every != "auto"
            else learner.data.steps_per_epoch or math.ceil(self.steps / AUTO_VALIDATIONS)
        )
        device = learner.processes.device
        self._loss_sum = torch.tensor(progress.loss_sum, dtype=torch.float64, device=device)
        self._clock_zero = time.perf_counter() - progress.seconds

    def run_to_end(self, signals: list[int]) -> None:
        progress, processes = self.progress, self.learner.processes
        while not self._is_over():
            self._learn()
            if progress.step % self.eval_every == 0 or progress.step == self.steps:
                self._validate()
            stop = processes.highest(signals[0] if signals else 0)
            if stop or self._is_over() or progress.step % self.train.checkpoint_every == 0:
                self._checkpoint()
            if stop and not self._is_over():
                raise Interrupted(stop, f"Stopped after step {progress.step:,}, and saved it.")
        self._finish()

    def _is_over(self) -> bool:
        out_of_patience = 0 < self.train.patience <= self.progress.stale_validations
        return out_of_patience or self.progress.step >= self.steps

    def _learn(self) -> None:
        self.progress.step += 1
        loss, tokens = self.learner.learn(self.progress.step)
        self._loss_sum += loss
        self.progress.loss_tokens += tokens
        mean = None
        if loss.is_cpu or self.progress.step % GPU_STEPS_BETWEEN_READINGS == 0:
            mean = self._finite(loss.item() / tokens)
        if self.watcher:
            self.watcher.stepped(tokens, mean)

    def _validate(self) -> None:
        progress, learner = self.progress, self.learner
        train_loss = self._finite(self._loss_sum.item() / progress.loss_tokens)
        self._loss_sum.zero_()
        progress.loss_tokens = 0
        if self.run and self.watcher:
            scores, kept, best_by = validate(learner), progress.kept_scores, self.train.best_by
            self._finite(scores.loss)
            progress.stale_validations += 1
            if best_by == "last" or not kept or merit(scores, best_by) > merit(kept, best_by):
                progress.kept_step, progress.kept_scores = progress.step, scores
                progress.stale_validations = 0
                if "best" in learner.state:
                    learner.state["best"].copy_(learner.candidate)
            row = {
                "step": progress.step,
                "lr": self.train.lr * rate_factor(self.train, progress.step, self.steps),
                "train_loss": train_loss,
                **scores.model_dump(exclude_none=True),
            }
            progress.metrics.append(row)
            self.run.append_metrics(row)
            self.watcher.validated(row)
        own = progress.stale_validations if self.run else 0
        progress.stale_validations = learner.processes.highest(own)

    def _checkpoint(self) -> None:
        for flat in self.learner.state.values():
            self._finite(flat.sum().item())
        self.progress.loss_sum = self._finite(self._loss_sum.item())
        self.progress.seconds = time.perf_counter() - self._clock_zero
        if self.run:
            save_checkpoint(self.run, self.learner, self.progress)

    def _finish(self) -> None:
        if not self.run:
            return
        learner, progress = self.learner, self.progress
        assert progress.kept_scores, "the last step is always validated"
        kept = learner.parameters.by_name(learner.state.get("best", learner.candidate))
        save_tensors(self.run.path / WEIGHTS, kept, {"run": self.run.fingerprint})
        self.run.replace_metrics(progress.metrics)  # makes the appended rows durable
        self.run.record.result = Result(
            steps=progress.step,
            kept_step=progress.kept_step,
            stopped_early=progress.step < self.steps,
            parameters=len(learner.parameters.weights),
            train_seconds=round(progress.seconds, 3),
            validation_examples=len(learner.data.validation),
            scores=progress.kept_scores,
        )
        self.run.save_record()

    def _finite(self, value: float) -> float:
        if math.isfinite(value):
            return value
        rates = "train.lr" if self.train.optimizer == "adamw" else "train.lr and train.muon_lr"
        raise Diverged(
            f"The loss or the weights became NaN or infinite by step {self.progress.step:,}. "
            f"Lower {rates}, or raise train.warmup_steps. Nothing after the last good "
            "checkpoint was saved."
        )
