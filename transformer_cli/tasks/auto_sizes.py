"""What `auto` means for the model and its training: they follow the size of the corpus."""

import math
from collections.abc import Iterator, Sequence
from statistics import mean

from transformer_cli.config.schema import TextConfig
from transformer_cli.config.settings import Settings
from transformer_cli.data.examples import as_examples
from transformer_cli.tasks import size_tables
from transformer_cli.tasks.task import Choice, TrainingData
from transformer_cli.tasks.text import TextTask
from transformer_cli.text.pairs import Pair
from transformer_cli.text.preprocessor import Preprocessor

CHOSEN_KEYS = [
    *(key for key in size_tables.SENTENCES.rows if "." in key),
    *("model.d_ff", "model.tie_embeddings", "model.pointer", "model.neighbours"),
    *("train.epochs", "train.shortlist", "train.folds", "train.best_by", "train.eval_every"),
    *("train.lora_rank", "model.positions", "train.stop_below"),
]
DEFAULTS: Settings = dict.fromkeys(CHOSEN_KEYS, "auto") | {
    "train.candidates": "auto",
    "task.blank": "(blank)",
    "task.max_length": 512,  # a message or a log line, read as characters, must fit
    "task.normalize": True,
    "task.augment": True,
    "model.inner_dropout": 0.0,
    "train.muon_iterations": 3,
    "train.average_decay": 0.99,
    "train.patience": 5,
}

FOLDS = 4
MOST_STRINGS_FOR_FOLDS = 10_000
MOST_SENTENCES_FOR_FOLDS = 1000  # a twentieth of more is enough to validate on

# Fine-tuning multiplies these, lest what the model knows be trained away. A few sentences show
# little of a language, so there it must tread more lightly than with strings.
GENTLER = ("steps", "train.muon_lr", "train.lr", "train.weight_decay")
FINE_TUNING_PROSE, FINE_TUNING_STRINGS = 0.1, 0.5

SHORT_SOURCE, SHORT_TARGET = 64, 20  # tokens; the pointer's table of steps is for such pairs
MOST_EXTRA_STEPS = 3  # as a factor

FEWEST_EPOCHS = 2
FEWEST_IN_A_BATCH = 8
MOST_POINTER_CELLS = 2**17  # in a batch, which then has fewer pairs
VALIDATIONS, VALIDATIONS_WITH_FOLDS = 5, 2
NEGLIGIBLE_LOSS = 0.003  # for each token; from here on, answers to new inputs hardly change
LONGEST_WAIT = 640  # steps between validations, unless an epoch is longer
SHORTLIST = 1500
FEWEST_TO_CHOOSE_BY = 50  # validation examples


def choose_folds(
    settings: Settings, task: TextConfig, sources: int, has_parent: bool
) -> Iterator[Choice]:
    """`sources` counts the distinct ones."""
    is_prose = "bpe" in (settings["task.source_tokenizer"], settings["task.target_tokenizer"])
    most = MOST_SENTENCES_FOR_FOLDS if is_prose else MOST_STRINGS_FOR_FOLDS
    is_left_open = task.held_out == "auto" and settings["train.members"] == 1
    # Fine-tuning keeps the weights that do best on `valid`, so it never falls below the parent.
    is_chosen_on_valid = has_parent and task.valid
    if is_left_open and not is_chosen_on_valid and FOLDS <= sources <= most:
        reason = f"with {sources:,} sources, each should be both learned and scored"
        folds = (
            size_tables.POINTER.blend(sources)["train.folds"]
            if settings["model.pointer"]
            else FOLDS
        )
        even = 2 * round(folds / 2)  # so that two cores finish together
        yield Choice({"train.folds": even}, reason)
    yield Choice({"train.folds": 1}, "")  # the first choice for a key wins


def choose_sizes(
    settings: Settings, pairs: Sequence[Pair], preprocessor: Preprocessor, has_parent: bool
) -> Iterator[Choice]:
    """Each choice is applied to `settings` before the next is made."""
    tokens = sum(pair.width for pair in pairs)
    if settings["model.pointer"]:
        count = len({(tuple(pair.source), tuple(pair.target)) for pair in pairs})
        sizes, amount = size_tables.POINTER.blend(count), f"{count:,} pairs"
        sizes["steps"] = max(sizes["steps"], _fewest_pointer_steps(pairs))
    elif preprocessor.source.kind == "trigram":
        sizes, amount = size_tables.TRIGRAMS.blend(len(pairs)), f"{len(pairs):,} pairs"
    else:
        table = size_tables.SENTENCES if preprocessor.is_prose else size_tables.STRINGS
        sizes, amount = table.blend(tokens), f"{tokens:,} training tokens"
    for key in GENTLER if has_parent else ():
        sizes[key] *= FINE_TUNING_PROSE if preprocessor.is_prose else FINE_TUNING_STRINGS
    can_hallucinate = settings["task.augment"] and preprocessor.is_shared
    if not can_hallucinate:
        sizes["train.hallucination"] = 0

    yield Choice(_shape(sizes, settings), f"{amount} can teach a model of this size")
    noise = ("model.dropout", "model.token_dropout", "train.weight_decay", "train.hallucination")
    yield Choice(
        {key: round(sizes[key], 2) for key in noise if sizes[key]},
        "the less data, the more it must be kept from learning it by heart",
    )
    yield Choice(dict.fromkeys(noise, 0.0), "")
    yield Choice(_optimiser(sizes, settings, pairs), "these suit a model of that width")
    if len(preprocessor.target) > 2 * SHORTLIST and not settings["model.pointer"]:
        yield Choice({"train.shortlist": SHORTLIST}, "a large vocabulary trains faster by samples")
    untold = {
        "model.tie_embeddings": preprocessor.is_shared or preprocessor.is_prose,
        "model.neighbours": settings["model.pointer"],
        "model.positions": "rotary",
        "train.shortlist": 0,
        "train.lora_rank": 0,
        "train.warmup_steps": round(sizes["train.warmup_steps"]),
        "train.label_smoothing": round(sizes["train.label_smoothing"], 2),
    }
    yield Choice(untold, "")
    yield Choice(_length(sizes, settings, pairs), "more would gain little")


