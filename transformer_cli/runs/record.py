"""The content of `run.json`. docs/runs.md describes the format."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from transformer_cli.data.lengths import Lengths

FORMAT_VERSION = 3


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True, serialize_by_alias=True)


class Origin(Stored):
    """What the run was started from. Defaults are no part of it: a release may change them."""

    config: str  # its name, for people to read
    extends: str | None  # the shipped config beneath the user's own files
    written: dict[str, Any] | None  # what those files set, apart from paths; None if unknown
    overrides: list[str]  # the --set options as typed
    given: dict[str, Any] | None  # `written`, with those options on top
    files_digest: str | None  # of the training and validation files
    vars: dict[str, str] = {}


class Plugin(Stored):
    """A user's Python file that supplied a part. It is only ever named, never run, from here."""

    part: str  # such as `task.name=twice`
    file: str
    digest: str


class Parent(Stored):
    """The run whose weights this one started from."""

    folder: str
    weights_digest: str
    length_penalty: float = 1.0


class Environment(Stored):
    """What decides the rounding of a training step."""

    versions: dict[str, str]
    device: str
    hardware: str
    threads: int
    ranks: int
    precision: str


class Period(Stored):
    """The steps from `from_step` on, which ran in one environment."""

    from_step: int
    environment: Environment


class Change(Stored):
    """A setting changed on resuming. A change of steps or epochs is an extension."""

    after_step: int
    key: str
    old: Any
    new: Any


class Scores(Stored):
    loss: float
    exact_match: float
    bleu: float | None = None
    chrf: float | None = None
    wer: float | None = None
    cer: float | None = None


class Baselines(Stored):
    """The exact match of two methods that need no model."""

    unchanged: float  # return the source
    lookup: float | None  # return its commonest training target; None if that data is gone


class Calibration(Stored):
    """From an output's log-probability to its chance of being right. See decoding/confidence.py."""

    slope: float
    length_slope: float
    intercept: float
    ceiling: float = 1.0  # the chance for an output of which the model is certain


class SplitScores(Stored):
    examples: int
    scores: Scores
    baselines: Baselines


class Result(Stored):
    steps: int
    kept_step: int
    stopped_early: bool
    parameters: int
    train_seconds: float
    validation_examples: int
    seen_in_training: int | None  # of those examples; None if it was not counted
    scores: Scores  # of the kept weights
    telling_scores: list[str]  # those that say something about this data
    length_penalty: float = 1.0  # for beam search; only runs of format 2 chose another
    baselines: Baselines | None = None
    calibration: Calibration | None = None  # None where exact match says nothing
    valid: SplitScores | None = None  # with folds: the whole ensemble on the `valid` split
    member_scores: list[Scores] = []  # in an ensemble, each member's own
    suspects: list[int] = []  # with folds: the examples whose target looks wrong, by index


class Record(Stored):
    format_version: int = FORMAT_VERSION
    created: str
    folder: str  # where the run was when config.yaml was written
    origin: Origin
    model_edits: dict[str, str]
    plugins: list[Plugin] = []
    parent: Parent | None = None
    fingerprint: str  # marks tensor files as this run's
    first_settings: dict[str, Any]
    vocabulary_digest: str
    data_digests: dict[str, str]
    lengths: Lengths
    periods: list[Period] = Field(default=[], alias="stretches")
    changes: list[Change] = []
    result: Result | None = None  # None until the run has finished
    exported_member: int | None = None  # in the export of an ensemble: the one that it holds
