"""A comparison by fresh scores on one split, with each group tested against the first."""

from collections.abc import Mapping
from dataclasses import replace

from transformer_cli.data.examples import Example
from transformer_cli.errors import InputError
from transformer_cli.evaluation.metrics import SCORES, Metrics
from transformer_cli.evaluation.paired import Outputs, p_values
from transformer_cli.experiments.compare import Comparison, Group, statistic


def common_examples(by_run: Mapping[str, list[Example]]) -> list[Example]:
    (first, examples), *others = by_run.items()
    for name, own in others:
        if [example[:2] for example in own] != [example[:2] for example in examples]:
            raise InputError(
                f"{first} and {name} have different examples in that split, so their scores "
                "cannot be compared."
            )
    return examples


def on_split(
    comparison: Comparison,
    split: str,
    examples: list[Example],
    outputs: Mapping[str, Outputs],  # by folder
    is_tokenized: bool,
) -> Comparison:
    references = [example.references for example in examples]
    metrics = Metrics.suiting(references, is_tokenized)

    def by_seed(group: Group) -> list[Outputs]:
        return [
            outputs[folder] for _, folder in sorted(zip(group.seeds, group.folders, strict=True))
        ]

    finished = [group for group in comparison.groups if group.scores]
    groups: list[Group] = []
    for group in finished:
        rows = [metrics.scores(own, references) for own in by_seed(group)]
        scores = {name: statistic([row[name] for row in rows]) for name in SCORES}
        scores["train_seconds"] = group.scores["train_seconds"]
        tests = (
            p_values(by_seed(finished[0]), by_seed(group), references, metrics) if groups else {}
        )
        groups.append(replace(group, scores=scores, p_values=tests))
    groups += [group for group in comparison.groups if not group.scores]
    columns = [*metrics.telling, "train_seconds"]
    return replace(comparison, groups=groups, columns=columns, incomparable=[], split=split)
