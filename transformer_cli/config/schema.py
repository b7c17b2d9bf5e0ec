"""Every config key, with its type, its range and its default for the copy task."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from transformer_cli import limits


def _whole_number(value: Any) -> Any:
    """Lets `1e4` stand for 10000."""
    return float(value) if isinstance(value, str) and "e" in value.lower() else value


Whole = Annotated[int, BeforeValidator(_whole_number), Field(le=2**53)]
Count = Annotated[Whole, Field(ge=1)]
CountOrZero = Annotated[Whole, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(gt=0, le=1e30)]
Length = Annotated[Count, Field(le=limits.SENTENCE_TOKENS)]
Layers = Annotated[Count, Field(le=limits.LAYERS)]
Auto = Literal["auto"]

TEXT_DEFAULTS: dict[str, object] = {
    "model.d_model": 128,
    "model.d_ff": 384,
    "model.encoder_layers": 3,
    "model.decoder_layers": 3,
    "model.dropout": 0.2,
    "model.inner_dropout": 0.0,
    "model.tie_embeddings": True,
    "train.epochs": 15,
    "train.batch_tokens": "auto",
    "train.lr": 5e-3,
    "train.muon_lr": 0.01,
    "train.muon_momentum": 0.95,
    "train.warmup_steps": 100,
    "train.label_smoothing": 0.1,
    "train.weight_decay": 0.05,
    "train.average_decay": 0.99,
    "train.best_by": "chrf",
    "train.patience": 5,
    "train.eval_every": "auto",
    "train.checkpoint_every": 200,
}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class SyntheticConfig(Section):
    name: str = "copy"
    symbols: Annotated[Count, Field(ge=2, le=limits.VOCABULARY)] = 10
    min_length: Length = 1
    max_length: Length = 10

    @model_validator(mode="after")
    def _lengths_are_in_order(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError(
                f"task.min_length ({self.min_length}) is above task.max_length ({self.max_length})"
            )
        return self


class Split(Section):
    """Where one split's sentence pairs are: in a TSV `file`, or in `source` and `target`."""

    file: str | None = None
    columns: tuple[Count, Count] | Auto = "auto"
    header: bool | Auto = "auto"
    quoted: bool | Auto = "auto"
    source: str | None = None
    target: str | None = None

    @model_validator(mode="after")
    def _names_its_files(self) -> Self:
        if not (self.file or (self.source and self.target)):
            raise ValueError("give one TSV `file`, or both `source` and `target`")
        return self


class TextConfig(Section):
    name: Literal["text"]
    train: Split
    valid: Split | None = None
    test: Split | None = None
    tokenizer: Literal["word", "char", "bpe"] = "bpe"
    vocab_size: Annotated[Count, Field(ge=5, le=limits.VOCABULARY)] | Auto = "auto"
    max_length: Length = 256
    tokenized: bool = False


class ModelConfig(Section):
    d_model: Count = 64
    heads: Count = 4
    d_ff: Count = 128
    encoder_layers: Layers = 2
    decoder_layers: Layers = 2
    dropout: Share = 0.0
    inner_dropout: Share | Auto = "auto"
    positions: Literal["sinusoidal", "learned", "rotary", "relative", "none"] = "sinusoidal"
    tie_embeddings: bool = False
    quiet_start: bool = True

    def parameters(self, vocabulary: int, learned_positions: int = 0) -> int:
        """The model's size, counted without building it."""
        width = self.d_model
        norm = 2 * width
        attention = 4 * (width + 1) * width + norm
        feed_forward = (width + 1) * self.d_ff + (self.d_ff + 1) * width + norm
        return (
            self.encoder_layers * (attention + feed_forward)
            + self.decoder_layers * (2 * attention + feed_forward)
            + 2 * norm
            + vocabulary * (width * (1 if self.tie_embeddings else 3) + 1)
            + (2 * learned_positions * width if self.positions == "learned" else 0)
        )

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.d_model % self.heads:
            raise ValueError(
                f"model.heads ({self.heads}) must divide model.d_model ({self.d_model})"
            )
        if self.positions == "rotary" and self.d_model // self.heads % 2:
            raise ValueError("rotary positions need model.d_model / model.heads to be even")
        return self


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
    schedule: Literal["linear", "inverse_sqrt"] = "linear"
    warmup_steps: CountOrZero = 10
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    label_smoothing: Share = 0.0
    shortlist: Annotated[CountOrZero, Field(le=limits.VOCABULARY)] = 0
    clip_norm: Annotated[float, Field(ge=0)] = 1.0
    average_decay: Share = 0.0
    best_by: Literal["last", "loss", "chrf", "exact_match"] = "last"
    patience: CountOrZero = 0
    eval_every: Count | Auto = 50
    eval_examples: Annotated[Count, Field(le=limits.SAMPLES)] = 1000
    checkpoint_every: Count = 200
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    threads: Annotated[Count, Field(le=1024)] | Auto = "auto"


class Config(Section):
    seed: CountOrZero = 0
    task: SyntheticConfig | TextConfig
    model: ModelConfig
    train: TrainConfig

    @model_validator(mode="after")
    def _model_is_within_the_limit(self) -> Self:
        size = self.task.vocab_size if isinstance(self.task, TextConfig) else self.task.symbols
        parameters = self.model.parameters(0 if size == "auto" else size)
        if parameters > limits.PARAMETERS:
            raise ValueError(
                f"the model would have {parameters:,} parameters, above the limit of "
                f"{limits.PARAMETERS:,}. Lower model.d_model, model.d_ff, the layer counts "
                "or the vocabulary"
            )
        return self


SPLITS = ("train", "valid", "test")
PATH_KEYS = {f"task.{split}.{key}" for split in SPLITS for key in ("file", "source", "target")}
SYNTHETIC_KEYS = [f"task.{key}" for key in SyntheticConfig.model_fields]
TEXT_KEYS = [
    *(f"task.{key}" for key in TextConfig.model_fields if key not in SPLITS),
    *(f"task.{split}.{key}" for split in SPLITS for key in Split.model_fields),
]
DATA_KEYS = {key for key in TEXT_KEYS if key.count(".") == 2}  # where the sentences are
KEYS = [
    "seed",
    *dict.fromkeys(SYNTHETIC_KEYS + TEXT_KEYS),
    *(f"model.{key}" for key in ModelConfig.model_fields),
    *(f"train.{key}" for key in TrainConfig.model_fields),
]
