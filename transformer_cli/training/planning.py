"""What a `train` command is to do, worked out before torch is imported or a file is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from transformer_cli.config.loading import find_config, load_config
from transformer_cli.config.schema import Config, TextConfig
from transformer_cli.config.settings import differences
from transformer_cli.errors import InputError
from transformer_cli.files import write_atomically
from transformer_cli.runs.claiming import BUSY, check_out_folder, is_locked
from transformer_cli.runs.folder import (
    ADJUSTABLE_KEYS,
    CONFIG,
    LENGTH_KEYS,
    VOCABULARY,
    Run,
    is_run,
    learning_settings,
)
from transformer_cli.runs.lookup import names_a_folder
from transformer_cli.runs.record import Change, Record
from transformer_cli.tasks.corpus import read_scored_split
from transformer_cli.tasks.data import check_same_data, stored_vocabulary, training_data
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
            check_same_data(self.config, data.digests, self.run.record.data_digests)
        elif isinstance(self.config.task, TextConfig) and self.config.task.test:
            read_scored_split(self.config.task.test, "test")  # better to meet its faults now
        return data

    def parameters(self, data: TrainingData) -> int:
        return self.config.model.parameters(len(data.vocabulary), data.lengths.positions)

    def create_run(self, folder: Path, data: TrainingData) -> Run:
        record = Record(
            created=datetime.now(UTC).isoformat(timespec="microseconds"),
            overrides=list(self.overrides),
            first_settings=learning_settings(self.config),
            vocabulary_digest=data.vocabulary.digest,
            data_digests=data.digests,
            lengths=data.lengths,
        )
        run = Run(folder, self.config, record)
        run.save_config()
        write_atomically(folder / VOCABULARY, data.vocabulary.to_bytes())
        run.replace_metrics([])
        run.save_record()  # last, because it is what makes the folder a run
        return run

    def adjust_run(self, run: Run, step: int, last_step: int, steps: int) -> None:
        """Records what this resume changes. `last_step` is the earliest at which it could end."""
        if run.config == self.config:
            return
        if steps < last_step:
            raise InputError(
                f"{run.path} has already trained {step:,} steps, and these settings make "
                f"{steps:,}. A run can only be extended past that."
            )
        old, new = learning_settings(run.config), learning_settings(self.config)
        changed = differences(old, new)
        run.record.changes += [
            Change(after_step=step, key=key, old=old.get(key), new=new.get(key)) for key in changed
        ]
        earlier = [o for o in run.record.overrides if o.partition("=")[0].strip() not in changed]
        run.record.overrides = [*earlier, *self.overrides]
        run.record.result = None
        run.save_record()  # first, so that a crash cannot leave a longer run marked as finished
        run.config = self.config
        run.save_config()


def plan_new(config_name: str, overrides: Sequence[str], out: Path | None) -> Plan:
    path = Path(config_name)
    if not find_config(config_name) and names_a_folder(config_name):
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
    changed = differences(learning_settings(run.config), learning_settings(config))
    if forbidden := [how for key, how in changed.items() if key not in ADJUSTABLE_KEYS]:
        raise InputError(
            f"A resume cannot change {', '.join(forbidden)}. It can change the paths of "
            f"the data, and {', '.join(ADJUSTABLE_KEYS)}."
        )
    if run.record.result and changed and not changed.keys() & LENGTH_KEYS:
        raise InputError(
            f"{folder} is finished, so {', '.join(changed)} would have no effect. "
            "To train it further, also raise train.steps or train.epochs."
        )
    return Plan(config, overrides, folder.name, folder, run)