def choose_best_by(task: TextTask, preprocessor: Preprocessor, is_needed: bool) -> Choice:
    """Fine-tuning and early stopping need a score to go by."""
    unseen = len(as_examples(task.corpus.validation)) if task.corpus.held_out else 0
    if task.folds > 1 and not is_needed:
        return Choice({"train.best_by": "last"}, "choosing by a fold would flatter its score")
    if unseen < FEWEST_TO_CHOOSE_BY and not is_needed:
        return Choice({"train.best_by": "last"}, f"{unseen} unseen examples are too few to go by")
    by_kind = {"bpe": "chrf", "word": "wer", "label": "exact_match", "pretrained": "loss"}
    score = by_kind.get(preprocessor.target.kind, "cer")
    return Choice({"train.best_by": score}, "that score suits such targets")


def choose_stop(task: TextTask, settings: Settings, length_is_open: bool) -> Choice:
    """With label smoothing the loss never nears 0, and a glossary's rare rows hardly show in it."""
    must_go_on = settings["train.label_smoothing"] or task.glossary or settings["from"]
    if length_is_open and not must_go_on:
        return Choice({"train.stop_below": NEGLIGIBLE_LOSS}, "an easy rule is learned early")
    return Choice({"train.stop_below": 0.0}, "")


def choose_eval_every(data: TrainingData, has_patience: bool) -> int:
    epoch = data.steps_per_epoch or data.steps
    if has_patience:
        return epoch
    if data.config.base:  # with so large a model, a validation takes as long as many steps
        return math.ceil(data.steps / math.ceil(data.steps / LONGEST_WAIT))
    if data.config.train.folds > 1 and not data.config.train.stop_below:
        return math.ceil(data.steps / VALIDATIONS_WITH_FOLDS)
    return min(math.ceil(data.steps / VALIDATIONS), max(epoch, LONGEST_WAIT))


def _fewest_pointer_steps(pairs: Sequence[Pair]) -> float:
    """A long source has more places to rule out, and a long target more moves to learn."""
    searching = mean(len(pair.source) for pair in pairs) / SHORT_SOURCE
    writing = mean(len(pair.target) for pair in pairs) / SHORT_TARGET
    return size_tables.POINTER.rows["steps"][0] * min(max(searching, writing), MOST_EXTRA_STEPS)


def _shape(sizes: dict[str, float], settings: Settings) -> Settings:
    d_model = settings["model.d_model"]
    if d_model == "auto":
        multiple = math.lcm(16, 2 * settings["model.heads"])  # rotary positions need even heads
        d_model = max(1, round(sizes["model.d_model"] / multiple)) * multiple
    return {
        "model.d_model": d_model,
        "model.d_ff": round(sizes["widening"]) * d_model,
        "model.encoder_layers": round(sizes["model.encoder_layers"]),
        "model.decoder_layers": round(sizes["model.decoder_layers"]),
    }


def _optimiser(sizes: dict[str, float], settings: Settings, pairs: Sequence[Pair]) -> Settings:
    # The tables' rates are too high for a wider model than theirs, or for AdamW throughout.
    scale = min(1, sizes["model.d_model"] / settings["model.d_model"])
    if settings["train.optimizer"] == "adamw":
        scale /= 4
    return {
        "train.lr": float(f"{sizes['train.lr'] * scale:.2g}"),
        "train.muon_lr": float(f"{sizes['train.muon_lr'] * scale:.2g}"),
        "train.muon_momentum": round(sizes["train.muon_momentum"], 2),
        "train.batch_tokens": _batch_tokens(sizes, settings, pairs),
    }


def _batch_tokens(sizes: dict[str, float], settings: Settings, pairs: Sequence[Pair]) -> int:
    rows: float = FEWEST_IN_A_BATCH
    if settings["model.pointer"]:  # it holds a vector for each target token at each source place
        cells = mean(len(pair.source) * (len(pair.target) + 1) for pair in pairs)
        rows = min(rows, max(1, MOST_POINTER_CELLS / cells))
    fewest = rows * mean(pair.width for pair in pairs)
    return 32 * round(max(sizes["train.batch_tokens"], fewest) / 32)


def _length(sizes: dict[str, float], settings: Settings, pairs: Sequence[Pair]) -> Settings:
    folds = settings["train.folds"]
    trained_share = 1 if folds == 1 else (folds - 1) / folds
    tokens = trained_share * sum(pair.width for pair in pairs)
    steps_per_epoch = max(1, round(tokens / _batch_tokens(sizes, settings, pairs)))
    return {"train.epochs": max(FEWEST_EPOCHS, round(sizes["steps"] / steps_per_epoch))}
