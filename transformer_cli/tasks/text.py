"""A user's files as a task: its splits, and its training data with all that `auto` chose."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import SPLITS, Config, TextConfig
from transformer_cli.config.settings import Settings, config_from
from transformer_cli.data.corpus import Corpus, assign_folds, can_be_decoded, divide, is_complete
from transformer_cli.data.examples import Example, as_examples
from transformer_cli.data.lengths import Lengths, measure_lengths
from transformer_cli.data.readers import Pairs
from transformer_cli.data.splits import (
    describe_split,
    files_digest,
    paths_of,
    read_scored_split,
    read_split,
    without_found_headers,
)
from transformer_cli.errors import InputError
from transformer_cli.tasks import auto_sizes
from transformer_cli.tasks.auto_tokens import choose_tokens
from transformer_cli.tasks.inheritance import Inheritance
from transformer_cli.tasks.preprocessing import (
    as_plain_text,
    extend_preprocessor,
    input_columns,
    learn_preprocessor,
)
from transformer_cli.tasks.task import Choice, Digests, SplitName, TrainingData
from transformer_cli.tasks.text_batches import TextBatches
from transformer_cli.text.learning import training_rows
from transformer_cli.text.pairs import Item, Pair, Row, canonical
from transformer_cli.text.preprocessor import Preprocessor

# These wait for the number of steps, which they do not change.
UNDECIDED = {"train.best_by": "last", "train.eval_every": "auto"}


class TextTask:
    validation_scores = ("exact_match", "bleu", "chrf", "wer", "cer")

    def __init__(self, config: TextConfig, digests: Digests, folds: int) -> None:
        self.config, self.digests, self.folds = config, digests, folds

    @property
    def is_tokenized(self) -> bool:
        return self.config.tokenized

    def files(self) -> dict[str, list[str]]:
        splits = {name: getattr(self.config, name) for name in SPLITS}
        return {name: [*map(str, paths_of(split))] for name, split in splits.items() if split}

    def files_digest(self) -> str | None:
        return files_digest(self.config)

    def prepare(self, recipe: Recipe, parent: Inheritance | None) -> TrainingData:
        settings = recipe.settings(auto_sizes.DEFAULTS)
        if parent:
            settings |= parent.fixed_settings(recipe)
        choices = self._choose_tokens_and_folds(settings, bool(parent))
        own = self._corpus.training
        settings["task.held_out"] = self._corpus.held_out
        if self.config.test:
            read_scored_split(self.config, "test", self._pairs)  # better to meet its faults now

        columns = input_columns(self._pairs, own)
        if parent:
            preprocessor, rows = extend_preprocessor(own, columns, settings, parent.preprocessor)
        else:
            preprocessor, rows = learn_preprocessor(own, columns, settings)
        pairs = self._encoded(rows, preprocessor)
        sizes = auto_sizes.choose_sizes(settings, [*pairs.values()], preprocessor, bool(parent))
        choices += _apply(sizes, settings)

        data = self._training_data(
            config_from(settings | UNDECIDED, recipe.name), preprocessor, pairs
        )
        has_patience = "train.patience" in recipe.written
        choices += _apply(auto_sizes.choose_validation(data, bool(parent), has_patience), settings)
        return replace(data, config=config_from(settings, recipe.name), choices=choices)

    def restore(self, config: Config, preprocessor: Preprocessor) -> TrainingData:
        self.check_unchanged()
        augment = self.config.augment and preprocessor.is_prose and preprocessor.columns.count == 1
        rows = training_rows(self._corpus.training, preprocessor.rules, augment)
        return self._training_data(config, preprocessor, self._encoded(rows, preprocessor))

    def check_unchanged(self) -> None:
        self._check_split("train")
        self._check_split("valid")

    def examples(self, split: SplitName, count: int | None = None) -> list[Example]:
        if getattr(self.config, split):
            like = None
            with suppress(InputError):  # the training files give the direction, if they are at hand
                like = self._pairs
            return as_examples(read_scored_split(self.config, split, like))[:count]
        if split == "test":
            raise InputError("The config has no task.test. Give sources and references instead.")
        if self._has_changed("valid"):
            raise InputError(
                f"{describe_split(self.config.train)} changed after the run was trained, so the "
                "pairs that were held out from it are no longer known."
            )
        if self.folds > 1 and not self._corpus.held_out:
            return self._examples_by_fold[:count]
        return as_examples(self._corpus.validation)[:count]

    def examples_by_fold(self) -> list[Example]:
        self._check_split("train")
        return self._examples_by_fold

    def examples_of_length(self, split: SplitName, count: int, length: int) -> list[Example]:
        raise InputError("--lengths needs a synthetic task. Text is always broken down by length.")

    def short_examples(self) -> list[Example]:
        try:
            return sorted(self.examples("valid"), key=lambda example: len(example.source))[:20]
        except InputError:  # the run has moved away from its data
            return []

    def trained_on(self, sources: Sequence[str], config: Config) -> list[bool]:
        return [target is not None for target in self.look_up(sources)]

    def look_up(self, sources: Sequence[str]) -> list[str | None]:
        self._check_split("train")
        return [self._commonest_targets.get(canonical(source)) for source in sources]

    def expected(self, source: str) -> str | None:
        return None

    def length(self, source: str, tokens: int) -> int:
        return tokens

    def trained_lengths(self, lengths: Lengths) -> range:
        return range(1, lengths.longest_source + 1)

    @cached_property
    def _pairs(self) -> Pairs:
        return read_split(self.config.train, "train")

    @cached_property
    def _corpus(self) -> Corpus:
        corpus = divide(self._pairs, self.config)
        if self.digests and corpus.digests != self.digests:
            # Runs of formats 1 and 2 took a header for a pair, unless they were told of it.
            with suppress(InputError):
                as_stored = without_found_headers(self.config)
                former = divide(read_split(as_stored.train, "train"), as_stored)
                if former.digests == self.digests:
                    return former
        return corpus

    @cached_property
    def _commonest_targets(self) -> dict[str, str]:
        targets: dict[str, list[str]] = defaultdict(list)
        for row in self._corpus.training:
            targets[canonical(row.source)].append(row.target)
        return {
            source: own[0] if len(own) == 1 else Counter(own).most_common(1)[0][0]
            for source, own in targets.items()
        }

    @cached_property
    def _fold_of(self) -> dict[str, int]:
        """What is too long to be scored is in no fold, so every member may learn it."""
        fold_of = assign_folds(filter(can_be_decoded, self._corpus.training), self.folds)
        if len(fold_of) < self.folds:
            raise InputError(
                f"train.folds is {self.folds}, but {describe_split(self.config.train)} has only "
                f"{len(fold_of)} distinct sources."
            )
        return fold_of

    @cached_property
    def _examples_by_fold(self) -> list[Example]:
        examples = as_examples(filter(can_be_decoded, self._corpus.training))
        return [own._replace(member=self._fold_of[canonical(own.source)]) for own in examples]

    def _choose_tokens_and_folds(self, settings: Settings, has_parent: bool) -> list[Choice]:
        """These come first, since the folds decide which rows are held out."""
        rows = [row for row in self._pairs.rows if is_complete(row)] or self._corpus.training
        usable = as_plain_text(rows, input_columns(self._pairs, rows), self.config.max_length)
        choices = _apply(choose_tokens(self.config, self._some(usable)), settings)
        sources = len({canonical(row.source) for row in usable})
        choices += _apply(
            auto_sizes.choose_folds(settings, self.config, sources, has_parent), settings
        )
        self.folds = settings["train.folds"]
        if self.folds > 1 and self.config.held_out == "auto":
            self.config = self.config.model_copy(update={"held_out": False})
        return choices

    def _has_changed(self, name: str) -> bool:
        return bool(self.digests) and self._corpus.digests[name] != self.digests[name]

    def _check_split(self, name: str) -> None:
        if self._has_changed(name):
            split = getattr(self.config, name) or self.config.train
            raise InputError(
                f"The sentences in {describe_split(split)} are not those that the run began "
                "with. Restore them, or train into a new folder."
            )

    def _encoded(self, rows: Sequence[Row], preprocessor: Preprocessor) -> dict[int, Pair]:
        """Those that are short enough, by their index among `rows`."""
        longest = self.config.max_length + 1 + preprocessor.copies
        pairs = enumerate(map(preprocessor.encode_row, rows))
        return dict(self._some([(index, pair) for index, pair in pairs if pair.width <= longest]))

    def _training_data(
        self, config: Config, preprocessor: Preprocessor, pairs: dict[int, Pair]
    ) -> TrainingData:
        corpus, own = self._corpus, self._corpus.training

        @cache
        def batches(member: int) -> TextBatches:
            return TextBatches(self._pairs_of(member, pairs), config, preprocessor, member)

        validation = as_examples(corpus.validation)
        steps_per_epoch, epochs = len(batches(0).order), config.train.epochs
        too_long = [row for index, row in enumerate(own) if index not in pairs]
        incomplete = [row for row in self._pairs.rows if not is_complete(row)]
        dropped = {"an empty side": incomplete, "longer than task.max_length": too_long}
        data = TrainingData(
            config,
            preprocessor,
            lengths=measure_lengths([*pairs.values()]),
            steps=epochs * steps_per_epoch if epochs else config.train.steps,
            batches=batches,
            validation=self._examples_by_fold if self.folds > 1 else validation,
            seen_in_training=0,
            valid_split=validation if self.folds > 1 and corpus.held_out else [],
            steps_per_epoch=steps_per_epoch,
            pairs=[*pairs.values()],
            own_pairs=len(own) - len(too_long),
            digests=corpus.digests,
            first_row=next(filter(is_complete, self._pairs.rows)),
            dropped={reason: rows for reason, rows in dropped.items() if rows},
            notes=self._pairs.notes,
        )
        if self.folds == 1:
            data.seen_in_training = sum(self.trained_on([e.source for e in data.scored], config))
        # A sentence past the limit is met now, not after an epoch.
        data.encoded([*data.validation_of(0), *data.valid_split])
        return data

    def _pairs_of(self, member: int, pairs: dict[int, Pair]) -> list[Pair]:
        if self.folds == 1:
            return [*pairs.values()]
        # Made pairs come from rows of every fold, so they would show a member its own.
        rows = enumerate(self._corpus.training)
        outside = [n for n, row in rows if self._fold_of.get(canonical(row.source)) != member]
        return self._some([pairs[index] for index in outside if index in pairs])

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
        chosen = {key: own for key, own in choice.settings.items() if settings.get(key) == "auto"}
        settings |= chosen
        if chosen and choice.reason:
            applied.append(Choice(chosen, choice.reason))
    return applied
