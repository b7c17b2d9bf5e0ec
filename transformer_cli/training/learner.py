"""A model under training, and the step that improves it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random

import torch
from torch import Tensor

from transformer_cli.config.schema import Config
from transformer_cli.decoding.loading import build_model
from transformer_cli.tasks.batches import make_batch
from transformer_cli.tasks.examples import Pair, TrainingData
from transformer_cli.tasks.text import TextData
from transformer_cli.training.loss import summed_loss
from transformer_cli.training.optimizer import Optimizer
from transformer_cli.training.parameters import FlatParameters
from transformer_cli.training.processes import Processes
from transformer_cli.training.schedule import rate_factor
from transformer_cli.training.shortlist import Shortlist, draw_shortlist, listing_chances


class Learner:
    def __init__(
        self, config: Config, data: TrainingData, processes: Processes, precision: str
    ) -> None:
        self.config, self.data, self.processes = config, data, processes
        self.dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self.model = build_model(config, len(data.vocabulary), data.lengths).to(processes.device)
        self.parameters = FlatParameters(self.model)
        self.optimizer = Optimizer(self.parameters, config.train, self.dtype)
        self._chances = None
        size, vocabulary = config.train.shortlist, len(data.vocabulary)
        if isinstance(data, TextData) and 0 < size < vocabulary:
            self._chances = listing_chances(data.pairs, vocabulary, size)
        # With the step number, these are all that a resume needs.
        self.state = {
            "weights": self.parameters.weights,
            "momentum": self.optimizer.momentum,
            "variance": self.optimizer.variance,
        }
        if config.train.average_decay:
            self.state["average"] = self.parameters.weights.clone()
        if config.train.best_by != "last":
            self.state["best"] = self.parameters.weights.clone()

    @property
    def candidate(self) -> Tensor:
        """The weights that validation scores."""
        return self.state.get("average", self.parameters.weights)

    def learn(self, step: int) -> tuple[Tensor, int]:
        """One update. Gives the loss summed over the global batch, and its count of tokens."""
        train, processes = self.config.train, self.processes
        pairs = self.data.batch(step)
        tokens = sum(len(pair.target) + 1 for pair in pairs)
        shortlist = self._shortlist(step, pairs)
        self._seed_dropout(step)
        self.parameters.gradients.zero_()
        total = torch.zeros((), device=processes.device)
        for piece in _pieces(pairs[processes.rank :: processes.count], train.accumulation):
            batch = make_batch(piece, processes.device)
            loss = summed_loss(self.model, batch, train.label_smoothing, self.dtype, shortlist)
            # Over the global count, so that pieces and ranks add up to one large batch.
            (loss / tokens).backward()
            total += loss.detach()
        processes.add_up(self.parameters.gradients)
        processes.add_up(total)
        self.optimizer.step(step, rate_factor(train, step, self.data.steps))
        if train.average_decay:
            # A short memory at first, so that the initial weights soon drop out of the average.
            decay = min(train.average_decay, step / (step + 9))
            self.state["average"].lerp_(self.parameters.weights, 1 - decay)
        return total, tokens

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Lends the model the candidate weights, with dropout off."""
        own = self.parameters.weights.clone()
        self.parameters.weights.copy_(self.candidate)
        self.model.eval()
        try:
            yield
        finally:
            self.parameters.weights.copy_(own)
            self.model.train()

    def _shortlist(self, step: int, pairs: Sequence[Pair]) -> Shortlist | None:
        """One for the global batch, so that every piece and rank has the same."""
        if self._chances is None:
            return None
        seed = Random(f"shortlist {self.config.seed} {step}").getrandbits(63)
        return draw_shortlist(self._chances, pairs, seed, self.processes.device)

    def _seed_dropout(self, step: int) -> None:
        seed = Random(f"dropout {self.config.seed} {step} {self.processes.rank}").getrandbits(63)
        if self.processes.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        else:
            torch.default_generator.manual_seed(seed)


def _pieces(pairs: Sequence[Pair], count: int) -> list[Sequence[Pair]]:
    return [pairs[start::count] for start in range(min(count, len(pairs)))]
