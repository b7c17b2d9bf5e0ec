"""What `auto` means for tuning a pretrained model, and how it then reads the user's text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import mean

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.settings import Settings
from transformer_cli.data.corpus import FEWEST_TO_HOLD_OUT
from transformer_cli.tasks import auto_sizes
from transformer_cli.tasks.inheritance import Inheritance
from transformer_cli.tasks.preprocessing import profiles_of
from transformer_cli.tasks.size_tables import SizeTable
from transformer_cli.tasks.task import Choice
from transformer_cli.tasks.text import TextTask
from transformer_cli.text.columns import InputColumns
from transformer_cli.text.dates import date_formats
from transformer_cli.text.pairs import Pair, Row
from transformer_cli.text.pretrained_text import PretrainedPreprocessor
from transformer_cli.text.rules import Rules
from transformer_cli.text.segmentation import learn_sentence_splitter

SENTENCES = SizeTable(
    (20, 200, 1000, 30_000),  # pairs
    {
        "model.dropout": (0,) * 4,
        "train.muon_lr": (0.003, 0.005, 0.008, 0.006),
        "train.muon_momentum": (0.6, 0.5, 0.6, 0.85),
        "train.warmup_steps": (4, 3, 4, 20),
        "pairs in a batch": (8, 16, 32, 40),
        "epochs": (2,) * 4,  # with more, they are learned by heart
    },
)
# A new form of answer takes more passes than a language that the model already writes.
STRINGS = SizeTable(
    (20, 100, 1000, 30_000),
    {
        "model.dropout": (0.1, 0.1, 0.1, 0),
        "train.muon_lr": (0.006, 0.007, 0.008, 0.006),
        "train.muon_momentum": (0.6, 0.6, 0.6, 0.85),
        "train.warmup_steps": (2, 2, 4, 20),
        "pairs in a batch": (8, 12, 32, 40),
        "epochs": (10, 5, 4, 4),
    },
)
FEWEST_STRING_STEPS = 20
RANK, RANK_WITH_FOLDS = 16, 4  # so that a run of T5-small stays under 50 MB
MOST_BATCH_TOKENS = 896  # and its training under 2 GB
MOST_STRINGS_FOR_FOLDS = 1000
FEWEST_WORDS_IN_A_SENTENCE = 5  # on average, in the targets
# AdamW's. An adapter is measured against its matrix, but T5's own weights are unusually large.
ADAPTER_RATE, T5_RATE, MARIAN_RATE = 0.001, 0.001, 0.0001


def tuning_defaults(recipe: Recipe, parent: Inheritance) -> Settings:
    rank = recipe.typed(recipe.written).get("train.lora_rank")
    tunes_every_weight = parent.settings.get("train.lora_rank", rank) == 0
    return auto_sizes.DEFAULTS | {
        "task.augment": False,
        "task.prefix": parent.settings.get("task.prefix"),
        # Muon's own work on whole matrices of this size would take longer than the step.
        "train.optimizer": "adamw" if tunes_every_weight else "muon",
        "train.muon_iterations": 5,
        "train.average_decay": 0.0,
        "train.eval_examples": 300,
    }


def has_sentences(rows: Sequence[Row]) -> bool:
    return mean(len(row.target.split()) for row in rows) >= FEWEST_WORDS_IN_A_SENTENCE


def choose_folds(settings: Settings, task: TextTask, rows: Sequence[Row]) -> Iterator[Choice]:
    """Each member costs a whole tuning, so there are folds only where nothing else would do."""
    sources = len({row.source for row in rows})
    most = FEWEST_TO_HOLD_OUT - 1 if has_sentences(rows) else MOST_STRINGS_FOR_FOLDS
    is_left_open = task.config.held_out == "auto" and settings["train.members"] == 1
    if is_left_open and not task.config.valid and auto_sizes.FOLDS <= sources <= most:
        reason = f"with {sources:,} sources, each should be both learned and scored"
        yield Choice({"train.folds": auto_sizes.FOLDS}, reason)
    yield Choice({"train.folds": 1}, "")


def tuned_preprocessor(
    rows: Sequence[Row], columns: InputColumns, settings: Settings, parent: PretrainedPreprocessor
) -> PretrainedPreprocessor:
    """Of the text rules it needs only one, since the model has met text as people type it."""
    is_prose = has_sentences(rows)
    splits = is_prose and columns.count == 1 and settings["task.normalize"]
    return replace(
        parent.tuned_on(rows),
        rules=Rules(sentence_splitting=learn_sentence_splitter(rows) if splits else None),
        columns=columns,
        profiles=profiles_of(rows, columns),
        date_formats=date_formats(rows),
        prefix=settings.get("task.prefix") or "",
        has_sentences=is_prose,
    )


def choose_tuning(settings: Settings, pairs: Sequence[Pair], is_prose: bool) -> Iterator[Choice]:
    """Each choice is applied to `settings` before the next is made."""
    sizes, folds = (SENTENCES if is_prose else STRINGS).blend(len(pairs)), settings["train.folds"]
    rank = RANK if folds * settings["train.members"] == 1 else RANK_WITH_FOLDS
    yield Choice({"train.lora_rank": rank}, "adapters are quick to train and small to store")

    width = mean(pair.width for pair in pairs)
    batch_tokens = min(round(sizes["pairs in a batch"] * width), MOST_BATCH_TOKENS)
    rate = T5_RATE if settings["model.norm_kind"] == "rms" else MARIAN_RATE
    optimiser: Settings = {
        "train.lr": ADAPTER_RATE if settings["train.lora_rank"] else rate,
        "train.muon_lr": float(f"{sizes['train.muon_lr']:.2g}"),
        "train.muon_momentum": round(sizes["train.muon_momentum"], 2),
        "train.batch_tokens": batch_tokens,
        "model.dropout": round(sizes["model.dropout"], 2),
    }
    yield Choice(optimiser, f"these suit a pretrained model and {len(pairs):,} pairs")

    trained_share = 1 if folds == 1 else (folds - 1) / folds
    steps_per_epoch = max(1, round(trained_share * len(pairs) * width / batch_tokens))
    fewest_steps = 0 if is_prose else FEWEST_STRING_STEPS
    epochs = round(max(sizes["epochs"], fewest_steps / steps_per_epoch))
    yield Choice({"train.epochs": epochs}, "with more, it would learn the pairs by heart")

    # A sampled softmax would miss the wrong tokens that a pretrained model finds likely.
    unused = ("train.shortlist", "train.weight_decay", "train.label_smoothing")
    untold = dict.fromkeys([*unused, "train.hallucination", "model.token_dropout"], 0)
    yield Choice({**untold, "train.warmup_steps": round(sizes["train.warmup_steps"])}, "")
