"""Fitting confidence to held-out outputs, and seeing how far it can be relied on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from transformer_cli.data.examples import Example
from transformer_cli.decoding.confidence import ensemble_bonus, features
from transformer_cli.decoding.translator import Decoded
from transformer_cli.evaluation.metrics import is_exact
from transformer_cli.results import Calibration

if TYPE_CHECKING:
    from numpy import ndarray

# Twenty outputs cannot settle a curve, so the fit starts from a usual one and is held near it.
USUAL_CURVE = (0.8, 0.0, -0.6)  # the slope, the length's slope and the intercept
STIFFNESS = (50.0, 20.0, 5.0)
CHANCE_OF_NO_CEILING = 0.5  # before any output is seen; the other ceilings are equally likely
CEILINGS = 50
NEWTON_STEPS, SETTLED, TINY = 50, 1e-3, 1e-12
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
        Outcome(result.logprob, result.tokens, members, is_exact(result, example.references))
        for example, result in zip(examples, decoded, strict=True)
        if result.tokens and result.finished
    ]


def fit_calibration(outcomes: Sequence[Outcome]) -> Calibration:
    """The mean of the best curve under each ceiling, weighed by how well it explains the outputs.

    A curve that is held near the usual one cannot follow a model that is sure and wrong. A ceiling
    can: for outputs that are all sure, it comes to Laplace's (right + 1) / (count + 2).
    """
    import numpy

    rows = [[*features(outcome.logprob, outcome.tokens), 1] for outcome in outcomes]
    inputs = numpy.array(rows).reshape(-1, 3)
    bonuses = numpy.array([ensemble_bonus(outcome.members) for outcome in outcomes])
    is_right = numpy.array([outcome.is_right for outcome in outcomes], dtype=bool)

    ceilings = numpy.linspace(0, 1, CEILINGS + 1)[1:]
    prior = numpy.full(CEILINGS, (1 - CHANCE_OF_NO_CEILING) / (CEILINGS - 1))
    prior[-1] = CHANCE_OF_NO_CEILING
    curves, fits = zip(
        *(_fit_curve(inputs, bonuses, is_right, ceiling) for ceiling in ceilings), strict=True
    )
    posterior = prior * numpy.exp(numpy.array(fits) - max(fits))
    slope, length_slope, intercept = numpy.average(curves, axis=0, weights=posterior).tolist()
    ceiling = float(numpy.average(ceilings, weights=posterior))
    return Calibration(slope=slope, length_slope=length_slope, intercept=intercept, ceiling=ceiling)


def _fit_curve(
    inputs: ndarray, bonuses: ndarray, is_right: ndarray, ceiling: float
) -> tuple[ndarray, float]:
    """Logistic regression, by Newton's method. Gives the weights and their log-posterior."""
    import numpy

    usual, stiffness = numpy.array(USUAL_CURVE), numpy.diag(STIFFNESS)
    weights = usual.copy()
    for _ in range(NEWTON_STEPS):
        curve = 1 / (1 + numpy.exp(-inputs @ weights - bonuses))
        wrong = 1 - ceiling * curve + TINY
        # The part of a mistake that is the curve's to explain, and not the ceiling's.
        share = (1 - curve) / wrong
        errors = (ceiling * curve - is_right) * share
        gradient = inputs.T @ errors + stiffness @ (weights - usual)
        curvature = (inputs.T * ceiling * curve * (1 - curve) * share) @ inputs + stiffness
        step = numpy.linalg.solve(curvature, gradient)
        longest = abs(inputs @ step).max(initial=0)
        if longest < SETTLED:
            break
        weights -= step / max(1, longest)  # a long step can overshoot
    likelihood = numpy.log(numpy.where(is_right, ceiling * curve + TINY, wrong)).sum()
    return weights, likelihood - (weights - usual) @ stiffness @ (weights - usual) / 2


def coverage(examples: Sequence[Example], decoded: Sequence[Decoded]) -> list[Coverage]:
    """Empty if the model gives no confidence."""
    outputs = [
        (result.confidence, is_exact(result, example.references))
        for example, result in zip(examples, decoded, strict=True)
        if result.confidence is not None
    ]
    levels = []
    for level in LEVELS if outputs else ():
        accepted = [is_right for confidence, is_right in outputs if confidence >= level]
        if accepted:
            levels.append(
                Coverage(level, len(accepted) / len(outputs), sum(accepted) / len(accepted))
            )
    return levels
