"""A model's scores on a set of examples, overall and by source length."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli.decoding.scores import bleu_tokenizer, exact_match, text_scores
from transformer_cli.decoding.translator import Decoded, Translator

MOST_BUCKETS = 10
BUCKET_STEP = 5


@dataclass(frozen=True)
class Bucket:
    min_length: int
    max_length: int
    trained: bool  # whether training covered every length in it
    examples: int
    exact_match: float
    bleu: float
    chrf: float


@dataclass(frozen=True)
class Evaluation:
    examples: int
    exact_match: float
    bleu: float
    chrf: float
    signature: str
    chrf_signature: str
    by_length: list[Bucket]


def evaluate(
    translator: Translator, decoded: Sequence[Decoded], references: Sequence[str], group: bool
) -> Evaluation:
    """With `group`, neighbouring lengths share a bucket if there are many."""
    tokenizer = bleu_tokenizer(translator.config, references)
    width = _bucket_width([result.length for result in decoded]) if group else 1
    members: dict[int, list[int]] = defaultdict(list)
    for index, result in enumerate(decoded):
        members[max(0, result.length - 1) // width].append(index)

    def bucket(indices: list[int]) -> Bucket:
        outputs, wanted = [decoded[i] for i in indices], [references[i] for i in indices]
        lengths = [decoded[i].length for i in indices]
        trained = all(length in translator.trained_lengths for length in lengths)
        bleu, chrf, *_ = text_scores(outputs, wanted, tokenizer)
        exact = exact_match(outputs, wanted)
        return Bucket(min(lengths), max(lengths), trained, len(indices), exact, bleu, chrf)

    return Evaluation(
        len(decoded),
        exact_match(decoded, references),
        *text_scores(decoded, references, tokenizer),
        by_length=[bucket(members[key]) for key in sorted(members)],
    )


def _bucket_width(lengths: Sequence[int]) -> int:
    if len(set(lengths)) <= MOST_BUCKETS:
        return 1
    return BUCKET_STEP * math.ceil(max(lengths) / MOST_BUCKETS / BUCKET_STEP)
