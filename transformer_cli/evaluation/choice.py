"""Comparing candidates on held-out rows, and allowing for the luck of the winner."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from rapidfuzz.distance import Indel

from transformer_cli.data.examples import Example
from transformer_cli.decoding.translator import Decoded
from transformer_cli.evaluation.metrics import is_exact

RESAMPLES = 500


class Mark(NamedTuple):
    """How a candidate did on one held-out row."""

    is_right: bool
    likeness: float  # of the output and the target, from 0 to 1
    logprobs: list[list[float]]  # of each token, for each right answer

    @property
    def loss(self) -> float:
        """Of the whole answer, since candidates cut it into different tokens."""
        return -max(map(sum, self.logprobs))

    @property
    def merit(self) -> float:
        """Twenty rows often tie on exact match. The chance of the target and near misses do not."""
        return self.is_right + math.exp(-self.loss) + self.likeness


Marks = Sequence[Mark]


def mark(example: Example, decoded: Decoded, logprobs: list[list[float]]) -> Mark:
    likeness = max(Indel.normalized_similarity(decoded.output, r) for r in example.references)
    return Mark(is_exact(decoded, example.references), likeness, logprobs)


def exact_match(marks: Marks) -> float:
    return fmean(row.is_right for row in marks)


def merit(marks: Marks) -> float:
    return fmean(row.merit for row in marks)


def is_clearly_behind(rival: Marks, leader: Marks) -> bool:
    """By more than the standard error of their differences, on the same rows."""
    gaps = [ahead.merit - behind.merit for behind, ahead in zip(rival, leader, strict=True)]
    error = stdev(gaps) / math.sqrt(len(gaps)) if len(gaps) > 1 else 0.0
    return fmean(gaps) > error


def winners_luck(candidates: Sequence[Marks]) -> float:
    """By how much the best candidate's exact match flatters it, for having been chosen on it.

    The choice is made again and again on a resample of the rows, and each winner is scored on the
    rows that its resample lacks. This is the bootstrap correction of Tsamardinos et al. (2018).
    """
    if len(candidates) < 2 or len(candidates[0]) < 2:
        return 0.0
    import numpy

    merits = numpy.array([[row.merit for row in marks] for marks in candidates])
    is_right = numpy.array([[row.is_right for row in marks] for marks in candidates], int)
    rows = merits.shape[1]
    # How often each resample has each row: (resample, row).
    draws = numpy.random.default_rng(0).multinomial(rows, [1 / rows] * rows, RESAMPLES)
    winners = (draws @ merits.T).argmax(axis=1)
    kept = merits.sum(axis=1).argmax()
    # Paired with the kept one on the same rows, so that a sure choice loses exactly nothing.
    is_left_out = draws == 0
    leads = (is_right[kept] - is_right[winners])[is_left_out]
    return max(0.0, round(float(leads.mean()), 3))
