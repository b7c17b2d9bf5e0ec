"""How a run folder changes: it is created, adjusted by a resume, and finished.

Each step is ordered so that a crash anywhere in it leaves a sound folder, and so that finished
weights give way only to newer finished weights.
"""

import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from transformer_cli import model_code
from transformer_cli.config.schema import Config
from transformer_cli.config.settings import differences, settings_of, without_files
from transformer_cli.data.task import TrainingData
from transformer_cli.errors import InputError
from transformer_cli.files import copy_atomically, write_atomically
from transformer_cli.runs.folder import (
    CHECKPOINT,
    FINISHED,
    METRICS,
    VOCABULARY,
    WEIGHTS,
    Run,
    digest_of,
    vocabulary_digest,
)
from transformer_cli.runs.provenance import plugins_for
from transformer_cli.runs.record import Change, Environment, Origin, Parent, Record, Result, Stretch
from transformer_cli.runs.snapshots import drop_snapshots_after

COPIED_FILES = (VOCABULARY, WEIGHTS, CHECKPOINT, METRICS)


def create_run(folder: Path, data: TrainingData, origin: Origin, parent: Parent | None) -> Run:
    """It becomes a run once the caller saves its record."""
    settings, vocabulary = without_files(settings_of(data.config)), data.codec.stored()
    plugins = plugins_for(settings)
    code = [model_code.EDITS, *(plugin.digest for plugin in plugins)]
    record = Record(
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        folder=str(folder.resolve()),
        origin=origin,
        model_edits=model_code.EDITS,
        plugins=plugins,
        parent=parent,
        # It holds no time or path, so equal runs give equal files.
        fingerprint=digest_of([settings, data.digests, code, parent and parent.weights_digest])[
            :16
        ],
        first_settings=settings,
        vocabulary_digest=vocabulary_digest(vocabulary),
        data_digests=data.digests,
        lengths=data.lengths,
    )
    run = Run(folder, folder, data.config, record)
    run.save_config()
    write_atomically(folder / VOCABULARY, json.dumps(vocabulary, indent=0).encode() + b"\n")
    run.replace_metrics([])
    return run


def adjust_run(run: Run, config: Config, step: int, steps: int) -> None:
    """Records what a resume after `step` changes. `steps` is the length that `config` gives."""
    old, new = without_files(run.settings), without_files(settings_of(config))
    if changed := differences(old, new):
        if steps < step + bool(run.record.result):
            raise InputError(
                f"{run.path} has already trained {step:,} steps, and these settings make "
                f"{steps:,}. A run can only be extended past that."
            )
        if run.record.result:
            shutil.rmtree(run.path / FINISHED, ignore_errors=True)
            (run.path / FINISHED).mkdir()
            _copy(run, run.path / FINISHED)
        run.record.changes += [
            Change(after_step=step, key=key, old=old.get(key), new=new.get(key)) for key in changed
        ]
        run.record.result = None
    run.config, run.record.folder = config, str(run.path.resolve())
    run.save_record()
    run.save_config()


def give_up_extension(finished: Run) -> Run:
    run = _copy(finished, finished.path)
    shutil.rmtree(finished.store)
    assert run.record.result
    drop_snapshots_after(run, run.record.result.steps)
    return run


def record_environment(run: Run, environment: Environment, step: int) -> list[str]:
    """Gives the names of what differs from the steps before."""
    stretches = [stretch for stretch in run.record.stretches if stretch.from_step < step]
    before = stretches[-1].environment if stretches else environment
    changed = [name for name, then in before if then != getattr(environment, name)]
    if changed or not stretches:
        stretches.append(Stretch(from_step=step, environment=environment))
    run.record.stretches = stretches
    run.save_record()
    return changed


def finish_run(run: Run, result: Result) -> None:
    """The new weights must have been saved."""
    run.record.result = result
    run.save_record()
    shutil.rmtree(run.path / FINISHED, ignore_errors=True)


def _copy(run: Run, store: Path) -> Run:
    copy = replace(
        run, store=store, record=run.record.model_copy(update={"folder": str(store.resolve())})
    )
    for name in COPIED_FILES:
        if (run.store / name).exists():
            copy_atomically(run.store / name, store / name)
    copy.save_config()
    copy.save_record()  # last, because it is what makes the copy count
    return copy
