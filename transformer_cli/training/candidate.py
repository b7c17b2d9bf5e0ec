"""One recipe in training: its members, and how they do on the rows that they have not seen."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from transformer_cli.data.examples import Example
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.evaluation.choice import Mark, mark
from transformer_cli.evaluation.likelihood import reference_logprobs
from transformer_cli.fast.optimize import optimize
from transformer_cli.results import Environment
from transformer_cli.system.stopping import Stop
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.hardware import set_up_hardware
from transformer_cli.training.loop import train_member
from transformer_cli.training.progress import Checkpoint, Job, Observer, all_of
from transformer_cli.training.validation import translator_of
from transformer_cli.training.weights import count_parameters, models_with
from transformer_cli.training.workers import Workers


class Trial(NamedTuple):
    """What a candidate's members made of their held-out examples."""

    translator: Translator
    examples: list[Example]
    decoded: list[Decoded]
    marks: list[Mark]


@dataclass(eq=False)
class Candidate:
    data: TrainingData
    ranks: Ranks
    observer: Observer
    starts: Callable[[], Sequence[Checkpoint | None]]  # where each member begins
    # These are filled in as it trains. A lone model is an ensemble of one.
    environment: Environment = field(init=False)
    parameters: int = field(init=False)  # of one member
    trial: Trial = field(init=False)
    _latest: list[Checkpoint | None] = field(init=False)

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return [checkpoint for checkpoint in self._latest if checkpoint]

    @property
    def seconds_so_far(self) -> float:
        return max((last.progress.seconds for last in self.checkpoints), default=0)

    def begin(self) -> None:
        data = self.data
        self.environment = set_up_hardware(data, self.ranks)
        self.parameters = count_parameters(data.config, data.preprocessor, data.lengths)
        self._latest = [*self.starts()]
        steps = [start.progress.step if start else 0 for start in self._latest]
        self.observer.started(self.environment, self.parameters, steps)

    def train(
        self, stop: Stop, workers: Workers, members: int | None = None, until: int | None = None
    ) -> None:
        """That many of the members go on to that step, and are scored. By default, all finish."""
        precision = self.environment.precision
        jobs = [
            Job(self.data, member, precision, start, until)
            for member, start in enumerate(self._latest[:members])
        ]
        trained = self._run(jobs, stop, workers)
        self._latest[: len(trained)] = trained
        self.trial = self._try_out(trained)

    def _run(self, jobs: Sequence[Job], stop: Stop, workers: Workers) -> list[Checkpoint]:
        """This process takes jobs from the front of the queue, and any workers from its back."""
        queue, ranks = deque(jobs), self.ranks
        job: Job | None = queue.popleft()
        # The workers watch too, as their cue to pass on what their own members did.
        observers, done = all_of(self.observer, workers), {}
        with workers.helping(queue, ranks.device.type, self.observer, stop):
            while job:
                ranks.from_leader(job)  # torchrun's other ranks wait for it in `follow_leader`
                done[job.member] = train_member(job, ranks, observers, stop)
                job = workers.job_for_this_process()
        done |= workers.done
        return [done[member] for member in sorted(done)]

    def _try_out(self, checkpoints: Sequence[Checkpoint]) -> Trial:
        data = self.data
        weights = {f"Member {n}": last.kept_weights for n, last in enumerate(checkpoints)}
        models = models_with(weights, data.config, data.preprocessor, data.lengths)
        models = [model.to(self.ranks.device) for model in models]
        translator = translator_of(data, models, optimize(*models))

        examples = [example for example in data.scored if (example.member or 0) < len(models)]
        decoded = decode_examples(translator, examples, Search())
        logprobs = reference_logprobs(translator, examples)
        return Trial(
            translator, examples, decoded, [*map(mark, examples, decoded, logprobs, strict=True)]
        )
