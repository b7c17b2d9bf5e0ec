"""What a score should be held against: its margin of error, and methods that need no model."""

import math
from collections.abc import Mapping, Sequence

from rapidfuzz import fuzz, process
from rapidfuzz.utils import default_process

from transformer_cli.data.examples import Example
from transformer_cli.errors import InputError
from transformer_cli.results import Baselines
from transformer_cli.tasks.task import Task
from transformer_cli.text.pairs import canonical, evenly_spaced

Z_95 = 1.959964
MOST_SOURCES_TO_SEARCH, MOST_COMPARISONS = 20_000, 2_000_000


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
    baselines.nearest = _nearest(examples, known)
    return baselines


def _nearest(examples: Sequence[Example], known: Mapping[str, str]) -> float | None:
    """Each example is held against every source, so a large corpus gets only a sample of them."""
    if not 0 < len(known) <= MOST_SOURCES_TO_SEARCH:
        return None
    words = {source: _sorted_words(source) for source in known}
    folds = {canonical(example.source): example.member for example in examples}
    sample = evenly_spaced(examples, MOST_COMPARISONS // len(known))
    outputs = {}
    for member in {example.member for example in sample}:
        learned = {s: text for s, text in words.items() if member is None or folds.get(s) != member}
        for example in (example for example in sample if example.member == member):
            match = process.extractOne(_sorted_words(example.source), learned, scorer=fuzz.ratio)
            outputs[example.source] = known[match[2]] if match else ""
    return _exact_match([outputs[example.source] for example in sample], sample)


def _sorted_words(text: str) -> str:
    return " ".join(sorted(default_process(text).split()))


def _exact_match(outputs: Sequence[str], examples: Sequence[Example]) -> float:
    right = 0
    for output, example in zip(outputs, examples, strict=True):
        right += canonical(output) in map(canonical, example.references)
    return right / len(examples)
