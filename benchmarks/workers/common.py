"""What the workers share: the model to compare on, our own trainer, and the clock."""

import time
from collections.abc import Callable
from pathlib import Path

from transformer_cli.config.recipe import read_recipe
from transformer_cli.tasks.preparing import prepare
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.hardware import set_up_hardware
from transformer_cli.training.trainer import Trainer

COMMON_MODEL = Path(__file__).parent.parent / "common-model.yaml"


def data_of(config: str | Path, *overrides: str) -> TrainingData:
    return prepare(read_recipe(config, overrides))


def our_trainer(data: TrainingData) -> Trainer:
    ranks = Ranks("cpu")
    return Trainer(data, ranks, set_up_hardware(data, ranks).precision)


def timed[Value](work: Callable[[], Value]) -> tuple[float, Value]:
    began = time.perf_counter()
    value = work()
    return time.perf_counter() - began, value
