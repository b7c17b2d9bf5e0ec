"""One training step: a batch, its loss, the gradients and the update.

At heart it is this:

    batch = make_batch(pairs)
    loss = summed_loss(model, batch) / tokens   # how wrong the model is
    loss.backward()                             # how each weight would change that
    optimizer.step()                            # move each weight to lower it

The rest lets a step be shared between processes, split into passes, or dropped on Ctrl-C.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from random import Random

import torch
from torch import Tensor

from transformer_cli.data.batches import Batch, make_batch
from transformer_cli.fast.loss import chunked_loss
from transformer_cli.fast.optimize import optimize
from transformer_cli.fast.sampled_softmax import sample_tokens, sampling_chances
from transformer_cli.runs.weights import fresh_model
from transformer_cli.system.devices import seeded
from transformer_cli.system.stopping import Abandoned, Stop
from transformer_cli.tasks.task import TrainingData
from transformer_cli.text.pairs import Pair
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.loss import summed_loss
from transformer_cli.training.optimizer import Optimizer, parameter_groups
from transformer_cli.training.parameters import FlatParameters
from transformer_cli.training.schedule import rate_factor

LARGE_VOCABULARY = 1000  # below this, the chunked loss saves nothing


class Learner:
    """A model with its optimiser. Each batch and each random draw follows from the step alone."""

    def __init__(
        self, data: TrainingData, member: int, ranks: Ranks, precision: str, stop: Stop
    ) -> None:
        self.data, self.ranks, self.stop, self.train = data, ranks, stop, data.config.train
        self.seed, self.batch = data.config.seed_of(member), data.batches(member)
        self.is_bf16 = precision == "bf16"
        self.model = fresh_model(data.config, data.preprocessor, data.lengths, member)
        self.model.to(ranks.device)
        for layer in (*self.model.encoder.layers, *self.model.decoder.layers):
            layer.register_forward_hook(lambda _layer, _inputs, output: self._heed_stop(output))

        self.tricks = optimize(self.model)
        self.loss: Callable[..., Tensor] = summed_loss
        self.lost_tricks: list[str] = []
        self._chances: Tensor | None = None  # of each token, for the sampled softmax
        self._choose_loss()

        self.parameters = FlatParameters(parameter_groups(self.model))
        dtype = torch.bfloat16 if self.is_bf16 else torch.float32
        self.optimizer = Optimizer(self.parameters, self.train, dtype)
        # An exponential moving average (EMA) of the weights, which often scores better.
        self.average = self.parameters.weights.clone() if self.train.average_decay else None

    def step(self, step: int) -> tuple[Tensor, int]:
        """One update. Gives the loss summed over the global batch, and its count of tokens."""
        pairs, ranks = self.batch(step), self.ranks
        tokens = sum(len(pair.target) + 1 for pair in pairs)
        total = torch.zeros((), device=ranks.device)
        self.parameters.zero_gradients()
        with suppress(Abandoned), seeded(self._seed("dropout", step, ranks.rank), ranks.device):
            total = self._add_gradients(pairs, tokens, step)
        ranks.agree_on_stop(self.stop)  # nothing has changed yet, so the step can be made again

        ranks.add_up(self.parameters.gradients)
        ranks.add_up(total)
        self.optimizer.step(step, rate_factor(self.train, step, self.data.steps))
        if self.average is not None:
            # A short memory at first, so that the initial weights soon drop out of the average.
            decay = min(self.train.average_decay, step / (step + 9))
            self.average.lerp_(self.parameters.weights, 1 - decay)
        return total, tokens

    def _add_gradients(self, pairs: Sequence[Pair], tokens: int, step: int) -> Tensor:
        """Of this rank's share of the batch, in `train.accumulation` passes. Gives its loss."""
        device, passes = self.ranks.device, self.train.accumulation
        own = pairs[self.ranks.rank :: self.ranks.count]
        loss_of = self._loss_for(step, pairs)
        total = torch.zeros((), device=device)
        for start in range(min(passes, len(own))):
            batch = make_batch(own[start::passes], device)
            with torch.autocast(device.type, torch.bfloat16, enabled=self.is_bf16):
                loss = loss_of(batch)
            # Over the global count, so that passes and ranks add up to one large batch.
            (loss / tokens).backward()
            total += loss.detach()
        return total

    def _choose_loss(self) -> None:
        size, vocabulary = self.train.shortlist, len(self.data.preprocessor.target)
        is_sampled = 0 < size < vocabulary
        if self.data.config.model.pointer or not (is_sampled or vocabulary >= LARGE_VOCABULARY):
            return
        if not self.tricks.chunked_loss:
            self.lost_tricks = ["the chunked loss", *["train.shortlist"] * is_sampled]
            return
        self.loss = chunked_loss
        if is_sampled:
            self._chances = sampling_chances(self.data.pairs, vocabulary, size)

    def _loss_for(self, step: int, pairs: Sequence[Pair]) -> Callable[[Batch], Tensor]:
        loss = partial(self.loss, self.model, smoothing=self.train.label_smoothing)
        if self._chances is None:
            return loss
        # One sample for the global batch, so that every pass and rank has the same.
        seed = self._seed("shortlist", step)
        return partial(loss, sample=sample_tokens(self._chances, pairs, seed, self.ranks.device))

    def _seed(self, purpose: str, *numbers: int) -> int:
        name = " ".join(map(str, [purpose, self.seed, *numbers]))
        return Random(name).getrandbits(63)

    def _heed_stop(self, output: Tensor) -> None:
        """After each layer, forwards and backwards, so that no step or search delays a stop."""
        self.stop.check()
        if isinstance(output, Tensor) and output.requires_grad:
            output.register_hook(lambda _: self.stop.check())
