"""What `train --dry-run` reports about a task's data."""

from collections.abc import Sequence
from dataclasses import dataclass

from transformer_cli.data.epochs import MOST_TOKENS_TO_JOIN
from transformer_cli.tasks.forms import swaps_by_glossary
from transformer_cli.tasks.task import Choice, TrainingData
from transformer_cli.tasks.text_batches import joins_pairs, thins_sources
from transformer_cli.text.forms import Swap
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import UNKNOWN

LISTED_LINES = 10


@dataclass(frozen=True)
class Dropped:
    reason: str
    file: str
    count: int
    first_lines: list[int]


@dataclass(frozen=True)
class Spread:
    min: int
    median: int
    max: int


@dataclass(frozen=True)
class ActiveRule:
    name: str
    evidence: str


@dataclass(frozen=True)
class DryRun:
    files: dict[str, list[str]]
    notes: list[str]
    first_pair: list[str] | None
    pairs_kept: int | None  # None where examples are generated without end
    pairs_added: int
    pairs_dropped: list[Dropped]
    validation_pairs: int
    folds: int
    seen_in_training: int | None
    source_lengths: Spread
    target_lengths: Spread
    tokenizer: str  # the source's and the target's, with a slash between if they differ
    source_tokenizer: str
    target_tokenizer: str
    vocabulary: int  # of both sides together
    train_unknown_rate: float
    valid_unknown_rate: float
    steps: int
    steps_per_epoch: int | None
    parameters: int
    candidates: list[str]  # the rest is of the first
    chosen: list[Choice]
    rules: list[ActiveRule]


def describe_data(
    data: TrainingData, parameters: int, rivals: Sequence[TrainingData] = ()
) -> DryRun:
    source, target = data.preprocessor.source, data.preprocessor.target
    validation = data.encoded(data.valid_split or data.validation_of(0))
    pairs = data.pairs or validation
    task = data.task
    seen = (
        task.trained_on([e.source for e in data.valid_split], data.config)
        if data.valid_split
        else []
    )
    return DryRun(
        files=task.files(),
        notes=data.notes,
        first_pair=data.first_row and [data.first_row.source, data.first_row.target],
        pairs_kept=data.given_pairs or None,
        pairs_added=len(data.pairs) - data.given_pairs,
        pairs_dropped=dropped_pairs(data),
        validation_pairs=len(data.valid_split or data.validation),
        folds=data.config.train.folds,
        seen_in_training=sum(seen) if data.valid_split else data.seen_in_training,
        source_lengths=_spread([len(pair.source) - data.preprocessor.copies for pair in pairs]),
        target_lengths=_spread([len(pair.target) for pair in pairs]),
        tokenizer="/".join(dict.fromkeys([source.kind, target.kind])),
        source_tokenizer=source.kind,
        target_tokenizer=target.kind,
        vocabulary=len(source) if source is target else len(source) + len(target),
        train_unknown_rate=_unknown_rate(pairs),
        valid_unknown_rate=_unknown_rate(validation),
        steps=data.steps,
        steps_per_epoch=data.steps_per_epoch,
        parameters=parameters,
        candidates=[each.candidate for each in (data, *rivals) if each.candidate],
        chosen=data.choices,
        rules=_active_rules(data),
    )


def dropped_pairs(data: TrainingData) -> list[Dropped]:
    lines: dict[tuple[str, str], list[int]] = {}
    for reason, rows in data.dropped.items():
        for row in rows:
            lines.setdefault((reason, row.file), []).append(row.line)
    return [Dropped(*cause, len(found), found[:LISTED_LINES]) for cause, found in lines.items()]


def _active_rules(data: TrainingData) -> list[ActiveRule]:
    evidence = data.preprocessor.rules.evidence()
    tokens = sum(pair.width for pair in data.pairs)
    if len(data.pairs) > data.given_pairs:
        evidence["lexicon_pairs"] = "most pairs turn a sentence into a sentence of like length"
    if joins_pairs(data.config, data.preprocessor) and tokens <= MOST_TOKENS_TO_JOIN:
        evidence["joined_pairs"] = f"{tokens:,} tokens could be learned by heart"
    if thins_sources(data.config, data.preprocessor):
        evidence["thinned_sources"] = "a part of a source should be enough to tell its label"
    if data.config.model.pointer and (share := data.config.train.hallucination):
        evidence["hallucination"] = (
            f"targets copy strings, which are varied in {share:.0%} of pairs"
        )
    for name, swaps in swaps_by_glossary(data).items():
        evidence[f"forms_of_{name.replace(' ', '_')}"] = _describe_swaps(swaps, len(data.pairs))
    return [ActiveRule(name, reason) for name, reason in evidence.items()]


def _describe_swaps(swaps: Sequence[Swap], pairs: int) -> str:
    links = [swap.link for swap in swaps]
    shown = max(links, key=lambda link: link.source.text != link.target.text)
    options = max(len(swap.options) for swap in swaps)
    return (
        f"{len({link.pair for link in links}):,} of {pairs:,} pairs show it, as in "
        f"{shown.source.text} → {shown.target.text}; {options:,} are swapped in"
    )


def _spread(lengths: list[int]) -> Spread:
    lengths.sort()
    return Spread(lengths[0], lengths[len(lengths) // 2], lengths[-1])


def _unknown_rate(pairs: Sequence[Pair]) -> float:
    sides = [side for pair in pairs for side in pair]
    return sum(side.count(UNKNOWN) for side in sides) / max(1, sum(map(len, sides)))
