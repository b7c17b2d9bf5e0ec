"""The life of a run folder.

    begin_run  → trains → finish_run → adjust_run, for an extension → trains → finish_run
                                                                  └→ give_up_extension

The record is always written last, and says which of these states the folder is in. So a crash
anywhere leaves a sound folder, and finished weights give way only to newer finished weights.
"""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from transformer_cli.config.schema import Config
from transformer_cli.config.settings import differences, settings_of, without_files
from transformer_cli.data.corpus import is_complete
from transformer_cli.data.readers import SplitRows
from transformer_cli.errors import InputError
from transformer_cli.provenance.edits import edited_files
from transformer_cli.results import Environment, Result
from transformer_cli.runs.files import (
    CHECKPOINT,
    FINISHED,
    MEMBERS,
    METRICS,
    PAIRS,
    RECORD,
    SNAPSHOTS,
    VOCABULARY,
    WEIGHTS,
    digest_of,
    write_vocabulary,
)
from transformer_cli.runs.folder import Run
from transformer_cli.runs.members import members_of, write_metrics
from transformer_cli.runs.parents import write_sketches
from transformer_cli.runs.planning import Plan
from transformer_cli.runs.provenance import plugins_for
from transformer_cli.runs.record import Change, Period, Record
from transformer_cli.system.files import copy_atomically, write_atomically


def begin_run(folder: Path, plan: Plan) -> Run:
    """It becomes a run once the caller saves its record."""
    data, parent = plan.data, plan.parent_record
    settings = without_files(settings_of(data.config))
    plugins = plugins_for(settings)
    code = [edited_files(), *(plugin.digest for plugin in plugins)]
    # It holds no time or path, so equal runs give equal files.
    fingerprint = digest_of([settings, data.digests, code, parent and parent.weights_digest])
    record = Record(
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        folder=str(folder.resolve()),
        origin=plan.origin,
        model_edits=edited_files(),
        plugins=plugins,
        parent=parent,
        fingerprint=fingerprint[:16],
        first_settings=settings,
        vocabulary_digest=write_vocabulary(data.preprocessor, folder),
        data_digests=data.digests,
        lengths=data.lengths,
        candidate=data.candidate,
        rivals={rival.data.candidate: rival.written for rival in plan.rivals},
    )
    run = Run(folder, folder, data.config, record)
    if plan.pairs:
        run = run.with_files(run.settings | {"task.train.file": str(folder.resolve() / PAIRS)})
        write_atomically(folder / PAIRS, _as_json_lines(plan.pairs))
    run.save_config()
    write_sketches(folder, plan.sketches())
    for member in members_of(run):
        member.folder.mkdir(parents=True, exist_ok=True)
        write_metrics(member.folder, [])
    return run


def adjust_run(run: Run, config: Config, step: int, steps: int) -> None:
    """Records what a resume after `step` changes. `steps` is the length that `config` gives."""
    old, new = without_files(run.settings), without_files(settings_of(config))
    if changed := differences(old, new):
        is_finished = bool(run.record.result)
        if steps < step or (steps == step and is_finished):
            raise InputError(
                f"{run.path} has already trained {step:,} steps, and these settings make "
                f"{steps:,}. A run can only be extended past that."
            )
        if is_finished:
            shutil.rmtree(run.path / FINISHED, ignore_errors=True)
            _copy(run, run.path / FINISHED)
        for key in changed:
            change = Change(after_step=step, key=key, old=old.get(key), new=new.get(key))
            run.record.changes.append(change)
        run.record.result = None
    run.config, run.record.folder = config, str(run.path.resolve())
    run.save_record()
    run.save_config()


def give_up_extension(finished: Run) -> Run:
    run = _copy(finished, finished.path)
    shutil.rmtree(finished.store)
    assert run.record.result
    for member in members_of(run):
        member.drop_snapshots_after(run.record.result.steps)
    return run


def record_environment(run: Run, environment: Environment, step: int) -> list[str]:
    """Gives the names of what differs from the steps before."""
    periods = [period for period in run.record.periods if period.from_step < step]
    before = periods[-1].environment if periods else environment
    changed = [name for name, then in before if then != getattr(environment, name)]
    if changed or not periods:
        periods.append(Period(from_step=step, environment=environment))
    run.record.periods = periods
    run.save_record()
    return changed


def finish_run(run: Run, result: Result) -> None:
    """The new weights must have been saved."""
    run.record.result, run.record.rivals = result, {}
    run.save_record()
    shutil.rmtree(run.path / FINISHED, ignore_errors=True)


def clear_folder(run: Run) -> None:
    """For a candidate that has beaten the one in it. Without its record, it is free again."""
    for name in (RECORD, CHECKPOINT, METRICS):
        (run.path / name).unlink(missing_ok=True)
    for name in (MEMBERS, SNAPSHOTS):
        shutil.rmtree(run.path / name, ignore_errors=True)


def _as_json_lines(pairs: SplitRows) -> Iterator[bytes]:
    names = [str(label) for label in (*pairs.inputs, pairs.target)]
    for row in filter(is_complete, pairs.rows):
        cells = dict(zip(names, [*row.cells, row.target], strict=True))
        yield json.dumps(cells, ensure_ascii=False).encode() + b"\n"


def _copy(run: Run, store: Path) -> Run:
    names = {Path(VOCABULARY), Path(METRICS)}
    for member in members_of(run):
        (store / member.place).mkdir(parents=True, exist_ok=True)
        names |= {member.place / name for name in (WEIGHTS, CHECKPOINT, METRICS)}
    for name in sorted(names):
        if (run.store / name).exists():
            copy_atomically(run.store / name, store / name)
    record = run.record.model_copy(update={"folder": str(store.resolve())})
    copy = replace(run, store=store, record=record)
    copy.save_config()
    copy.save_record()
    return copy
