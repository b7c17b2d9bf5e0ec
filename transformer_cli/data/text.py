"""Parallel text as a task: a corpus, the tokens learned from it, and batches of like length."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import SPLITS, Config, TextConfig
from transformer_cli.config.settings import Settings, config_from
from transformer_cli.data import sizing
from transformer_cli.data.augmenting import augmented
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
    Lengths,
    Pair,
    Row,
    as_examples,
    canonical,
    measure_lengths,
)
from transformer_cli.data.habits import Habits, learn_habits
from transformer_cli.data.inheritance import Inheritance, with_tokens_of
from transformer_cli.data.placeholders import (
    Placeholders,
    count_placeholder_rows,
    learn_placeholders,
)
from transformer_cli.data.task import Choice, Digests, SplitName, TrainingData
from transformer_cli.data.vocabularies import choose_tokens, is_respelling, learn_tokenizers
from transformer_cli.errors import InputError

LONGEST_PIECE = 16
SAMPLE = 5000  # pairs enough to tell what the text is like
FEWEST_PLACEHOLDER_ROWS = 100
# These wait for the number of steps, which they do not change.
UNDECIDED = {"train.best_by": "last", "train.eval_every": "auto"}

Item = TypeVar("Item")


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
        fitting = self._fitting(corpus.training)
        choices = _apply(choose_tokens(task, fitting, _evenly_spaced(fitting, SAMPLE)), settings)
        codec, rows = (
            self._extend_codec(fitting, parent) if parent else self._learn_codec(fitting, settings)
        )
        pairs, long = self._encoded(rows, codec)
        choices += _apply(
            sizing.choose_sizes(settings, pairs, len(codec.target), bool(parent)), settings
        )
        data = self._training_data(
            config_from(settings | UNDECIDED, recipe.name), codec, pairs, long
        )
        unseen = data.validation_pool if corpus.held_out else 0
        score = {"bpe": "chrf", "word": "wer"}.get(codec.target.kind, "cer")
        must_choose = bool(parent) or "train.patience" in recipe.written
        choices += _apply(
            sizing.choose_validation(data.steps, unseen, score, must_choose), settings
        )
        return replace(data, config=config_from(settings, recipe.name), choices=choices)

    def restore(self, config: Config, codec: Codec, digests: Digests) -> TrainingData:
        self.check_unchanged(digests)
        rows = self._rows(codec.habits, codec.placeholders, codec.is_prose)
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

    def _rows(
        self, habits: Habits | None, placeholders: Placeholders | None, is_prose: bool
    ) -> list[Row]:
        """The training pairs as the model is to read them."""
        rows = self._corpus.training
        if habits:
            rows = [row._replace(source=habits.plainly(row.source)) for row in rows]
        return [*augmented(rows, placeholders)] if self.config.augment and is_prose else rows

    def _fitting(self, rows: Sequence[Row]) -> list[Row]:
        """Leaves out what is too long whatever the tokens, so that it does not shape them."""
        most = self.config.max_length

        def could_fit(text: str) -> bool:
            return len(text) <= LONGEST_PIECE * most and text.count(" ") < most

        return self._some([row for row in rows if could_fit(row.source) and could_fit(row.target)])

    def _learn_codec(self, fitting: list[Row], settings: Settings) -> tuple[Codec, list[Row]]:
        """Gives the rows to train on as well."""
        kinds = settings["task.source_tokenizer"], settings["task.target_tokenizer"]
        habits, placeholders, is_prose = None, None, "bpe" in kinds
        if self.config.normalize:
            habits = learn_habits(
                fitting, _evenly_spaced(fitting, SAMPLE), kinds[0] in ("bpe", "word")
            )
        if self.config.augment and is_prose:
            # Where the task is to respell words, no word may be passed by.
            respells = is_respelling(_evenly_spaced(fitting, SAMPLE))
            placeholders = learn_placeholders(
                fitting, ["number"] if respells else ["name", "number"]
            )
        rows = self._rows(habits, placeholders, is_prose)
        if placeholders and count_placeholder_rows(rows) < FEWEST_PLACEHOLDER_ROWS:
            rows, placeholders = self._rows(habits, None, is_prose), None
        # A letter that stands only in hidden names must still have a token.
        letters = (
            " ".join(sorted({*"".join(row.source for row in fitting)})) if placeholders else ""
        )
        tokenizers = learn_tokenizers(
            [*self._fitting(rows), Row(letters, "")], *kinds, settings["task.vocab_size"]
        )
        return Codec(*tokenizers, habits, placeholders), rows

    def _extend_codec(self, fitting: list[Row], parent: Inheritance) -> tuple[Codec, list[Row]]:
        codec = parent.readers_for(fitting)
        rows = self._rows(codec.habits, codec.placeholders, codec.is_prose)
        return with_tokens_of(codec, [r.source for r in rows], [r.target for r in rows]), rows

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
        corpus, epochs = (
            self._corpus,
            Epochs(pairs, config, self.config.augment and not codec.is_prose),
        )
        examples = as_examples(corpus.validation)
        validation = _evenly_spaced(examples, config.train.eval_examples)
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


def _evenly_spaced(items: list[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
