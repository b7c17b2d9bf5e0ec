"""Fitting confidence to held-out outputs, and seeing how far it can be relied on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from transformer_cli.data.examples import Example
from transformer_cli.decoding.confidence import ensemble_bonus, features
from transformer_cli.decoding.translator import Decoded
from transformer_cli.evaluation.metrics import is_exact
from transformer_cli.results import Calibration

# Twenty outputs cannot settle a curve, so the fit starts from a usual one and is held near it.
USUAL_CURVE = (0.8, 0.0, -0.6)  # the fields of a Calibration
STIFFNESS = (50.0, 20.0, 5.0)
NEWTON_STEPS = 50
LEVELS = (0.99, 0.95, 0.9, 0.8, 0.5, 0.0)


@dataclass(frozen=True)
class Coverage:
    confidence: float
    share: float  # of the outputs, those with at least that confidence
    exact_match: float  # among them


class Outcome(NamedTuple):
    """A held-out output."""

    logprob: float
    tokens: int
    members: int  # that wrote it together
    is_right: bool


def outcomes_of(
    examples: Sequence[Example], decoded: Sequence[Decoded], members: int
) -> list[Outcome]:
    return [
        Outcome(own.logprob, own.tokens, members, is_exact(own, example.references))
        for example, own in zip(examples, decoded, strict=True)
        if own.tokens and own.finished
    ]


def fit_calibration(outcomes: Sequence[Outcome]) -> Calibration:
    """Logistic regression, by Newton's method."""
    import numpy

    rows = [[*features(own.logprob, own.tokens), 1] for own in outcomes]
    inputs = numpy.array(rows).reshape(-1, 3)
    bonuses = numpy.array([ensemble_bonus(own.members) for own in outcomes])
    is_right = numpy.array([own.is_right for own in outcomes])
    usual, stiffness = numpy.array(USUAL_CURVE), numpy.diag(STIFFNESS)
    weights = usual.copy()
    for _ in range(NEWTON_STEPS):
        chances = 1 / (1 + numpy.exp(-inputs @ weights - bonuses))
        gradient = inputs.T @ (chances - is_right) + stiffness @ (weights - usual)
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + stiffness
        step = numpy.linalg.solve(curvature, gradient)
        weights -= step / max(1, abs(inputs @ step).max(initial=0))  # a long step can overshoot
    slope, length_slope, intercept = weights.tolist()
    return Calibration(slope=slope, length_slope=length_slope, intercept=intercept)


def coverage(examples: Sequence[Example], decoded: Sequence[Decoded]) -> list[Coverage]:
    """Empty if the model gives no confidence."""
    outputs = [
        (own.confidence, is_exact(own, example.references))
        for example, own in zip(examples, decoded, strict=True)
        if own.confidence is not None
    ]
    levels = []
    for level in LEVELS if outputs else ():
        accepted = [is_right for confidence, is_right in outputs if confidence >= level]
        if accepted:
            levels.append(
                Coverage(level, len(accepted) / len(outputs), sum(accepted) / len(accepted))
            )
    return levels
