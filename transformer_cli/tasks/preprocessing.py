"""From a corpus to the preprocessor that reads it, and to the rows that the model trains on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from transformer_cli.config.settings import Settings
from transformer_cli.data.readers import SplitRows
from transformer_cli.errors import InputError
from transformer_cli.text.columns import InputColumns, sorted_tags
from transformer_cli.text.copying import with_both_cases
from transformer_cli.text.dates import date_formats
from transformer_cli.text.evidence import FEWEST_TO_STORE
from transformer_cli.text.learning import (
    inherit_rules,
    learn_normalization,
    learn_rules,
    shows_placeholders,
    training_rows,
)
from transformer_cli.text.pairs import Row
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.text.profile import Profile, learn_profile
from transformer_cli.text.rules import Rules
from transformer_cli.text.tokenizers import KINDS, Tokenizer

LONGEST_PIECE = 16
LONGEST_LETTER = 2  # characters, as in a phoneme


def input_columns(pairs: SplitRows, rows: Sequence[Row]) -> InputColumns:
    if not pairs.has_features:
        return InputColumns(pairs.inputs)
    tags = {tag for row in rows for tag in sorted_tags(row.cells[-1])}
    return InputColumns(pairs.inputs, sorted(tags))


def as_plain_text(rows: Sequence[Row], columns: InputColumns, max_length: int) -> list[Row]:
    """For choosing and learning tokens: no tags, no tabs, and no row that is far too long."""

    def could_fit(text: str) -> bool:
        return len(text) <= LONGEST_PIECE * max_length and text.count(" ") < max_length

    if columns.count > 1:
        rows = [row._replace(cells=(" ".join(columns.texts_of(row.cells)),)) for row in rows]
    return [row for row in rows if row.source and could_fit(row.source) and could_fit(row.target)]


def learn_preprocessor(
    written: Sequence[Row], columns: InputColumns, settings: Settings
) -> tuple[Preprocessor, list[Row]]:
    """`settings` has the tokens that were chosen. Gives the training rows as well."""
    kinds = settings["task.source_tokenizer"], settings["task.target_tokenizer"]
    copies, max_length = settings["model.pointer"], settings["task.max_length"]
    usable = as_plain_text(written, columns, max_length)
    augment = settings["task.augment"] and "bpe" in kinds and columns.count == 1

    normalizer = None
    if settings["task.normalize"]:
        normalizer = learn_normalization(usable, copies and kinds[0] == kinds[1])
    rules = Rules(normalizer)
    if columns.count == 1:
        rules = learn_rules(usable, kinds, normalizer, allow_placeholders=augment and not copies)
    rows = training_rows(written, rules, augment)
    if rules.placeholders and not shows_placeholders(rows):
        rules = learn_rules(usable, kinds, normalizer, allow_placeholders=False)
        rows = training_rows(written, rules, augment)

    texts = as_plain_text(rows, columns, max_length) or usable
    sources, targets = [row.source for row in texts], [row.target for row in texts]
    if rules.placeholders:  # a letter that stands only in hidden names must still have a token
        sources.append(" ".join(sorted({*"".join(row.source for row in usable)})))
    ceiling = settings["task.vocab_size"]
    # Sides with one kind of token share a vocabulary, so that copying is easy to learn.
    is_shared = kinds[0] == kinds[1]
    source = KINDS[kinds[0]].learn(sources + targets if is_shared else sources, ceiling)
    target = source if is_shared else KINDS[kinds[1]].learn(targets, ceiling)
    preprocessor = Preprocessor(source, target, rules, columns, copies)
    if preprocessor.has_labels:
        has_rare = _lists_rare_words(source, sources) or _lists_rare_words(target, targets)
        preprocessor = replace(preprocessor, has_rare_words=has_rare)
    return _completed(preprocessor, written, rows), rows


def extend_preprocessor(
    written: Sequence[Row], columns: InputColumns, settings: Settings, parent: Preprocessor
) -> tuple[Preprocessor, list[Row]]:
    """A parent's, with what these rows need added. Its tokens keep their ids."""
    if parent.columns.tags is not None and columns.tags is not None:
        columns = replace(columns, tags=sorted({*columns.tags, *parent.columns.tags}))
    if columns.count > 1 and parent.rules.placeholders:
        raise InputError(
            "A parent with placeholders cannot be fine-tuned on several input columns."
        )
    rules = inherit_rules(
        parent.rules, as_plain_text(written, columns, settings["task.max_length"])
    )
    augment = settings["task.augment"] and parent.is_prose and columns.count == 1
    rows = training_rows(written, rules, augment)
    texts = as_plain_text(rows, columns, settings["task.max_length"])
    sources, targets = [row.source for row in texts], [row.target for row in texts]
    source = parent.source.extended(sources + targets if parent.is_shared else sources)
    target = source if parent.is_shared else parent.target.extended(targets)
    preprocessor = Preprocessor(source, target, rules, columns, parent.copies)
    sides = [(source, sources, len(parent.source)), (target, targets, len(parent.target))]
    if parent.has_rare_words or any(_lists_rare_words(*side) for side in sides):
        preprocessor = replace(preprocessor, has_rare_words=True)
    return _completed(preprocessor, written, rows), rows


def _lists_rare_words(tokenizer: Tokenizer, texts: Sequence[str], first: int = 0) -> bool:
    """Whether, from the id `first` on, it has words of so few pairs that they may be private."""
    if tokenizer.kind not in ("word", "label", "trigram"):
        return False
    counts = Counter(word for text in texts for word in set(tokenizer.split(text)))
    rare = (word for word, count in counts.items() if count < FEWEST_TO_STORE)
    return any(len(word) > LONGEST_LETTER and tokenizer.id_of(word) >= first for word in rare)


def _completed(
    preprocessor: Preprocessor, written: Sequence[Row], rows: Sequence[Row]
) -> Preprocessor:
    """With the tokens that no text gave, and with profiles of the sources and of copied targets."""
    columns, source = preprocessor.columns, preprocessor.source
    if columns.tags:
        source = source.with_tokens(map(columns.token_of, columns.tags))
    if preprocessor.copies:
        source = with_both_cases(source)
    target = source if preprocessor.is_shared else preprocessor.target
    # The rows as written have the letters of hidden names, and the made ones the shortest sources.
    profiles = profiles_of([*written, *rows] if preprocessor.is_prose else rows, columns)
    preprocessor = replace(preprocessor, source=source, target=target, profiles=profiles)
    preprocessor = replace(preprocessor, date_formats=date_formats(written))
    if not preprocessor.copies:
        return preprocessor
    return replace(preprocessor, target_profile=learn_profile([row.target for row in rows]))


def profiles_of(rows: Sequence[Row], columns: InputColumns) -> list[Profile]:
    fields = (columns.texts_of(row.cells) for row in rows)
    return [learn_profile(texts) for texts in zip(*fields, strict=True)]
