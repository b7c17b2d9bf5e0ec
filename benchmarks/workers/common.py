"""What the workers share: the model to compare on, our own learner, and the clock."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from transformer_cli.config.schema import Config
from transformer_cli.tasks.examples import TrainingData
from transformer_cli.training.hardware import set_up_hardware
from transformer_cli.training.learner import Learner
from transformer_cli.training.processes import Processes

COMMON_MODEL = Path(__file__).parent.parent / "common-model.yaml"

Value = TypeVar("Value")


def our_learner(config: Config, data: TrainingData) -> Learner:
    processes = Processes("cpu")
    return Learner(config, data, processes, set_up_hardware(config, processes).precision)


def timed(work: Callable[[], Value]) -> tuple[float, Value]:
    began = time.perf_counter()
    value = work()
    return time.perf_counter() - began, value
