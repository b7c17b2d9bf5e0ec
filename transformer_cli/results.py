"""What training found out about a model. A run folder stores these in its record."""

from typing import Any

from pydantic import BaseModel, ConfigDict

MetricsRow = dict[str, Any]  # one validation: its step, the rate, the losses and the scores


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True, serialize_by_alias=True)


class Environment(Stored):
    """What decides the rounding of a training step."""

    versions: dict[str, str]
    device: str
    hardware: str
    threads: int
    ranks: int
    precision: str


class Scores(Stored):
    loss: float
    exact_match: float
    bleu: float | None = None
    chrf: float | None = None
    wer: float | None = None
    cer: float | None = None


class Baselines(Stored):
    """The exact match of methods that need no model."""

    unchanged: float  # return the source
    lookup: float | None  # return its commonest training target; None if that data is gone
    nearest: float | None = None  # return the target of the most similar training source
    nothing: float = 0.0  # always answer with an empty text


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


class CandidateScore(Stored):
    """A recipe that was tried, on the held-out examples."""

    name: str
    exact_match: float
    loss: float  # of a whole answer, on average
    kept: bool
    examples: int
    dropped_early: bool  # then it trained less than the others, and may have had fewer examples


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
    candidates: list[CandidateScore] = []  # in the order in which they were tried
    winners_luck: float = 0.0  # taken off its exact match, since the examples also chose it
    suspects: list[int] = []  # with folds: the examples whose target looks wrong, by index
