"""What a fine-tuned run takes over from its parent: the shape, and the tokens with their ids."""

from dataclasses import astuple, dataclass

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.settings import Settings
from transformer_cli.data.lengths import Lengths
from transformer_cli.errors import InputError, NoEffect
from transformer_cli.text.preprocessor import Preprocessor

FREE_MODEL_KEYS = ("model.dropout", "model.inner_dropout", "model.token_dropout")
TOKEN_KEYS = ("task.source_tokenizer", "task.target_tokenizer", "task.vocab_size", "task.normalize")
RANK_KEY = "train.lora_rank"


@dataclass(frozen=True)
class Inheritance:
    settings: Settings
    preprocessor: Preprocessor
    lengths: Lengths

    @property
    def base(self) -> str | None:
        """The pretrained model that the parent is, or stems from."""
        return self.settings.get("from")

    def fixed_settings(self, recipe: Recipe) -> Settings:
        """Those that the child must share. It is an error if its recipe says otherwise."""
        task, parents_task = recipe.task_name, self.settings["task.name"]
        if (task.value == "text") != (parents_task == "text"):
            raise InputError(
                f"{task.origin}: task.name is {task.value}, but the parent's is {parents_task}. "
                "Text and generated tasks do not mix."
            )
        fixed = {key: value for key, value in self.settings.items() if _is_fixed(key)}
        if self.base:  # its tokens are no setting, but any adapters are part of its shape
            fixed = {key: value for key, value in fixed.items() if key not in TOKEN_KEYS}
            fixed |= {key: value for key, value in self.settings.items() if key == RANK_KEY}
        typed = recipe.typed(recipe.written)
        written = {key: value for key, value in typed.items() if value != "auto"}
        for key, value in fixed.items():
            is_left_to_both_sides = key.endswith("_tokenizer") and key not in written
            given = "task.tokenizer" if is_left_to_both_sides else key
            if written.get(given, value) != value:
                raise NoEffect(
                    given,
                    f"{recipe.written[given].origin}: {given} is {written[given]}, but the parent "
                    f"has {value}. Fine-tuning keeps its shape and tokens.",
                )
        return fixed

    def lengths_with(self, child: Lengths) -> Lengths:
        return Lengths(*map(max, astuple(child), astuple(self.lengths), strict=True))


def _is_fixed(key: str) -> bool:
    return key in TOKEN_KEYS or (key.startswith("model.") and key not in FREE_MODEL_KEYS)
