"""From a corpus to the codec that reads it, and to the rows that the model trains on."""

from collections.abc import Sequence
from dataclasses import replace

from transformer_cli.config.schema import TextConfig
from transformer_cli.config.settings import Settings
from transformer_cli.data.augmenting import augmented
from transformer_cli.data.codec import Codec
from transformer_cli.data.examples import Row, evenly_spaced
from transformer_cli.data.habits import Habits, learn_habits
from transformer_cli.data.placeholders import PLACEHOLDERS, Placeholders, learn_placeholders
from transformer_cli.data.vocabularies import SAMPLE, is_respelling, learn_tokenizers

LONGEST_PIECE = 16
FEWEST_PLACEHOLDER_ROWS = 100


def fitting(rows: Sequence[Row], max_length: int) -> list[Row]:
    """Leaves out what is too long whatever the tokens, so that it does not shape them."""

    def could_fit(text: str) -> bool:
        return len(text) <= LONGEST_PIECE * max_length and text.count(" ") < max_length

    return [row for row in rows if could_fit(row.source) and could_fit(row.target)]


def training_rows(
    rows: list[Row], habits: Habits | None, placeholders: Placeholders | None, augment: bool
) -> list[Row]:
    """The user's rows in their order, as the model is to read them, and then any made from them."""
    if habits:
        rows = [row._replace(source=habits.respelled(habits.plainly(row.source))) for row in rows]
    return [*augmented(rows, placeholders)] if augment else rows


def learn_codec(own: list[Row], task: TextConfig, settings: Settings) -> tuple[Codec, list[Row]]:
    """`settings` has the tokens that were chosen. Gives the training rows as well."""
    kinds = settings["task.source_tokenizer"], settings["task.target_tokenizer"]
    usable, augment = fitting(own, task.max_length), task.augment and "bpe" in kinds
    sample = evenly_spaced(usable, SAMPLE)
    habits = learn_habits(usable, sample, kinds[0] in ("bpe", "word")) if task.normalize else None
    placeholders = None
    if augment:  # where the task is to respell words, no word may be passed by
        passed = ["number"] if is_respelling(sample) else ["name", "number"]
        placeholders = learn_placeholders(usable, passed)
    rows = training_rows(own, habits, placeholders, augment)
    shown = (any(mark in row.source for mark in PLACEHOLDERS) for row in rows)
    if placeholders and sum(shown) < FEWEST_PLACEHOLDER_ROWS:
        rows, placeholders = training_rows(own, habits, None, augment), None
    texts = fitting(rows, task.max_length) or usable
    if placeholders:  # a letter that stands only in hidden names must still have a token
        texts.append(Row(" ".join(sorted({*"".join(row.source for row in usable)})), ""))
    tokenizers = learn_tokenizers(texts, *kinds, settings["task.vocab_size"])
    return Codec(*tokenizers, habits, placeholders), rows


def extend_codec(own: list[Row], task: TextConfig, codec: Codec) -> tuple[Codec, list[Row]]:
    """A parent's codec, with what these rows need added. Its tokens keep their ids."""
    usable, habits, placeholders = fitting(own, task.max_length), codec.habits, codec.placeholders
    if habits:
        new = learn_habits(usable, evenly_spaced(usable, SAMPLE), False)
        habits = replace(
            habits,
            alphabet=list(dict.fromkeys(habits.alphabet + new.alphabet)),
            words=list(dict.fromkeys(habits.words + new.words)),
            one_word=habits.one_word and new.one_word,
            one_sentence=habits.one_sentence and new.one_sentence,
        )
    if placeholders and (more := learn_placeholders(usable, placeholders.kinds, trusted=True)):
        placeholders = replace(
            placeholders, known=[*dict.fromkeys(placeholders.known + more.known)]
        )
    rows = training_rows(own, habits, placeholders, task.augment and codec.is_prose)
    sources, targets = [row.source for row in rows], [row.target for row in rows]
    source = codec.source.extended(sources + targets * codec.is_shared)
    target = source if codec.is_shared else codec.target.extended(targets)
    return Codec(source, target, habits, placeholders), rows
