"""A model's scores on a set of examples, overall and by source length."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli.data.examples import Example
from transformer_cli.decoding.frontend import Decoded, Frontend
from transformer_cli.decoding.options import Search
from transformer_cli.evaluation.metrics import Metrics
from transformer_cli.runs.parents import trained_on

MOST_BUCKETS = 10
BUCKET_STEP = 5


@dataclass(frozen=True)
class Tally:
    examples: int
    seen_in_training: int | None  # None if the training data is no longer at hand
    exact_match: float
    bleu: float
    chrf: float
    wer: float
    cer: float


@dataclass(frozen=True)
class Bucket(Tally):
    min_length: int
    max_length: int
    trained: bool  # whether training covered every length in it


@dataclass(frozen=True)
class Evaluation(Tally):
    references: int  # the most that any example has
    beam: int
    length_penalty: float | None  # None for greedy search
    signature: str
    chrf_signature: str
    telling_scores: tuple[str, ...]
    by_length: list[Bucket]


def evaluate(
    translator: Frontend,
    examples: Sequence[Example],
    decoded: Sequence[Decoded],
    search: Search,
    group: bool,
) -> Evaluation:
    """With `group`, neighbouring lengths share a bucket if there are many."""
    references = [example.references for example in examples]
    metrics = Metrics.suiting(references, translator.task.is_tokenized)
    seen = _trained_on(translator, [example.source for example in examples])

    def tally(indices: Sequence[int]) -> Tally:
        scores = metrics.scores([decoded[i] for i in indices], [references[i] for i in indices])
        return Tally(len(indices), sum(seen[i] for i in indices) if seen else None, **scores)

    def bucket(indices: list[int]) -> Bucket:
        lengths = [decoded[index].length for index in indices]
        trained = all(length in translator.trained_lengths for length in lengths)
        return Bucket(
            **vars(tally(indices)),
            min_length=min(lengths),
            max_length=max(lengths),
            trained=trained,
        )

    width = _bucket_width([result.length for result in decoded]) if group else 1
    members: dict[int, list[int]] = defaultdict(list)
    for index, result in enumerate(decoded):
        members[max(0, result.length - 1) // width].append(index)
    by_length = [bucket(members[key]) for key in sorted(members)]
    return Evaluation(
        **vars(tally(range(len(decoded)))),  # last, since the signatures tell of the last scoring
        references=max(map(len, references)),
        beam=search.beam,
        length_penalty=translator.settled(search).length_penalty,
        signature=str(metrics.sacrebleu["bleu"].get_signature()),
        chrf_signature=str(metrics.sacrebleu["chrf"].get_signature()),
        telling_scores=metrics.telling,
        by_length=by_length,
    )


def _trained_on(translator: Frontend, sources: Sequence[str]) -> list[bool] | None:
    if not (run := translator.run):
        return [False] * len(sources)
    return trained_on(sources, run.config, run.record.data_digests, run.record.parent)


def _bucket_width(lengths: Sequence[int]) -> int:
    if len(set(lengths)) <= MOST_BUCKETS:
        return 1
    return BUCKET_STEP * math.ceil(max(lengths) / MOST_BUCKETS / BUCKET_STEP)
