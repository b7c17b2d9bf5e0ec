"""The content of `run.json`. docs/runs.md describes the format."""

from typing import Any

from pydantic import BaseModel, ConfigDict

FORMAT_VERSION = 1


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Lengths(Stored):
    """How long the training sentences were, in tokens and without reserved symbols."""

    longest_source: int
    longest_target: int
    output_ratio: float
    output_margin: int

    @property
    def positions(self) -> int:
        return max(self.longest_source, self.longest_target) + 1

    def output_limit(self, source_tokens: int) -> int:
        return int(self.output_ratio * source_tokens) + self.output_margin


class Environment(Stored):
    """What decides the rounding of a training step."""

    versions: dict[str, str]
    device: str
    hardware: str
    threads: int
    ranks: int
    precision: str


class Stretch(Stored):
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


class Result(Stored):
    steps: int
    kept_step: int
    stopped_early: bool
    parameters: int
    train_seconds: float
    validation_examples: int
    scores: Scores  # of the kept weights


class Record(Stored):
    format_version: int = FORMAT_VERSION
    created: str
    overrides: list[str]
    first_settings: dict[str, Any]
    vocabulary_digest: str
    data_digests: dict[str, str]
    lengths: Lengths
    stretches: list[Stretch] = []
    changes: list[Change] = []
    result: Result | None = None  # None until the run has finished
