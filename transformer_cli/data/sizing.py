"""What `auto` means for the model and its training: they follow the size of the corpus."""

import math
from collections.abc import Iterator, Sequence

from transformer_cli.config.settings import Settings
from transformer_cli.data.codec import Codec
from transformer_cli.data.examples import Pair
from transformer_cli.data.task import Choice, TrainingData

# Recipes for corpora of five sizes, in tokens. Any other gets a blend of its two neighbours.
TOKENS = (300, 7_000, 80_000, 500_000, 5_000_000)
RECIPES: dict[str, tuple[float, ...]] = {
    "model.d_model": (64, 64, 96, 128, 256),
    "widening": (2, 2, 3, 3, 4),  # d_ff over d_model
    "model.encoder_layers": (2, 2, 2, 3, 4),
    "model.decoder_layers": (2, 2, 2, 3, 3),
    "model.dropout": (0.1, 0.2, 0.2, 0.1, 0.1),
    "train.weight_decay": (0.1, 0.5, 0.3, 0.25, 0.05),
    "train.muon_lr": (0.03, 0.04, 0.02, 0.008, 0.005),
    "train.lr": (0.02, 0.02, 0.01, 0.005, 0.003),
    "train.muon_momentum": (0.9, 0.9, 0.9, 0.9, 0.9),
    "train.batch_tokens": (256, 1024, 1024, 1536, 4096),
    "steps": (200, 1050, 2800, 2600, 8000),
}
# Thousands of short strings are learned best with their exceptions, which decay would wear away.
FOR_STRINGS: dict[str, tuple[float, ...]] = {
    "model.dropout": (0.1, 0.2, 0.15, 0.1, 0.1),
    "train.weight_decay": (0.1, 0.5, 0.05, 0.05, 0.05),
    "train.muon_lr": (0.03, 0.04, 0.013, 0.007, 0.005),
    "train.lr": (0.02, 0.02, 0.005, 0.005, 0.003),
    "train.muon_momentum": (0.9, 0.9, 0.95, 0.95, 0.95),
    "steps": (200, 1050, 2200, 3100, 8000),
}
# Fine-tuning multiplies these, lest what the model knows be trained away. A few sentences show
# little of a language, so there it must tread more lightly than with strings.
GENTLER = ("steps", "train.muon_lr", "train.lr", "train.weight_decay")
FINE_TUNING_PROSE, FINE_TUNING_STRINGS = 0.1, 0.5
CHOSEN_KEYS = [
    *(key for key in RECIPES if "." in key),
    *(
        "model.d_ff",
        "model.tie_embeddings",
        "train.epochs",
        "train.shortlist",
        "train.best_by",
        "train.eval_every",
    ),
]
DEFAULTS: Settings = dict.fromkeys(CHOSEN_KEYS, "auto") | {
    "task.normalize": True,
    "task.augment": True,
    "model.inner_dropout": 0.0,
    "model.positions": "rotary",
    "train.muon_iterations": 3,
    "train.warmup_steps": 30,
    "train.label_smoothing": 0.1,
    "train.average_decay": 0.99,
    "train.patience": 5,
}

FEWEST_EPOCHS = 2
VALIDATIONS = 5
LONGEST_WAIT = 640  # steps between validations, unless an epoch is longer
SHORTLIST = 1500
FEWEST_TO_CHOOSE_BY = 50  # validation examples


def choose_sizes(
    settings: Settings, pairs: Sequence[Pair], codec: Codec, has_parent: bool
) -> Iterator[Choice]:
    """Each choice is applied to `settings` before the next is made."""
    tokens = sum(pair.width for pair in pairs)
    recipe = _blend(tokens, RECIPES if codec.is_prose else RECIPES | FOR_STRINGS)
    for key in GENTLER if has_parent else ():
        recipe[key] *= FINE_TUNING_PROSE if codec.is_prose else FINE_TUNING_STRINGS

    def rounded(*keys: str, to: float) -> Settings:
        return {key: type(to)(round(round(recipe[key] / to) * to, 6)) for key in keys}

    multiple = math.lcm(16, 2 * settings["model.heads"])
    width = {"model.d_model": max(1, round(recipe["model.d_model"] / multiple)) * multiple}
    d_model = (
        width["model.d_model"] if settings["model.d_model"] == "auto" else settings["model.d_model"]
    )
    yield Choice(
        width
        | {"model.d_ff": round(recipe["widening"]) * d_model}
        | rounded("model.encoder_layers", "model.decoder_layers", to=1),
        f"{tokens:,} training tokens can teach a model of this size",
    )
    yield Choice(
        rounded("model.dropout", "train.weight_decay", to=0.01),
        "the less data, the more it must be kept from learning it by heart",
    )
    rates = rounded("train.lr", "train.muon_lr", to=0.0001 if has_parent else 0.001)
    # The recipes' rates are too high for a wider model than theirs, or for AdamW throughout.
    scale = min(1, recipe["model.d_model"] / d_model) / (1 if "train.muon_lr" in settings else 4)
    yield Choice(
        {key: float(f"{rate * scale:.2g}") for key, rate in rates.items()}
        | rounded("train.muon_momentum", to=0.01)
        | rounded("train.batch_tokens", to=64),
        "these suit a model of that width",
    )
    if len(codec.target) > 2 * SHORTLIST:
        yield Choice({"train.shortlist": SHORTLIST}, "a large vocabulary trains faster by samples")
    yield Choice(
        {"train.shortlist": 0, "model.tie_embeddings": codec.is_shared or codec.is_prose}, ""
    )
    batches = math.ceil(tokens / recipe["train.batch_tokens"])
    yield Choice(
        {"train.epochs": max(FEWEST_EPOCHS, round(recipe["steps"] / batches))},
        "more would gain little",
    )


def choose_validation(
    data: TrainingData, examples: int, has_parent: bool, has_patience: bool
) -> Iterator[Choice]:
    """`examples` counts those that are not trained on."""
    epoch = data.steps_per_epoch or data.steps
    every = min(math.ceil(data.steps / VALIDATIONS), max(epoch, LONGEST_WAIT))
    yield Choice({"train.eval_every": epoch if has_patience else every}, "")
    score = {"bpe": "chrf", "word": "wer"}.get(data.codec.target.kind, "cer")
    if examples >= FEWEST_TO_CHOOSE_BY or has_parent or has_patience:
        yield Choice({"train.best_by": score}, "that score suits such targets")
    else:
        yield Choice({"train.best_by": "last"}, f"{examples} unseen examples are too few to go by")


def _blend(tokens: int, recipes: dict[str, tuple[float, ...]]) -> dict[str, float]:
    tokens = min(max(tokens, TOKENS[0]), TOKENS[-1])
    upper = next(index for index in range(1, len(TOKENS)) if tokens <= TOKENS[index])
    share = math.log(tokens / TOKENS[upper - 1]) / math.log(TOKENS[upper] / TOKENS[upper - 1])
    return {
        key: row[upper - 1] * (row[upper] / row[upper - 1]) ** share for key, row in recipes.items()
    }
