"""One run folder: reading it, checking it and updating it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from transformer_cli.config.loading import load_config
from transformer_cli.config.schema import DATA_KEYS, Config
from transformer_cli.config.settings import Settings, differences, settings_of, to_yaml
from transformer_cli.errors import InputError, WorkError, command_line
from transformer_cli.files import describe, read_lines, write_atomically
from transformer_cli.runs.record import FORMAT_VERSION, Record

RUNS = Path("runs")

RECORD = "run.json"
CONFIG = "config.yaml"
VOCABULARY = "vocabulary.json"
METRICS = "metrics.jsonl"
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "model.safetensors"

LENGTH_KEYS = ("train.steps", "train.epochs")
ADJUSTABLE_KEYS = (
    *LENGTH_KEYS,
    "train.lr",
    "train.muon_lr",
    "train.patience",
    "train.accumulation",
    "train.checkpoint_every",
    "train.precision",
    "train.threads",
)
# Keys that are newer than the format, with the value that holds for a run whose record lacks them.
ADDED_KEYS: Settings = {"train.shortlist": 0}

MetricsRow = dict[str, Any]


def learning_settings(config: Config) -> Settings:
    """All but where the data is. It may move, and is checked by its content."""
    return {key: value for key, value in settings_of(config).items() if key not in DATA_KEYS}


def is_run(path: Path) -> bool:
    return (path / RECORD).is_file()


@dataclass
class Run:
    path: Path
    config: Config
    record: Record

    @classmethod
    def open(cls, path: Path) -> Self:
        if not is_run(path):
            raise InputError(f"{path} is not a run folder: it has no {RECORD}.")
        record = _read_record(path / RECORD)
        if not (path / CONFIG).is_file():
            raise InputError(f"{path / CONFIG} is missing.")
        run = cls(path, load_config(path / CONFIG), record)
        if edits := run._edits():
            raise InputError(
                f"{path / CONFIG} was edited after the run began: {', '.join(edits)}. "
                "Undo that. To extend the run, give --resume and --set."
            )
        return run

    @property
    def resume_command(self) -> str:
        return command_line("train", "--resume", self.path)

    def _edits(self) -> list[str]:
        """How config.yaml differs from what the run began with and what its resumes changed."""
        now = learning_settings(self.config)
        first = {key: old for key, old in ADDED_KEYS.items() if key in now}
        first |= self.record.first_settings
        recorded = [(change.key, change.new) for change in self.record.changes]
        return [
            how
            for key, how in differences(first, now).items()
            if (key, now.get(key)) not in recorded
        ]

    @property
    def fingerprint(self) -> str:
        """Marks tensor files as this run's. It holds no time, so equal runs give equal files."""
        identity = json.dumps(
            [self.record.first_settings, self.record.data_digests], sort_keys=True
        )
        return hashlib.sha256(identity.encode()).hexdigest()[:16]

    def check_owns(self, path: Path, note: dict[str, Any]) -> None:
        if note.get("run") != self.fingerprint:
            raise InputError(f"{path} belongs to a run with other settings or data.")

    def save_record(self) -> None:
        write_atomically(self.path / RECORD, self.record.model_dump_json(indent=2).encode() + b"\n")

    def save_config(self) -> None:
        write_atomically(self.path / CONFIG, to_yaml(self.config).encode())

    def read_metrics(self) -> list[MetricsRow]:
        path = self.path / METRICS
        try:
            return [json.loads(line) for line in read_lines(path)]
        except json.JSONDecodeError:
            raise InputError(f"{path} is damaged. This restores it:", self.resume_command) from None

    def replace_metrics(self, rows: Iterable[MetricsRow]) -> None:
        write_atomically(self.path / METRICS, "".join(map(_metrics_line, rows)).encode())

    def append_metrics(self, row: MetricsRow) -> None:
        """Not atomic, and need not be: a resume rewrites the log from the checkpoint."""
        try:
            with (self.path / METRICS).open("ab") as log:
                log.write(_metrics_line(row).encode())
        except OSError as error:
            raise WorkError(f"Cannot write {self.path / METRICS}: {describe(error)}.") from None


def _metrics_line(row: MetricsRow) -> str:
    return json.dumps(row) + "\n"


def _read_record(path: Path) -> Record:
    text = "\n".join(read_lines(path))
    try:
        content = json.loads(text)
        version = int(content["format_version"])
        if version <= FORMAT_VERSION:
            return Record.model_validate(content)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or another program wrote it.") from None
    raise InputError(
        f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade transformer-cli."
    )
