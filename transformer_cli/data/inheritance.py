"""What a fine-tuned run takes over from its parent: the shape, and the tokens with their ids."""

from dataclasses import astuple, dataclass

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.settings import Settings
from transformer_cli.data.codec import Codec
from transformer_cli.data.examples import Lengths
from transformer_cli.errors import InputError

FREE_MODEL_KEYS = ("model.dropout", "model.inner_dropout")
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
