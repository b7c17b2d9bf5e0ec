"""Whether two models differ by more than the choice of test examples would explain."""

import math
from collections.abc import Sequence

from transformer_cli.evaluation.metrics import Metrics, References, Scored, is_exact, streams
from transformer_cli.text.pairs import canonical

TESTED_SCORES = ("exact_match", "bleu", "chrf")

Outputs = Sequence[Scored]


def p_values(
    baselines: Sequence[Outputs],
    others: Sequence[Outputs],
    references: References,
    metrics: Metrics,
) -> dict[str, float]:
    """Tests each pair of runs, in order, and gives the largest p: every pair must show the gap.

    If the pairs disagree on which is better, that is 1.
    """
    tests = [_test(*pair, references, metrics) for pair in zip(baselines, others, strict=False)]
    values = {}
    for name in TESTED_SCORES:
        gains, chances = zip(*(test[name] for test in tests), strict=True)
        agree = min(gains) > 0 or max(gains) < 0
        values[name] = max(chances) if agree else 1.0
    return values


def mcnemar(gained: int, lost: int) -> float:
    """The exact two-sided chance that a fair coin splits the disputed examples so unevenly."""
    disputed = gained + lost

    def chance_of(count: int) -> float:
        """In logarithms, since the binomial coefficients get thousands of digits."""
        ways = (
            math.lgamma(disputed + 1) - math.lgamma(count + 1) - math.lgamma(disputed - count + 1)
        )
        return math.exp(ways - disputed * math.log(2))

    if gained == lost:
        return 1.0
    return min(1.0, 2 * sum(map(chance_of, range(min(gained, lost) + 1))))


def _test(
    baseline: Outputs, other: Outputs, references: References, metrics: Metrics
) -> dict[str, tuple[float, float]]:
    """For each score, how much `other` gains, and the p-value."""
    from sacrebleu.significance import PairedTest

    was_right, is_right = (
        map(is_exact, baseline, references, strict=True),
        map(is_exact, other, references, strict=True),
    )
    changes = [now - before for before, now in zip(was_right, is_right, strict=True)]
    gained, lost = changes.count(1), changes.count(-1)
    results = {"exact_match": (float(gained - lost), mcnemar(gained, lost))}

    systems = [
        ("baseline", [canonical(result.output) for result in baseline]),
        ("other", [canonical(result.output) for result in other]),
    ]
    wanted = streams([[canonical(text) for text in choices] for choices in references])
    _, scores = PairedTest(systems, metrics.sacrebleu, wanted, test_type="bs")()  # type: ignore[arg-type]
    del scores["System"]
    for name, (first, second) in zip(metrics.sacrebleu, scores.values(), strict=True):
        results[name] = second.score - first.score, second.p_value  # type: ignore[union-attr, assignment]
    return results
