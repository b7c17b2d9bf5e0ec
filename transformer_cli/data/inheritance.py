"""What a fine-tuned run takes over from its parent: the shape, and the tokens with their ids."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.settings import Settings
from transformer_cli.data.codec import Codec
from transformer_cli.data.examples import Lengths, Row
from transformer_cli.data.habits import learn_habits
from transformer_cli.data.placeholders import learn_placeholders
from transformer_cli.errors import InputError

FREE_MODEL_KEYS = ("model.dropout", "model.inner_dropout")
SAMPLE = 1000
TOKEN_KEYS = ("source_tokenizer", "target_tokenizer", "vocab_size", "normalize")


@dataclass(frozen=True)
class Inheritance:
    settings: Settings
    codec: Codec
    lengths: Lengths

    def fixed_settings(self, recipe: Recipe) -> Settings:
        """Those that the child must share. It is an error if its recipe says otherwise."""
        keys = [
            key for key in self.settings if key.startswith("model.") and key not in FREE_MODEL_KEYS
        ]
        keys += [f"task.{key}" for key in TOKEN_KEYS if f"task.{key}" in self.settings]
        written = {k: v for k, v in recipe.typed(recipe.written).items() if v != "auto"}
        if (recipe.task_name.value == "text") != (self.settings["task.name"] == "text"):
            raise InputError(
                f"{recipe.task_name.origin}: task.name is {recipe.task_name.value}, but the "
                f"parent's is {self.settings['task.name']}. Text and generated tasks do not mix."
            )
        for key in keys:
            given = "task.tokenizer" if key.endswith("_tokenizer") and key not in written else key
            if written.get(given, self.settings[key]) != self.settings[key]:
                raise InputError(
                    f"{recipe.written[given].origin}: {given} is {written[given]}, but the parent "
                    f"has {self.settings[key]}. Fine-tuning keeps its shape and tokens."
                )
        return {key: self.settings[key] for key in keys}

    def lengths_with(self, own: Lengths) -> Lengths:
        return Lengths(*map(max, astuple(own), astuple(self.lengths)))

    def readers_for(self, rows: Sequence[Row]) -> Codec:
        """The parent's codec, which no longer folds the new sources' characters and words."""
        habits, placeholders = self.codec.habits, self.codec.placeholders
        if habits:
            new = learn_habits(rows, rows[:SAMPLE], False)
            habits = replace(
                habits,
                alphabet=list(dict.fromkeys(habits.alphabet + new.alphabet)),
                one_word=habits.one_word and new.one_word,
                one_sentence=habits.one_sentence and new.one_sentence,
                words=list(dict.fromkeys(habits.words + new.words)),
            )
        if placeholders and (own := learn_placeholders(rows, placeholders.kinds, trusted=True)):
            known = list(dict.fromkeys(placeholders.known + own.known))
            placeholders = replace(placeholders, known=known)
        return replace(self.codec, habits=habits, placeholders=placeholders)


def with_tokens_of(codec: Codec, sources: Sequence[str], targets: Sequence[str]) -> Codec:
    """Tokens that it lacks are added at the end, so the others keep their ids."""
    if codec.is_shared:
        shared = codec.source.extended([*sources, *targets])
        return replace(codec, source=shared, target=shared)
    return replace(
        codec, source=codec.source.extended(sources), target=codec.target.extended(targets)
    )
