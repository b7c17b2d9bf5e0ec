"""A comparison by fresh scores on one split. Groups that share examples get a paired test."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from transformer_cli.data.examples import Example
from transformer_cli.errors import InputError
from transformer_cli.evaluation.metrics import SCORES, Metrics
from transformer_cli.evaluation.paired import Outputs, p_values
from transformer_cli.experiments.compare import Comparison, Group, statistic


class Decoding(NamedTuple):
    """What one run made of its split."""

    examples: Sequence[Example]
    outputs: Outputs
    is_tokenized: bool

    @property
    def content(self) -> list[tuple[str, list[str]]]:
        return [(example.source, example.references) for example in self.examples]


def on_split(
    comparison: Comparison, split: str, beam: int, by_folder: Mapping[str, Decoding]
) -> Comparison:
    groups: list[Group] = []
    columns: set[str] = set()
    decodings = [_of_group(group, by_folder) for group in comparison.finished]
    contents = [seeds[0].content for seeds in decodings]
    for index, (group, seeds) in enumerate(zip(comparison.finished, decodings, strict=True)):
        baseline = contents.index(contents[index])  # the first group with the same examples
        references = [example.references for example in seeds[0].examples]
        metrics = Metrics.suiting(references, decodings[baseline][0].is_tokenized)
        columns.update(metrics.telling)

        outputs = [seed.outputs for seed in seeds]
        rows = [metrics.scores(of_seed, references) for of_seed in outputs]
        scores = {name: statistic([row[name] for row in rows]) for name in SCORES}
        group = replace(group, scores=scores | {"train_seconds": group.scores["train_seconds"]})
        if baseline != index:
            baseline_outputs = [seed.outputs for seed in decodings[baseline]]
            tests = p_values(baseline_outputs, outputs, references, metrics)
            group = replace(group, p_values=tests, tested_against=baseline)
        groups.append(group)

    return replace(
        comparison,
        groups=groups + [group for group in comparison.groups if not group.scores],
        columns=[*(name for name in SCORES if name in columns), "train_seconds"],
        incomparable=[],
        split=split,
        beam=beam,
    )


def _of_group(group: Group, by_folder: Mapping[str, Decoding]) -> list[Decoding]:
    first, *others = group.folders
    for folder in others:
        if by_folder[folder].content != by_folder[first].content:
            raise InputError(
                f"{first} and {folder} have different examples in that split, so their scores "
                "have no mean."
            )
    return [by_folder[folder] for folder in group.folders]
