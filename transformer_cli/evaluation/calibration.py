"""Fitting confidence to held-out outputs, and seeing how far it can be relied on."""

from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli.data.examples import Example
from transformer_cli.decoding.confidence import features
from transformer_cli.decoding.translator import Decoded
from transformer_cli.evaluation.metrics import is_exact
from transformer_cli.runs.record import Calibration

# Twenty outputs cannot settle a curve, so the fit starts from a usual one and is held near it.
USUAL_CURVE = (0.5, 0.0, 0.0)
STIFFNESS = (10.0, 2.0, 0.3)
NEWTON_STEPS = 50
LEVELS = (0.99, 0.95, 0.9, 0.8, 0.5, 0.0)


@dataclass(frozen=True)
class Coverage:
    confidence: float
    share: float  # of the outputs, those with at least that confidence
    exact_match: float  # among them


def fit_calibration(examples: Sequence[Example], decoded: Sequence[Decoded]) -> Calibration:
    """Logistic regression, by Newton's method."""
    import numpy

    scored = [
        (e, own) for e, own in zip(examples, decoded, strict=True) if own.tokens and own.finished
    ]
    inputs = numpy.array([[*features(own.logprob, own.tokens), 1] for _, own in scored]).reshape(
        -1, 3
    )
    is_right = numpy.array([is_exact(own, example.references) for example, own in scored])
    usual, stiffness = numpy.array(USUAL_CURVE), numpy.diag(STIFFNESS)
    weights = usual.copy()
    for _ in range(NEWTON_STEPS):
        chances = 1 / (1 + numpy.exp(-inputs @ weights))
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
