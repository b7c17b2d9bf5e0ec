"""The training loop: step, validate, checkpoint."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from transformer_cli.data.batches import Batch, make_batch
from transformer_cli.data.examples import Pair
from transformer_cli.data.task import TrainingData
from transformer_cli.devices import seeded
from transformer_cli.errors import Interrupted, WorkError
from transformer_cli.fast.attention import use_fused_attention
from transformer_cli.fast.dropout import use_fast_dropout
from transformer_cli.fast.loss import fastest_loss
from transformer_cli.fast.parameters import FlatParameters
from transformer_cli.fast.shortlist import draw_shortlist, listing_chances
from transformer_cli.runs.folder import WEIGHTS, MetricsRow, Run
from transformer_cli.runs.lifecycle import finish_run
from transformer_cli.runs.record import Result
from transformer_cli.runs.snapshots import snapshot_path, snapshot_steps
from transformer_cli.runs.tensors import save_tensors
from transformer_cli.runs.weights import fresh_model
from transformer_cli.stopping import Abandoned, Stop
from transformer_cli.training.checkpoint import Progress, save_checkpoint
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.loss import summed_loss
from transformer_cli.training.observer import Observer
from transformer_cli.training.optimizer import Optimizer, parameter_groups
from transformer_cli.training.schedule import rate_factor
from transformer_cli.training.validation import Validator, merit

GPU_STEPS_BETWEEN_READINGS = 50  # reading the loss makes the host wait for the GPU
AUTO_VALIDATIONS = 10  # for a task that has no epochs


class Diverged(WorkError):
    pass


class Trainer:
    """Every rank has one. Only the leader's is given a run, and it alone validates and writes."""

    def __init__(
        self,
        data: TrainingData,
        ranks: Ranks,
        precision: str = "fp32",
        observer: Observer | None = None,
        stop: Stop | None = None,
    ) -> None:
        self.data, self.ranks, self.train = data, ranks, data.config.train
        self.observer, self.stop = observer or Observer(), stop or Stop()
        self.dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self.model = fresh_model(data.config, data.codec, data.lengths).to(ranks.device)
        for layer in (*self.model.encoder.layers, *self.model.decoder.layers):
            layer.register_forward_hook(lambda _layer, _inputs, output: self._heed_stop(output))
        use_fast_dropout(self.model)
        use_fused_attention(self.model)
        self.loss = fastest_loss(self.model, summed_loss, self._heed_stop)
        is_chunked = self.loss is not summed_loss
        size, vocabulary = self.train.shortlist, len(data.codec.target)
        listed = is_chunked and 0 < size < vocabulary
        self._chances = listing_chances(data.pairs, vocabulary, size) if listed else None
        self.validator = Validator(self.model, data, self.loss, self.stop)
        self.lost_tricks = [*self.validator.translator.lost_tricks]
        if not is_chunked:
            self.lost_tricks += ["the chunked loss", *["train.shortlist"] * bool(size)]
        self.parameters = FlatParameters(parameter_groups(self.model))
        self.optimizer = Optimizer(self.parameters, self.train, self.dtype)
        # With the progress, these are all that a resume needs.
        self.progress = Progress()
        self.state = {
            "weights": self.parameters.weights,
            "momentum": self.optimizer.momentum,
            "variance": self.optimizer.variance,
        }
        if self.train.average_decay:
            self.state["average"] = self.parameters.weights.clone()
        if self.train.best_by != "last":
            self.state["best"] = self.parameters.weights.clone()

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

    def fit(self, run: Run | None) -> None:
        """Trains on from `progress` until the run is finished, or is stopped and saved."""
        progress = self.progress
        self._loss_sum = torch.tensor(progress.loss_sum, dtype=torch.float64).to(self.ranks.device)
        self._clock_zero = time.perf_counter() - progress.seconds
        due = snapshot_steps(self.train.snapshots, self.data.steps)
        try:
            if (progress.step or progress.is_pretrained) and not progress.is_validated:
                self._validate_if_due(run)  # the last stop may have cut it short
            if not progress.step:
                self._snapshot(run, due)
            while not self._is_over():
                self._advance()
                self._snapshot(run, due)
                self._validate_if_due(run)
                if progress.step % self.train.checkpoint_every == 0 and not self._is_over():
                    self._checkpoint(run)
            self._checkpoint(run)
            if run:
                self._finish(run)
        except Abandoned:
            self._checkpoint(run)
            message = f"Stopped after step {progress.step:,}, and saved it."
            raise Interrupted(self.stop.signal, message) from None

    def step(self, step: int) -> tuple[Tensor, int]:
        """One update. Gives the loss summed over the global batch, and its count of tokens."""
        train, ranks, pairs = self.train, self.ranks, self.data.batch(step)
        tokens = sum(len(pair.target) + 1 for pair in pairs)
        loss_of, own = self._loss_for(step, pairs), pairs[ranks.rank :: ranks.count]
        total = torch.zeros((), device=ranks.device)
        self.parameters.zero_gradients()
        with suppress(Abandoned), seeded(self._seed("dropout", step, ranks.rank), ranks.device):
            for start in range(min(train.accumulation, len(own))):
                batch = make_batch(own[start :: train.accumulation], ranks.device)
                with torch.autocast(
                    ranks.device.type, torch.bfloat16, self.dtype == torch.bfloat16
                ):
                    loss = loss_of(batch)
                # Over the global count, so that pieces and ranks add up to one large batch.
                (loss / tokens).backward()
                total += loss.detach()
        self._agree_on_stop()  # nothing has changed yet, so the step can be made again
        ranks.add_up(self.parameters.gradients)
        ranks.add_up(total)
        self.optimizer.step(step, rate_factor(train, step, self.data.steps))
        if train.average_decay:
            # A short memory at first, so that the initial weights soon drop out of the average.
            decay = min(train.average_decay, step / (step + 9))
            self.state["average"].lerp_(self.parameters.weights, 1 - decay)
        return total, tokens

    def _loss_for(self, step: int, pairs: Sequence[Pair]) -> Callable[[Batch], Tensor]:
        loss = partial(self.loss, self.model, smoothing=self.train.label_smoothing)
        if self._chances is None:
            return loss
        # One shortlist for the global batch, so that every piece and rank has the same.
        seed = self._seed("shortlist", step)
        return partial(
            loss, shortlist=draw_shortlist(self._chances, pairs, seed, self.ranks.device)
        )

    def _seed(self, purpose: str, *numbers: int) -> int:
        name = " ".join(map(str, [purpose, self.data.config.seed, *numbers]))
        return Random(name).getrandbits(63)

    def _heed_stop(self, output: Tensor) -> None:
        """After each layer, forwards and backwards, so that no step or search delays a stop."""
        self.stop.check()
        if isinstance(output, Tensor) and output.requires_grad:
            output.register_hook(lambda _: self.stop.check())

    def _agree_on_stop(self) -> None:
        if signal := self.ranks.highest(self.stop.signal):
            self.stop.signal = signal
            raise Abandoned

    def _is_over(self) -> bool:
        out_of_patience = 0 < self.train.patience <= self.progress.stale_validations
        return out_of_patience or self.progress.step >= self.data.steps

    def _advance(self) -> None:
        progress = self.progress
        loss, tokens = self.step(progress.step + 1)
        progress.step += 1
        progress.loss_tokens += tokens
        self._loss_sum += loss
        read = loss.is_cpu or progress.step % GPU_STEPS_BETWEEN_READINGS == 0
        self.observer.stepped(tokens, self._finite(loss.item() / tokens) if read else None)

    def _validate_if_due(self, run: Run | None) -> None:
        progress, every = self.progress, self.train.eval_every
        if every == "auto":
            every = self.data.steps_per_epoch or math.ceil(self.data.steps / AUTO_VALIDATIONS)
        if progress.step % every and progress.step != self.data.steps:
            return
        self._finite(self._loss_sum.item())
        if run:
            with suppress(Abandoned):
                self._validate(run)
        self._agree_on_stop()
        progress.stale_validations = self.ranks.highest(progress.stale_validations if run else 0)

    def _validate(self, run: Run) -> None:
        progress, best_by = self.progress, self.train.best_by
        with self.parameters.using(self.candidate):
            scores, kept = self.validator.scores(), progress.kept_scores
        self._finite(scores.loss)
        is_new_best = best_by == "last" or not kept or merit(scores, best_by) > merit(kept, best_by)
        progress.stale_validations = 0 if is_new_best else progress.stale_validations + 1
        # Of equal scores, such as two perfect ones, the later has had more training.
        if is_new_best or getattr(scores, best_by) == getattr(kept, best_by):
            progress.kept_step, progress.kept_scores = progress.step, scores
            if "best" in self.state:
                self.state["best"].copy_(self.candidate)
        row: MetricsRow = {"step": progress.step}
        if progress.step:
            row["lr"] = self.train.lr * rate_factor(self.train, progress.step, self.data.steps)
            row["train_loss"] = self._loss_sum.item() / progress.loss_tokens
        row |= scores.model_dump(exclude_none=True)
        outputs = progress.outputs[str(progress.step)] = self.validator.first_outputs
        self._loss_sum.zero_()
        progress.loss_tokens = 0
        progress.metrics.append(row)
        run.append_metrics(row)
        self.observer.validated(row, outputs)

    def _snapshot(self, run: Run | None, due: set[int]) -> None:
        if run and self.progress.step in due:
            path = snapshot_path(run, self.progress.step)
            path.parent.mkdir(exist_ok=True)
            self._save_weights(run, path, self.candidate)

    def _save_weights(self, run: Run, path: Path, flat: Tensor) -> None:
        save_tensors(path, self.parameters.by_name(flat), {"run": run.record.fingerprint})

    def _checkpoint(self, run: Run | None) -> None:
        for flat in self.state.values():
            self._finite(flat.sum().item())
        self.progress.loss_sum = self._finite(self._loss_sum.item())
        self.progress.seconds = time.perf_counter() - self._clock_zero
        if run:
            save_checkpoint(run, self.named_state, self.progress)

    def _finish(self, run: Run) -> None:
        progress = self.progress
        assert progress.kept_scores, "the last step is always validated"
        kept = self.state.get("best", self.candidate)
        length_penalty = run.record.parent.length_penalty if run.record.parent else 1.0
        if self.validator.can_choose_penalty(progress.kept_scores):
            self.observer.note("Choosing the length penalty for beam search.")
            with self.parameters.using(kept):
                length_penalty = self.validator.length_penalty(length_penalty)
        self._save_weights(run, run.path / WEIGHTS, kept)
        run.replace_metrics(progress.metrics)  # makes the appended rows durable
        measured = progress.kept_scores.model_dump(exclude_none=True)
        result = Result(
            steps=progress.step,
            kept_step=progress.kept_step,
            stopped_early=progress.step < self.data.steps,
            parameters=sum(parameter.numel() for parameter in self.model.parameters()),
            train_seconds=round(time.perf_counter() - self._clock_zero, 3),
            validation_examples=len(self.data.validation),
            seen_in_training=self.data.seen_in_training,
            scores=progress.kept_scores,
            telling_scores=[name for name in self.validator.metrics.telling if name in measured],
            length_penalty=length_penalty,
        )
        finish_run(run, result)

    def _finite(self, value: float) -> float:
        if math.isfinite(value):
            return value
        rates = "train.lr" if self.train.optimizer == "adamw" else "train.lr and train.muon_lr"
        raise Diverged(
            f"The loss or the weights became NaN or infinite by step {self.progress.step:,}. "
            f"Lower {rates}, or raise train.warmup_steps. Nothing after the last good "
            "checkpoint was saved."
        )
