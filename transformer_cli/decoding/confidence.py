"""Confidence: the estimated chance that an output is exactly right.

The model's own probability for the output ranks outputs well, but is too high or too low. So a
logistic curve is laid over it (Platt scaling), which evaluation/calibration.py fits. Where
held-out outputs were sure and yet wrong, the curve ends at a ceiling below 1.
"""

import math

from transformer_cli.results import Calibration

UNUSUAL_FACTOR = 0.3  # held-out rows say nothing about an input that is unlike them all
DOUBTFUL = 0.8  # below this, a table marks the output
LARGEST_BONUS = 1.3  # as measured on validation data, for inflection, spelling and rewrites


def features(logprob: float, tokens: int) -> tuple[float, float]:
    """The log-odds that the model gives an output, and the logarithm of its length."""
    logprob = min(max(logprob, -20.0), -1e-4)  # nearer to 0, it is rounding that decides
    return logprob - math.log(-math.expm1(logprob)), math.log(tokens)


def ensemble_bonus(members: int) -> float:
    """Added to the log-odds. Averaging makes members less sure, and yet more often right."""
    return LARGEST_BONUS * (1 - 1 / members)


def chance_of_being_right(
    calibration: Calibration, logprob: float, tokens: int, members: int = 1
) -> float:
    """`members` counts the models that wrote the output together."""
    log_odds, log_length = features(logprob, tokens)
    logit = calibration.slope * log_odds + calibration.length_slope * log_length
    logit += calibration.intercept + ensemble_bonus(members)
    return calibration.ceiling / (1 + math.exp(-logit))
