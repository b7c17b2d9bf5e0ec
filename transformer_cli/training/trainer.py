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
from transformer_cli.fast.norm import cast_norms_once
from transformer_cli.fast.optimize import optimize
from transformer_cli.fast.sampled_softmax import sample_tokens, sampling_chances
from transformer_cli.system.devices import seeded
from transformer_cli.system.stopping import Abandoned, Stop
from transformer_cli.tasks.task import TrainingData
from transformer_cli.text.pairs import Pair
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.loss import summed_loss
from transformer_cli.training.optimizer import Optimizer, parameter_groups
from transformer_cli.training.parameters import FlatParameters
from transformer_cli.training.schedule import rate_factor
from transformer_cli.training.weights import fresh_model

LARGE_VOCABULARY = 1000  # below this, the chunked loss saves nothing


class Trainer:
    """A model with its optimiser. Each batch and each random draw follows from the step alone."""

    def __init__(
        self,
        data: TrainingData,
        ranks: Ranks,
        precision: str = "fp32",
        stop: Stop | None = None,
        member: int = 0,
    ) -> None:
        self.data, self.train, self.member = data, data.config.train, member
        self.ranks, self.stop = ranks, stop or Stop()
        self.seed, self.pairs_at = data.config.seed_of(member), data.batches(member)
        self.is_bf16 = precision == "bf16"

        self.model = fresh_model(data.config, data.preprocessor, data.lengths, member)
        self.model.to(ranks.device)
        for layer in (*self.model.encoder.layers, *self.model.decoder.layers):
            layer.register_forward_hook(partial(_heed_stop, self.stop))

        self.tricks = optimize(self.model)
        if self.is_bf16 and data.config.model.norm == "pre":
            cast_norms_once(self.model)
        self.lost_tricks = self.tricks.lost_in_decoding()
        self.loss: Callable[..., Tensor] = summed_loss
        self._chances: Tensor | None = None  # of each token, for the sampled softmax
        self._choose_loss()

        self.parameters = FlatParameters(parameter_groups(self.model))
        dtype = torch.bfloat16 if self.is_bf16 else torch.float32
        self.optimizer = Optimizer(self.parameters, self.train, dtype)

        # All the tensors that a checkpoint holds.
        self.state = {
            "weights": self.parameters.weights,
            "momentum": self.optimizer.momentum,
            "variance": self.optimizer.variance,
        }
        if self.train.average_decay:  # an exponential moving average (EMA) often scores better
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

    def keep_as_best(self) -> None:
        if "best" in self.state:
            self.state["best"].copy_(self.candidate)

    def step(self, step: int) -> tuple[Tensor, int]:
        """One update. Gives the loss summed over the global batch, and its count of tokens."""
        pairs, ranks = self.pairs_at(step), self.ranks
        tokens = sum(len(pair.target) + 1 for pair in pairs)
        total = torch.zeros((), device=ranks.device)
        self.parameters.zero_gradients()
        with suppress(Abandoned), seeded(self._seed("dropout", step, ranks.rank), ranks.device):
            total = self._add_gradients(pairs, tokens, step)
        ranks.agree_on_stop(self.stop)  # nothing has changed yet, so the step can be made again

        ranks.add_up(self.parameters.gradients)
        ranks.add_up(total)
        self.optimizer.step(step, rate_factor(self.train, step, self.data.steps))
        if "average" in self.state:
            # A short memory at first, so that the initial weights soon drop out of the average.
            decay = min(self.train.average_decay, step / (step + 9))
            self.state["average"].lerp_(self.parameters.weights, 1 - decay)
        return total, tokens

    def _add_gradients(self, pairs: Sequence[Pair], tokens: int, step: int) -> Tensor:
        """Of this rank's share of the batch, in `train.accumulation` passes. Gives its loss."""
        device, passes = self.ranks.device, self.train.accumulation
        share = pairs[self.ranks.rank :: self.ranks.count]
        loss_of = self._loss_for(step, pairs)
        total = torch.zeros((), device=device)
        for start in range(min(passes, len(share))):
            batch = make_batch(share[start::passes], device)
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
            self.lost_tricks += ["the chunked loss", *["train.shortlist"] * is_sampled]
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


def _heed_stop(stop: Stop, _layer: object, _inputs: object, output: Tensor) -> None:
    """After each layer, forwards and backwards, so that no step or search delays a stop."""
    stop.check()
    if isinstance(output, Tensor) and output.requires_grad:
        output.register_hook(lambda _: stop.check())
