"""A model's scores on a set of examples, overall and by source length."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli.data.examples import Example
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.evaluation.baselines import baselines_of, interval
from transformer_cli.evaluation.calibration import Coverage, coverage
from transformer_cli.evaluation.metrics import Metrics, is_exact
from transformer_cli.tasks.task import trained_on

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
    interval: list[float]  # 95%, for exact match
    baselines: dict[str, float | None]
    rows: int  # where an example may stand for several rows of a table
    row_accuracy: float
    coverage: list[Coverage]
    by_fold: bool  # whether each example was decoded by the member that did not see it
    winners_luck: float  # how much of `exact_match` is there because these examples chose the model
    references: int  # the most that any example has
    beam: int
    length_penalty: float | None  # None for greedy search
    signature: str
    chrf_signature: str
    telling_scores: tuple[str, ...]
    by_length: list[Bucket]


def evaluate(
    translator: Translator,
    examples: Sequence[Example],
    decoded: Sequence[Decoded],
    search: Search,
    group: bool,
) -> Evaluation:
    """With `group`, neighbouring lengths share a bucket if there are many."""
    references = [example.references for example in examples]
    metrics = Metrics.suiting(references, translator.task.is_tokenized)
    seen = _trained_on(translator, examples)

    def tally(indices: Sequence[int]) -> Tally:
        scores = metrics.scores([decoded[i] for i in indices], [references[i] for i in indices])
        return Tally(len(indices), sum(seen[i] for i in indices) if seen else None, **scores)

    def bucket(indices: list[int]) -> Bucket:
        lengths = [decoded[index].length for index in indices]
        return Bucket(
            **vars(tally(indices)),
            min_length=min(lengths),
            max_length=max(lengths),
            trained=all(length in translator.trained_lengths for length in lengths),
        )

    by_length = [bucket(indices) for indices in _by_length(decoded, group)]
    overall = tally(range(len(decoded)))  # last, since the signatures tell of the last scoring
    rows = _rows_right(examples, decoded)
    by_fold = examples[0].member is not None and translator.member is None
    return Evaluation(
        **vars(overall),
        interval=interval(overall.exact_match, overall.examples),
        baselines=baselines_of(examples, translator.task).model_dump(),
        rows=len(rows),
        row_accuracy=sum(rows) / len(rows),
        coverage=coverage(examples, decoded),
        by_fold=by_fold,
        winners_luck=translator.result.winners_luck if by_fold and translator.result else 0.0,
        references=max(map(len, references)),
        beam=search.beam,
        length_penalty=translator.settled(search).length_penalty,
        signature=str(metrics.sacrebleu["bleu"].get_signature()),
        chrf_signature=str(metrics.sacrebleu["chrf"].get_signature()),
        telling_scores=metrics.telling,
        by_length=by_length,
    )


def _rows_right(examples: Sequence[Example], decoded: Sequence[Decoded]) -> list[bool]:
    """Each row of a table counts, against its own target. A line of aligned files is one row."""
    right = []
    for example, result in zip(examples, decoded, strict=True):
        for references in [[target] for target in example.rows] or [example.references]:
            right.append(is_exact(result, references))
    return right


def _trained_on(translator: Translator, examples: Sequence[Example]) -> list[bool] | None:
    if not translator.is_trained:
        return [False] * len(examples)
    return trained_on(examples, translator.task, translator.config, translator.forebears_saw)


def _by_length(decoded: Sequence[Decoded], group: bool) -> list[list[int]]:
    lengths, width = [result.length for result in decoded], 1
    if group and len(set(lengths)) > MOST_BUCKETS:
        width = BUCKET_STEP * math.ceil(max(lengths) / MOST_BUCKETS / BUCKET_STEP)
    buckets: dict[int, list[int]] = defaultdict(list)
    for index, length in enumerate(lengths):
        buckets[max(0, length - 1) // width].append(index)
    return [buckets[key] for key in sorted(buckets)]
