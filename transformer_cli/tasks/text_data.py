"""From a user's pairs to training data, choosing on the way whatever the config leaves to `auto`.

Each step needs the one before it: the kind of token, the folds, the vocabulary, the ids, the sizes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import Config
from transformer_cli.config.settings import Settings, config_from
from transformer_cli.data.corpus import complete_rows, is_complete
from transformer_cli.data.examples import as_examples
from transformer_cli.data.lengths import measure_lengths
from transformer_cli.data.splits import read_scored_split
from transformer_cli.errors import NoEffect
from transformer_cli.pretrained.hub import PREFIX
from transformer_cli.tasks import auto_sizes, pretrained
from transformer_cli.tasks.auto_tokens import (
    AUTO,
    LABELS,
    PLAIN,
    POINTER,
    UNVARIED_POINTER,
    choose_tokens,
)
from transformer_cli.tasks.forms import (
    swaps_by_glossary,
    uses_glossary,
    with_forms,
    with_steps_for_glossary,
)
from transformer_cli.tasks.inheritance import RANK_KEY, Inheritance
from transformer_cli.tasks.preprocessing import (
    as_plain_text,
    extend_preprocessor,
    input_columns,
    learn_preprocessor,
)
from transformer_cli.tasks.task import Choice, TrainingData
from transformer_cli.tasks.text import TextTask, nothing_fits
from transformer_cli.text.learning import training_rows
from transformer_cli.text.pairs import Pair, Row, canonical
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.text.pretrained_text import PretrainedPreprocessor

LEARNED_TOKEN_KEYS = (
    *("task.tokenizer", "task.source_tokenizer", "task.target_tokenizer"),
    *("task.vocab_size", "task.augment"),
)

TUNING_KEYS = ("task.prefix", RANK_KEY)
DESIGN_KEYS = ("model.", "train.hallucination", *LEARNED_TOKEN_KEYS)
CANDIDATES_KEY = "train.candidates"

NO_SOURCE = "an empty source"  # why a row is dropped that has only a target
UNUSED_GLOSSARY = (
    "task.glossary is not used. It needs a pointer on characters with hallucination, two pairs "
    "that turn one of its forms into another, and targets that otherwise only copy or add "
    "fixed text."
)
Encoded = dict[int, Pair]  # by the index of each row. The user's come first, and then made ones.


def prepare_text(task: TextTask, recipe: Recipe, parent: Inheritance | None) -> TrainingData:
    """For a new model."""
    settings = _first_settings(recipe, parent)
    # Where it lists several, runs/planning.py has each prepared in turn.
    listed = settings.pop(CANDIDATES_KEY)
    candidate = AUTO if listed == AUTO else listed[0]
    is_checked = candidate != AUTO or not has_a_design(recipe)  # by the user, or against rivals
    choices = _choose_tokens_and_folds(task, settings, candidate, is_checked, bool(parent))
    # The folds decide which rows are held out, so only now can the task divide them.
    task = TextTask(task.config, settings["train.folds"], at_hand=task.pairs)
    settings["task.held_out"] = task.corpus.held_out
    if task.config.train.file and task.pairs.sheet:  # another may be active once it is saved again
        settings["task.train.sheet"] = task.pairs.sheet
    if task.config.test:
        read_scored_split(task.config, "test", task.pairs)  # better to meet its faults now

    given = task.corpus.training
    columns = input_columns(task.pairs, given)
    preprocessor: Preprocessor
    if parent and isinstance(parent.preprocessor, PretrainedPreprocessor):
        rows = given
        preprocessor = pretrained.tuned_preprocessor(rows, columns, settings, parent.preprocessor)
    elif parent:
        preprocessor, rows = extend_preprocessor(given, columns, settings, parent.preprocessor)
    else:
        preprocessor, rows = learn_preprocessor(given, columns, settings)
    encoded = _encode(task, rows, preprocessor)

    length_is_open = settings.get("train.epochs") == "auto"
    if settings["from"]:
        sizes = pretrained.choose_tuning(settings, [*encoded.values()], preprocessor.is_prose)
    else:
        sizes = auto_sizes.choose_sizes(settings, [*encoded.values()], preprocessor, bool(parent))
    choices += _fill_in(sizes, settings)
    has_patience = "train.patience" in recipe.written and settings["train.patience"] > 0
    must_beat_parent = bool(parent) and not settings["from"]
    best_by = auto_sizes.choose_best_by(task, preprocessor, must_beat_parent or has_patience)
    choices += _fill_in([best_by, auto_sizes.choose_stop(task, settings, length_is_open)], settings)
    data = _training_data(task, config_from(settings, recipe.name), preprocessor, encoded)
    if candidate == UNVARIED_POINTER:
        data = replace(data, candidate=candidate)
    data = with_forms(replace(data, choices=choices), task.glossary)
    if task.glossary:
        data.notes.extend(task.glossary.notes)
        swaps = swaps_by_glossary(data).get(task.glossary.name)
        if not swaps:
            data.notes.append(UNUSED_GLOSSARY)
        elif length_is_open:
            data = with_steps_for_glossary(data, swaps)

    # This alone has to wait for the number of steps.
    train = data.config.train
    if train.eval_every == "auto":
        every = auto_sizes.choose_eval_every(data, has_patience)
        train = train.model_copy(update={"eval_every": every})
    return replace(data, config=data.config.model_copy(update={"train": train}))


def has_a_design(recipe: Recipe) -> bool:
    """Then the user has a model in mind, and an experiment must not get another in its place."""
    written = recipe.typed(recipe.written)
    return any(key.startswith(DESIGN_KEYS) and written[key] != AUTO for key in written)


def restore_text(task: TextTask, config: Config, preprocessor: Preprocessor) -> TrainingData:
    """For a model that has begun. It is an error if the pairs are no longer the same."""
    task.check_unchanged()
    augment = task.config.augment and preprocessor.is_prose and preprocessor.columns.count == 1
    rows = task.corpus.training
    if not config.base:
        rows = training_rows(rows, preprocessor.rules, augment)
    data = _training_data(task, config, preprocessor, _encode(task, rows, preprocessor))
    if not preprocessor.swaps_forms:
        return data
    return replace(with_forms(data, task.glossary), preprocessor=preprocessor)


def _first_settings(recipe: Recipe, parent: Inheritance | None) -> Settings:
    base = parent.base if parent else None
    defaults = pretrained.tuning_defaults(recipe, parent) if parent and base else None
    settings = recipe.settings(defaults or auto_sizes.DEFAULTS) | {"from": base}
    written = recipe.typed(recipe.written)
    for key in LEARNED_TOKEN_KEYS if base else TUNING_KEYS:
        if written.get(key) not in (None, 0, "auto"):
            need = "a model that learns its tokens" if base else "tuning a pretrained model"
            advice = "Remove it." if base else "Give one, as in --from hf:google-t5/t5-small."
            origin = recipe.written[key].origin
            raise NoEffect(key, f"{origin}: {key} is only for {need}. {advice}")
    return settings | parent.fixed_settings(recipe) if parent else settings


def _choose_tokens_and_folds(
    task: TextTask, settings: Settings, candidate: str, is_checked: bool, has_parent: bool
) -> list[Choice]:
    # Rows past a limit must teach nothing, not even the kind of token.
    rows = task.corpus.training if task.config.limit else complete_rows(task.pairs, task.config)
    usable = as_plain_text(rows, input_columns(task.pairs, rows), task.config.max_length)
    if not any(row.target for row in usable):
        raise nothing_fits(task.config)
    if settings["from"]:
        return _fill_in(pretrained.choose_folds(settings, task, usable), settings)
    if candidate == AUTO and uses_glossary(task, usable):
        candidate = POINTER
    choices = _fill_in(choose_tokens(task.config, usable, candidate, is_checked), settings)
    sources = len({canonical(row.source) for row in usable})
    folds = auto_sizes.choose_folds(settings, task.config, sources, has_parent)
    return choices + _fill_in(folds, settings)


def _encode(task: TextTask, rows: Sequence[Row], preprocessor: Preprocessor) -> Encoded:
    """Those rows that are short enough."""
    markers = 2 if preprocessor.copies else 1  # </s>, and a pointer's source also begins with <s>
    widest = task.config.max_length + markers
    pairs = enumerate(map(preprocessor.encode_row, rows))
    if fitting := {index: pair for index, pair in pairs if pair.width <= widest}:
        return fitting
    raise nothing_fits(task.config)


def _training_data(
    task: TextTask, config: Config, preprocessor: Preprocessor, encoded: Encoded
) -> TrainingData:
    corpus, given = task.corpus, task.corpus.training
    lengths = measure_lengths([*encoded.values()])
    validation, valid_split = as_examples(corpus.validation), []
    folds: list[int | None] = [None] * len(encoded)
    if task.folds > 1:
        # Each member is validated on its fold, which leaves any `valid` split to the ensemble.
        valid_split = validation if corpus.held_out else []
        validation = corpus.examples_by_fold
        # Made pairs come from rows of every fold, so they would show a member its own.
        encoded = {index: pair for index, pair in encoded.items() if index < len(given)}
        folds = [corpus.fold_of.get(canonical(given[index].source)) for index in encoded]

    too_long = [row for index, row in enumerate(given) if index not in encoded]
    no_source = [row for row in task.pairs.rows if row.target.strip() and not row.source.strip()]
    # Leaving the hard rows out of the score would flatter it.
    scored = ", but still scored" if task.folds > 1 or not corpus.held_out else ""
    dropped = {NO_SOURCE: no_source, f"longer than task.max_length{scored}": too_long}
    data = TrainingData(
        task,
        config,
        preprocessor,
        lengths,
        validation,
        valid_split=valid_split,
        pairs=[*encoded.values()],
        folds=folds,
        given_pairs=len(given) - len(too_long),
        digests=corpus.digests | task.glossary_digests,
        first_row=next(filter(is_complete, task.pairs.rows)),
        dropped={reason: rows for reason, rows in dropped.items() if rows},
        candidate=_name_of(config, preprocessor),
        notes=[*task.pairs.notes, *_notes_on_unanswered(task), *_notes_on_limit(task)],
    )
    # A sentence past the limit is met now, not after an epoch.
    data.encoded([*data.validation_of(0), *data.valid_split])
    return replace(data, steps_per_epoch=len(task.batches(data, 0).order))


def _name_of(config: Config, preprocessor: Preprocessor) -> str:
    """Of the candidate that a config amounts to."""
    if config.base:
        return config.base.partition("@")[0] if config.base.startswith(PREFIX) else config.base
    if config.model.pointer:
        return POINTER
    return LABELS if preprocessor.has_labels else PLAIN


def _notes_on_unanswered(task: TextTask) -> list[str]:
    rows = [row for row in task.pairs.rows if row.source.strip() and not row.target.strip()]
    if not rows:
        return []
    count = "1 row has" if len(rows) == 1 else f"{len(rows):,} rows have"
    note = f"{count} no answer yet, first on line {rows[0].line} of {Path(rows[0].file).name}."
    blank = task.config.blank
    return [f"{note} Where the right answer is nothing, write {blank}." if blank else note]


def _notes_on_limit(task: TextTask) -> list[str]:
    limit, count = task.config.limit, len(task.corpus.training)
    if not limit or limit == count:
        return []
    return [f"task.limit is {limit:,}, but the pairs to train on are only {count:,}."]


def _fill_in(choices: Iterable[Choice], settings: Settings) -> list[Choice]:
    """Changes the `settings` that are still `auto`, and gives the choices that are worth telling.

    `choices` is a generator that reads those same settings, so each choice sees the earlier ones.
    """
    applied = []
    for choice in choices:
        chosen = {k: value for k, value in choice.settings.items() if settings.get(k) == "auto"}
        settings |= chosen
        if chosen and choice.reason:
            applied.append(Choice(chosen, choice.reason))
    return applied
