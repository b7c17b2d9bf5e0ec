"""What a score should be held against: its margin of error, and methods that need no model."""

import math
from collections.abc import Sequence

from transformer_cli.data.examples import Example
from transformer_cli.errors import InputError
from transformer_cli.results import Baselines
from transformer_cli.tasks.task import Task
from transformer_cli.text.pairs import canonical

Z_95 = 1.959964


def interval(share: float, count: int) -> list[float]:
    """Wilson's 95% interval. Unlike share ± 2 errors, it is not empty for a perfect score."""
    extra = Z_95**2 / count
    centre = (share + extra / 2) / (1 + extra)
    margin = math.sqrt(extra * share * (1 - share) + extra**2 / 4) / (1 + extra)
    return [centre - margin if share > 0 else 0.0, centre + margin if share < 1 else 1.0]


def baselines_of(examples: Sequence[Example], task: Task) -> Baselines:
    unchanged = [example.source.partition("\t")[0] for example in examples]  # its first column
    baselines = Baselines(
        unchanged=_exact_match(unchanged, examples),
        lookup=None,
        nothing=_exact_match([""] * len(examples), examples),
    )
    try:
        known = task.commonest_targets()
    except InputError:
        return baselines
    # An example that stands for a fold must not be looked up in itself.
    looked_up = [
        known.get(canonical(example.source), source) if example.member is None else source
        for example, source in zip(examples, unchanged, strict=True)
    ]
    baselines.lookup = _exact_match(looked_up, examples)
    return baselines


def _exact_match(outputs: Sequence[str], examples: Sequence[Example]) -> float:
    right = 0
    for output, example in zip(outputs, examples, strict=True):
        right += canonical(output) in map(canonical, example.references)
    return right / len(examples)
