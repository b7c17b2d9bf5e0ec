"""The content of `run.json`. docs/runs.md describes the format."""

from typing import Any, Self

from pydantic import Field

from transformer_cli.data.lengths import Lengths
from transformer_cli.results import Environment, Result, Stored

FORMAT_VERSION = 4


class Origin(Stored):
    """What the run was started from. Defaults are no part of it: a release may change them."""

    config: str  # its name, for people to read
    extends: str | None  # the shipped config beneath the user's own files
    written: dict[str, Any]  # what those files set, apart from paths
    overrides: list[str]  # the --set options as typed
    given: dict[str, Any]  # `written`, with those options on top
    files_digest: str | None  # of the training and validation files
    vars: dict[str, str] = Field(default={})

    @classmethod
    def unknown(cls) -> Self:
        return cls(config="", extends=None, written={}, overrides=[], given={}, files_digest=None)


class Plugin(Stored):
    """A user's Python file that supplied a part. It is only ever named, never run, from here."""

    part: str  # such as `task.name=twice`
    file: str
    digest: str


class Parent(Stored):
    """The run or the pretrained model whose weights this one started from."""

    folder: str  # or a name on the hub,
    revision: str | None = None  # with its commit
    weights_digest: str
    frozen_digest: str | None = None  # of the pretrained weights that it is, or stems from
    seen_examples: tuple[int, ...] = ()  # of the child's, those that a forebear may have learned

    @property
    def is_pretrained(self) -> bool:
        return self.weights_digest == self.frozen_digest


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


class Record(Stored):
    format_version: int = FORMAT_VERSION
    first_format: int = FORMAT_VERSION  # that of the release which began the run
    created: str
    folder: str  # where the run was when config.yaml was written
    origin: Origin
    model_edits: dict[str, str]
    plugins: list[Plugin] = Field(default=[])
    parent: Parent | None = None
    fingerprint: str  # marks tensor files as this run's
    first_settings: dict[str, Any]
    vocabulary_digest: str
    data_digests: dict[str, str]
    lengths: Lengths
    periods: list[Period] = Field(default=[], alias="stretches")
    changes: list[Change] = Field(default=[])
    candidate: str = ""  # the name of its recipe
    # Until it has finished: the other candidates, each with the settings that the user gave it.
    rivals: dict[str, dict[str, Any]] = Field(default={})
    result: Result | None = None  # None until the run has finished
    exported_member: int | None = None  # in the export of an ensemble: the one that it holds
