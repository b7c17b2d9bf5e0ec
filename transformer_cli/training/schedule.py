"""What happens at which step: the learning rate, the validations, an early end, the snapshots."""

import math

from transformer_cli.config.schema import TrainConfig
from transformer_cli.results import MetricsRow
from transformer_cli.tasks.task import TrainingData

AUTO_VALIDATIONS = 10  # for a task that has no epochs


def rate_factor(train: TrainConfig, step: int, steps: int) -> float:
    """The share of the peak rate at `step`, which runs from 1 to `steps`."""
    warmup = max(1, train.warmup_steps)
    if train.schedule == "inverse_sqrt":  # the paper's, from section 5.3
        return min(step / warmup, math.sqrt(warmup / step))
    warmup = min(warmup, (steps + 1) // 2)  # a short run still reaches the peak
    rising = step / warmup
    falling = (steps + 1 - step) / (steps + 1 - warmup)
    return min(rising, falling)


def steps_between_validations(data: TrainingData) -> int:
    every = data.config.train.eval_every
    if every == "auto":
        return data.steps_per_epoch or math.ceil(data.steps / AUTO_VALIDATIONS)
    return every


def is_learned(row: MetricsRow, train: TrainConfig) -> bool:
    """By the training loss alone. To stop when a fold happens to be right would flatter it."""
    return row.get("train_loss", math.inf) < train.stop_below


def snapshot_steps(count: int, steps: int) -> set[int]:
    """Evenly spaced, from the fresh weights to the last."""
    return {round(index * steps / max(1, count - 1)) for index in range(count)}
