"""Parallel text as a task: its splits, and its training data with all that `auto` chose."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import SPLITS, Config, TextConfig
from transformer_cli.config.settings import Settings, config_from
from transformer_cli.data import sizing
from transformer_cli.data.codec import Codec
from transformer_cli.data.corpus import (
    Corpus,
    describe_split,
    files_digest,
    paths_of,
    read_corpus,
    read_scored_split,
)
from transformer_cli.data.epochs import Epochs
from transformer_cli.data.examples import (
    Example,
    Item,
    Lengths,
    Pair,
    Row,
    as_examples,
    canonical,
    evenly_spaced,
    measure_lengths,
)
from transformer_cli.data.inheritance import Inheritance
from transformer_cli.data.learning import extend_codec, fitting, learn_codec, training_rows
from transformer_cli.data.task import Choice, Digests, SplitName, TrainingData
from transformer_cli.data.vocabularies import choose_tokens
from transformer_cli.errors import InputError

# These wait for the number of steps, which they do not change.
UNDECIDED = {"train.best_by": "last", "train.eval_every": "auto"}


class TextTask:
    validation_scores = ("exact_match", "bleu", "chrf", "wer", "cer")

    def __init__(self, config: TextConfig) -> None:
        self.config = config

    @property
    def is_tokenized(self) -> bool:
        return self.config.tokenized

    def files(self) -> dict[str, list[str]]:
        splits = {name: getattr(self.config, name) for name in SPLITS}
        return {name: [*map(str, paths_of(split))] for name, split in splits.items() if split}

    def files_digest(self) -> str | None:
        return files_digest(self.config)

    def prepare(self, recipe: Recipe, parent: Inheritance | None) -> TrainingData:
        task, corpus = self.config, self._corpus
        if task.test:
            read_scored_split(task.test, "test")  # better to meet its faults now
        settings = recipe.settings(sizing.DEFAULTS)
        if parent:
            settings |= parent.fixed_settings(recipe)
        settings["task.held_out"] = corpus.held_out
        usable = self._some(fitting(corpus.training, task.max_length))
        choices = _apply(choose_tokens(task, usable), settings)
        if parent:
            codec, rows = extend_codec(corpus.training, task, parent.codec)
        else:
            codec, rows = learn_codec(corpus.training, task, settings)
        pairs, long = self._encoded(rows, codec)
        sizes = sizing.choose_sizes(settings, pairs, codec, bool(parent))
        choices += _apply(sizes, settings)
        data = self._training_data(
            config_from(settings | UNDECIDED, recipe.name), codec, pairs, long
        )
        unseen = data.validation_pool if corpus.held_out else 0
        has_patience = "train.patience" in recipe.written
        checks = sizing.choose_validation(data, unseen, bool(parent), has_patience)
        choices += _apply(checks, settings)
        return replace(data, config=config_from(settings, recipe.name), choices=choices)

    def restore(self, config: Config, codec: Codec, digests: Digests) -> TrainingData:
        self.check_unchanged(digests)
        augment = self.config.augment and codec.is_prose
        rows = training_rows(self._corpus.training, codec.habits, codec.placeholders, augment)
        return self._training_data(config, codec, *self._encoded(rows, codec))

    def check_unchanged(self, digests: Digests) -> None:
        self._check_split("train", digests)
        self._check_split("valid", digests)

    def examples(self, split: SplitName, count: int | None, digests: Digests) -> list[Example]:
        if files := getattr(self.config, split):
            return as_examples(read_scored_split(files, split))[:count]
        if split == "test":
            raise InputError("The config has no task.test. Give sources and references instead.")
        if digests and self._corpus.digests["valid"] != digests["valid"]:
            raise InputError(
                f"{describe_split(self.config.train)} changed after the run was trained, so the "
                "pairs that were held out from it are no longer known."
            )
        return as_examples(self._corpus.validation)[:count]

    def examples_of_length(self, split: SplitName, count: int, length: int) -> list[Example]:
        raise InputError("--lengths needs a synthetic task. Text is always broken down by length.")

    def short_examples(self, digests: Digests) -> list[Example]:
        try:
            return sorted(self.examples("valid", None, digests), key=lambda e: len(e.source))[:20]
        except InputError:  # the run has moved away from its data
            return []

    def trained_on(self, sources: Sequence[str], config: Config, digests: Digests) -> list[bool]:
        self._check_split("train", digests)
        seen = {canonical(row.source) for row in self._corpus.training}
        return [canonical(source) in seen for source in sources]

    def expected(self, source: str) -> str | None:
        return None

    def length(self, source: str, tokens: int) -> int:
        return tokens

    def trained_lengths(self, lengths: Lengths) -> range:
        return range(1, lengths.longest_source + 1)

    @cached_property
    def _corpus(self) -> Corpus:
        return read_corpus(self.config)

    def _check_split(self, name: str, digests: Digests) -> None:
        if digests and self._corpus.digests[name] != digests[name]:
            split = getattr(self.config, name) or self.config.train
            raise InputError(
                f"The sentences in {describe_split(split)} are not those that the run began "
                "with. Restore them, or train into a new folder."
            )

    def _encoded(self, rows: Sequence[Row], codec: Codec) -> tuple[list[Pair], list[Row]]:
        """The pairs to train on, and the user's rows that are too long."""
        pairs, long = [], []
        for index, row in enumerate(rows):
            pair = Pair(codec.source.encode(row.source), codec.target.encode(row.target))
            if pair.width - 1 <= self.config.max_length:
                pairs.append(pair)
            elif index < len(self._corpus.training):
                long.append(row)
        return self._some(pairs), long

    def _training_data(
        self, config: Config, codec: Codec, pairs: list[Pair], long: list[Row]
    ) -> TrainingData:
        corpus = self._corpus
        epochs = Epochs(pairs, config, join=self.config.augment and not codec.is_prose)
        examples = as_examples(corpus.validation)
        validation = evenly_spaced(examples, config.train.eval_examples)
        dropped = {"an empty side": corpus.incomplete, "longer than task.max_length": long}
        data = TrainingData(
            config,
            codec,
            lengths=measure_lengths(pairs),
            steps=config.train.epochs * len(epochs) if config.train.epochs else config.train.steps,
            batch=epochs.batch,
            validation=validation,
            validation_pool=len(examples),
            seen_in_training=sum(self.trained_on([e.source for e in validation], config, {})),
            steps_per_epoch=len(epochs),
            pairs=pairs,
            own_pairs=len(corpus.training) - len(long),
            digests=corpus.digests,
            first_row=corpus.first_row,
            dropped={reason: rows for reason, rows in dropped.items() if rows},
        )
        data.validation_pairs()  # a sentence past the limit is met now, not after an epoch
        return data

    def _some(self, kept: list[Item]) -> list[Item]:
        if kept:
            return kept
        raise InputError(
            f"Every pair in {describe_split(self.config.train)} is longer than task.max_length "
            f"({self.config.max_length} tokens). Raise that, or put one sentence on each line."
        )


def _apply(choices: Iterable[Choice], settings: Settings) -> list[Choice]:
    """Fills in the settings that are still `auto`, and gives the choices that are worth telling."""
    applied = []
    for choice in choices:
        chosen = {k: value for k, value in choice.settings.items() if settings.get(k) == "auto"}
        settings |= chosen
        applied += [Choice(chosen, choice.reason)] if chosen and choice.reason else []
    return applied
