"""The content of `run.json`. docs/runs.md describes the format."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from transformer_cli.data.examples import Lengths

FORMAT_VERSION = 2


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Origin(Stored):
    """What the run was started from. Defaults are no part of it: a release may change them."""

    config: str  # its name, for people to read
    extends: str | None  # the shipped config beneath the user's own files
    written: dict[str, Any] | None  # what those files set, apart from paths; None if unknown
    overrides: list[str]  # the --set options as typed
    given: dict[str, Any] | None  # `written`, with those options on top
    files_digest: str | None  # of the training and validation files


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


class Stretch(Stored):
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
    length_penalty: float = 1.0  # for beam search, chosen on validation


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
    stretches: list[Stretch] = []
    changes: list[Change] = []
    result: Result | None = None  # None until the run has finished
