"""What a `train` command is to do, worked out before torch is imported or a file is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from transformer_cli.config.loading import load_config
from transformer_cli.config.schema import Config, TextConfig
from transformer_cli.config.settings import differences, settings_of
from transformer_cli.errors import InputError
from transformer_cli.files import write_atomically
from transformer_cli.runs.claiming import BUSY, check_out_folder, is_locked
from transformer_cli.runs.folder import (
    ADJUSTABLE_KEYS,
    CONFIG,
    LENGTH_KEYS,
    VOCABULARY,
    Run,
    fixed_settings,
    is_run,
)
from transformer_cli.runs.record import Change, Record
from transformer_cli.tasks.corpus import describe_split
from transformer_cli.tasks.data import stored_vocabulary, training_data
from transformer_cli.tasks.examples import TrainingData


@dataclass
class Plan:
    config: Config
    overrides: Sequence[str]
    name: str  # for the folder under runs/
    folder: Path | None  # None to take the next free one
    run: Run | None  # the run to go on with

    @property
    def has_nothing_to_do(self) -> bool:
        return bool(self.run and self.run.record.result and self.run.config == self.config)

    def load_data(self) -> TrainingData:
        data = training_data(self.config, stored_vocabulary(self.run) if self.run else None)
        if self.run:
            check_same_data(self.config, data, self.run.record.data_digests)
        return data

    def parameters(self, data: TrainingData) -> int:
        return self.config.model.parameters(len(data.vocabulary), data.lengths.positions)

    def create_run(self, folder: Path, data: TrainingData) -> Run:
        record = Record(
            created=datetime.now(UTC).isoformat(timespec="microseconds"),
            overrides=list(self.overrides),
            fixed_settings=fixed_settings(self.config),
            data_digests=data.digests,
            lengths=data.lengths,
        )
        run = Run(folder, self.config, record)
        run.save_config()
        write_atomically(folder / VOCABULARY, data.vocabulary.to_bytes())
        run.replace_metrics([])
        run.save_record()  # last, because it is what makes the folder a run
        return run

    def adjust_run(self, run: Run, step: int, steps: int) -> None:
        """Records the settings that this resume changes, `step` steps into the run."""
        old, new = settings_of(run.config), settings_of(self.config)
        changed = differences(old, new)
        if not changed:
            return
        if changed.keys() & LENGTH_KEYS and steps <= step:
            raise InputError(
                f"{run.path} has already trained {step:,} steps, and these settings make "
                f"{steps:,}. A run can only be extended past that."
            )
        run.record.changes += [
            Change(after_step=step, key=key, old=old.get(key), new=new.get(key)) for key in changed
        ]
        run.record.overrides += self.overrides
        run.record.result = None
        run.save_record()  # first, so that a crash cannot leave a longer run marked as finished
        run.config = self.config
        run.save_config()


def plan_new(config_name: str, overrides: Sequence[str], out: Path | None) -> Plan:
    path = Path(config_name)
    if path.is_dir() and is_run(path):
        raise InputError(
            f"{path} is a run. Give {path / CONFIG} to train its config again, or go on with it:",
            Run.open(path).resume_command,
        )
    config = load_config(config_name, overrides)
    run = check_out_folder(out, config) if out else None
    name = path.resolve().parent.name if path.name == CONFIG and is_run(path.parent) else path.stem
    return Plan(config, overrides, name, out, run)


def plan_resume(folder: Path, overrides: Sequence[str]) -> Plan:
    run = Run.open(folder)
    if is_locked(folder):
        raise InputError(f"{folder} {BUSY}.")
    config = load_config(folder / CONFIG, overrides)
    if changed := differences(fixed_settings(run.config), fixed_settings(config)):
        raise InputError(
            f"A resume cannot change {', '.join(changed.values())}. It can change the paths of "
            f"the data, and {', '.join(ADJUSTABLE_KEYS)}."
        )
    return Plan(config, overrides, folder.name, folder, run)


def check_same_data(config: Config, data: TrainingData, digests: dict[str, str]) -> None:
    task = config.task
    if isinstance(task, TextConfig):
        for name, split in [("train", task.train), ("valid", task.valid or task.train)]:
            if data.digests[name] != digests.get(name):
                raise InputError(
                    f"The sentences in {describe_split(split)} are not those that the run began "
                    "with. Restore them, or train a new run."
                )
