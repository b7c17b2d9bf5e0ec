"""The learning rate, as a function of the step alone."""

import math

from transformer_cli.config.schema import TrainConfig


def rate_factor(train: TrainConfig, step: int, steps: int) -> float:
    """The share of the peak rate at `step`, which runs from 1 to `steps`."""
    warmup = max(1, train.warmup_steps)
    if train.schedule == "inverse_sqrt":
        return min(step / warmup, math.sqrt(warmup / step))
    warmup = min(warmup, (steps + 1) // 2)  # a short run still reaches the peak
    return min(step / warmup, (steps + 1 - step) / (steps + 1 - warmup))
