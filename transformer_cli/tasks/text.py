"""A user's pairs as a task. text_data.py turns them into training data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from transformer_cli.config.schema import SPLITS, Config, TextConfig
from transformer_cli.config.shipped import data_path
from transformer_cli.data.corpus import Corpus, divide
from transformer_cli.data.examples import Example, as_examples
from transformer_cli.data.readers import SplitRows
from transformer_cli.data.splits import (
    describe_split,
    files_digest,
    paths_of,
    read_glossary,
    read_scored_split,
    read_split,
)
from transformer_cli.errors import InputError
from transformer_cli.tasks.task import Digests, SplitName, Task, TrainingData
from transformer_cli.tasks.text_batches import TextBatches
from transformer_cli.text.glossaries import Glossary
from transformer_cli.text.pairs import canonical

NO_FILE = "(unknown)"  # stands for the training file of a pretrained model


@dataclass
class TextTask(Task):
    config: TextConfig
    folds: int = 1
    digests: Digests = field(default_factory=dict)  # of the rows that a run began with
    at_hand: SplitRows | None = (
        None  # the training pairs, if they need not be read from their files
    )

    validation_scores = ("exact_match", "bleu", "chrf", "wer", "cer")

    @cached_property
    def pairs(self) -> SplitRows:
        return self.at_hand or read_split(self.config.train, "train")

    @cached_property
    def corpus(self) -> Corpus:
        return divide(self.pairs, self.config, self.folds)

    @cached_property
    def glossary(self) -> Glossary | None:
        return read_glossary(self.config.glossary) if self.config.glossary else None

    @property
    def glossary_digests(self) -> Digests:
        """A run keeps no copy of its glossary, whose rows may be private."""
        return {"glossary": self.glossary.digest} if self.glossary else {}

    @property
    def is_tokenized(self) -> bool:
        return self.config.tokenized

    def files(self) -> dict[str, list[str]]:
        splits = {name: getattr(self.config, name) for name in SPLITS}
        files = {name: [*map(str, paths_of(split))] for name, split in splits.items() if split}
        if self.config.glossary:
            files["glossary"] = [str(data_path(self.config.glossary))]
        return files

    def files_digest(self) -> str | None:
        return files_digest(self.config)

    def batches(self, data: TrainingData, member: int) -> TextBatches:
        pairs = [pair for pair, fold in zip(data.pairs, data.folds, strict=True) if fold != member]
        if not pairs:
            raise nothing_fits(self.config)
        return TextBatches(pairs, data.config, data.preprocessor, member, data.glossaries)

    def check_unchanged(self) -> None:
        self._check_split("train")
        self._check_split("valid")
        if self.digests and self.glossary_digests.get("glossary") != self.digests.get("glossary"):
            raise InputError(
                "The rows of task.glossary are not those that the run began with. Restore them, or "
                "train into a new folder."
            )

    def examples(self, split: SplitName, count: int | None = None) -> list[Example]:
        if getattr(self.config, split):
            like = None
            with suppress(InputError):  # the training files give the direction, if they are at hand
                like = self.pairs
            return as_examples(read_scored_split(self.config, split, like))[:count]
        if split == "test":
            raise InputError("The config has no task.test. Give sources and references instead.")
        if self._has_changed("valid"):
            raise InputError(
                f"{describe_split(self.config.train)} changed after the run was trained, so the "
                "pairs that were held out from it are no longer known."
            )
        if self.folds > 1 and not self.corpus.held_out:
            return self.corpus.examples_by_fold[:count]
        return as_examples(self.corpus.validation)[:count]

    def examples_by_fold(self) -> list[Example]:
        self._check_split("train")
        return self.corpus.examples_by_fold

    def short_examples(self) -> list[Example]:
        try:
            return sorted(self.examples("valid"), key=lambda example: len(example.source))[:20]
        except InputError:  # the run has moved away from its data
            return []

    def trained_on(self, sources: Sequence[str], config: Config) -> list[bool]:
        learned = self.commonest_targets()
        return [canonical(source) in learned for source in sources]

    def commonest_targets(self) -> dict[str, str]:
        self._check_split("train")
        return self.corpus.commonest_targets

    def _has_changed(self, name: str) -> bool:
        return bool(self.digests) and self.corpus.digests[name] != self.digests[name]

    def _check_split(self, name: str) -> None:
        if self._has_changed(name):
            split = getattr(self.config, name) or self.config.train
            raise InputError(
                f"The sentences in {describe_split(split)} are not those that the run began "
                "with. Restore them, or train into a new folder."
            )


class PretrainedTask(TextTask):
    """What a pretrained model was trained on is not at hand. It may be given data to score."""

    @cached_property
    def pairs(self) -> SplitRows:
        raise InputError(
            "A pretrained model comes without examples. Give sources and references, or "
            "--set task.valid=FILE."
        )

    def files(self) -> dict[str, list[str]]:
        return {split: paths for split, paths in super().files().items() if split != "train"}


def nothing_fits(config: TextConfig) -> InputError:
    return InputError(
        f"Every pair in {describe_split(config.train)} is longer than task.max_length "
        f"({config.max_length} tokens). Raise that, or put one sentence on each line."
    )
