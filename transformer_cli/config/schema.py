"""Every config key, with its type, its range and its default. A task may bring other defaults.

A stored run lacks the keys that are added later, so a new key's default here must be the value
with which such a run behaves as it did.
"""

from dataclasses import fields
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from transformer_cli import limits
from transformer_cli.model.config import ModelConfig


def _whole_number(value: Any) -> Any:
    """Lets `1e4` stand for 10000."""
    return float(value) if isinstance(value, str) and "e" in value.lower() else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Whole = Annotated[int, BeforeValidator(_whole_number), Field(le=2**53)]
Count = Annotated[Whole, Field(ge=1)]
CountOrZero = Annotated[Whole, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(gt=0, le=1e30)]
Length = Annotated[Count, Field(le=limits.SENTENCE_TOKENS)]
Layers = Annotated[Count, Field(le=limits.LAYERS)]
Members = Annotated[Count, Field(le=limits.MEMBERS)]
Auto = Literal["auto"]
Column = Annotated[Count | Annotated[str, Field(pattern=r"\D")], Field(union_mode="left_to_right")]
TokenKind = Literal["auto", "word", "char", "nfd", "bpe"]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list), Field(min_length=1, max_length=20)]

# The names that are built in. A plug-in adds more.
PART_NAMES = {
    "model.positions": ("sinusoidal", "learned", "rotary", "relative", "buckets", "none"),
    "model.attention": ("dot_product",),
}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class SyntheticConfig(Section):
    name: str = "copy"
    symbols: Annotated[Count, Field(ge=2, le=limits.VOCABULARY)] | None = None  # a puzzle's to set
    min_length: Length = 1
    max_length: Length = 10
    held_out: bool | Auto = "auto"
    blank: ClassVar[None] = None  # only text has a word for the empty answer

    @model_validator(mode="after")
    def _lengths_are_in_order(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError(
                f"task.min_length ({self.min_length}) is above task.max_length ({self.max_length})"
            )
        return self


class Layout(Section):
    """How to read a table."""

    columns: tuple[Column | Annotated[tuple[Column, ...], Field(min_length=1)], Column] | Auto = (
        "auto"
    )
    features: Column | None = None
    sheet: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None = None
    header: bool | Auto = "auto"
    quoted: bool | Auto = "auto"
    delimiter: Literal["auto", "tab", "comma", "semicolon", "space"] = "auto"

    @property
    def labels(self) -> list[int | str]:
        """Of the columns that it names: the inputs, any features, and the target."""
        features = [] if self.features is None else [self.features]
        if self.columns == "auto":
            return features
        source, target = self.columns
        return [*(source if isinstance(source, tuple) else [source]), *features, target]


LAYOUT_KEYS = tuple(Layout.model_fields)


class Split(Layout):
    """Where one split's pairs are: in a `file`, in `source` and `target`, or in several `files`."""

    file: str | None = None
    source: str | None = None
    target: str | tuple[str, ...] | None = None
    files: tuple[Split, ...] | None = None

    @model_validator(mode="after")
    def _names_its_files(self) -> Self:
        if sum(map(bool, [self.file, self.files, self.source and self.target])) != 1:
            raise ValueError("give one `file`, or both `source` and `target`, or a list of these")
        return self


class TextConfig(Section):
    name: Literal["text"] = "text"
    train: Split
    valid: Split | None = None
    test: Split | None = None
    held_out: bool | Auto = "auto"
    limit: Count | None = None  # the most pairs to train on
    blank: str | None = None  # the target that means nothing
    glossary: str | None = None  # a table whose rows each list forms of one thing
    tokenizer: TokenKind = "auto"
    source_tokenizer: Literal[TokenKind, "trigram"] = "auto"
    target_tokenizer: Literal[TokenKind, "label"] = "auto"
    vocab_size: Annotated[Count, Field(ge=5, le=limits.VOCABULARY)] | Auto = "auto"
    max_length: Length = 256
    tokenized: bool = False
    normalize: bool = False
    augment: bool = False
    prefix: str | None = None


class TrainConfig(Section):
    steps: Count = 100
    epochs: Count | None = None  # replaces `steps`
    batch_size: Annotated[Count, Field(le=limits.BATCH_SENTENCES)] = 48
    batch_tokens: Annotated[Count, Field(le=limits.BATCH_TOKENS)] | Auto | None = None  # likewise
    accumulation: Annotated[Count, Field(le=limits.BATCH_SENTENCES)] = 1
    optimizer: Literal["muon", "adamw"] = "muon"
    lr: Rate = 0.01
    muon_lr: Rate = 0.015
    muon_momentum: Share = 0.5
    muon_iterations: Annotated[Count, Field(le=20)] = 5
    schedule: Literal["linear", "inverse_sqrt"] = "linear"
    warmup_steps: CountOrZero = 10
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    label_smoothing: Share = 0.0
    shortlist: Annotated[CountOrZero, Field(le=limits.VOCABULARY)] = 0
    hallucination: Annotated[float, Field(ge=0, le=1)] = 0.0
    lora_rank: Annotated[CountOrZero, Field(le=limits.LORA_RANK)] = 0
    candidates: Names | None = None  # a run stores the settings of the one that it kept, instead
    folds: Members = 1
    members: Members = 1
    clip_norm: Annotated[float, Field(ge=0)] = 1.0
    average_decay: Share = 0.0
    best_by: Literal["last", "loss", "exact_match", "chrf", "bleu", "wer", "cer"] = "last"
    patience: CountOrZero = 0
    stop_below: Annotated[float, Field(ge=0)] = 0.0
    eval_every: Count | Auto = 50
    eval_examples: Annotated[Count, Field(le=limits.SAMPLES)] = 1000
    checkpoint_every: Count = 200
    snapshots: Annotated[CountOrZero, Field(le=limits.SNAPSHOTS)] = 0
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    threads: Annotated[Count, Field(le=1024)] | Auto = "auto"

    @property
    def ensemble_size(self) -> int:
        return self.folds * self.members

    @model_validator(mode="after")
    def _has_one_kind_of_ensemble(self) -> Self:
        if self.folds > 1 and self.members > 1:
            raise ValueError("give folds or members, not both")
        return self


TaskConfig = SyntheticConfig | TextConfig


class Config(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    seed: CountOrZero = 0
    # As written, any parent. Once that is read, only the pretrained model that it stems from.
    base: str | None = Field(None, alias="from")
    task: TaskConfig
    model: ModelConfig
    train: TrainConfig

    def seed_of(self, member: int) -> int:
        """Members of an ensemble must differ from one another, and from those of the next seed."""
        return self.seed + member * 1_000_003


def task_schema(name: str) -> type[TaskConfig]:
    return TextConfig if name == "text" else SyntheticConfig


def _keys(prefix: str, section: type[Section], *names: str) -> dict[str, Any]:
    chosen = {name: section.model_fields[name] for name in names or section.model_fields}
    return {prefix + name: field for name, field in chosen.items() if name not in SPLITS}


def _model_type(name: str, plain_type: Any) -> Any:
    """`ModelConfig` knows nothing of pydantic, so its ranges are added here."""
    by_name = {
        "encoder_layers": Layers,
        "decoder_layers": Layers,
        "inner_dropout": Share | Auto,
        "d_k": Count | Auto,
        "window": CountOrZero,
        "pointer_states": Annotated[Count, Field(le=limits.POINTER_STATES)],
    }
    by_type = {int: Count, float: Share}
    return by_name.get(name) or by_type.get(plain_type, plain_type)


def key_type(key: str, task: str) -> Any:
    if key.startswith("model."):
        return _model_type(key.removeprefix("model."), _MODEL_FIELDS[key].type)
    return _fields_of(task).get(key, _FIELDS[key]).rebuild_annotation()


def default_settings(task: str) -> dict[str, Any]:
    """The defaults of the keys that this kind of task has, apart from those of its files."""
    of_task = {key: field.default for key, field in _fields_of(task).items()}
    defaults = {key: field.default for key, field in _MODEL_FIELDS.items()} | of_task
    return {key: defaults[key] for key in KEYS if defaults.get(key) is not None}


def _fields_of(task: str) -> dict[str, Any]:
    shared = _keys("", Config, "seed") | _keys("train.", TrainConfig)
    shared["from"] = Config.model_fields["base"]
    return shared | _keys("task.", task_schema(task))


SPLITS = ("train", "valid", "test")
_SPLIT_FIELDS = {k: f for split in SPLITS for k, f in _keys(f"task.{split}.", Split).items()}
_MODEL_FIELDS = {f"model.{field.name}": field for field in fields(ModelConfig)}
_FIELDS = _fields_of("copy") | _fields_of("text") | _SPLIT_FIELDS

DATA_KEYS = [*_SPLIT_FIELDS, "task.glossary"]  # where the sentences are, and how to read them
PATH_KEYS = {key for key in DATA_KEYS if key.endswith((".file", ".source", ".target", ".glossary"))}
SYNTHETIC_KEYS = [*_keys("task.", SyntheticConfig)]
TEXT_KEYS = [*_keys("task.", TextConfig), *DATA_KEYS]
KEYS = [
    "seed",
    "from",
    *dict.fromkeys(SYNTHETIC_KEYS + TEXT_KEYS),
    *_MODEL_FIELDS,
    *_keys("train.", TrainConfig),
]
# For any other key of `model` and `train`, `auto` is the same as leaving it out.
KEYS_THAT_TAKE_AUTO = {
    "model.d_k",
    "model.inner_dropout",
    "train.batch_tokens",
    "train.eval_every",
    "train.precision",
    "train.threads",
}
