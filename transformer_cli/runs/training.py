"""Training into a run folder. `fit` does the learning, and a `RunWriter` stores what it hears."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import torch

from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import Diverged, Interrupted, WorkError
from transformer_cli.results import MetricsRow
from transformer_cli.runs import lifecycle
from transformer_cli.runs.claiming import Busy, locked, new_folder
from transformer_cli.runs.files import is_run
from transformer_cli.runs.folder import LENGTH_KEYS, Run
from transformer_cli.runs.loading import belonging_to, open_translator
from transformer_cli.runs.members import MemberFiles, members_of, rows_by_step, write_metrics
from transformer_cli.runs.parents import forebears_saw
from transformer_cli.runs.planning import Plan
from transformer_cli.runs.tensors import load_checkpoint, save_checkpoint, save_weights
from transformer_cli.system.stopping import Stop
from transformer_cli.training.candidate import Candidate
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.fitting import Fitted, fit
from transformer_cli.training.hardware import ready_ranks, set_up_hardware
from transformer_cli.training.progress import Checkpoint, Observer, Progress, all_of
from transformer_cli.training.workers import Workers


class RunWriter(Observer):
    def __init__(self, run: Run) -> None:
        self.run = run

    def member_started(self, member: int, progress: Progress) -> None:
        """What a killed process wrote after its last checkpoint is about to be made again."""
        files = MemberFiles(self.run, member)
        write_metrics(files.folder, progress.metrics)
        files.drop_snapshots_after(progress.step)

    def validated(self, member: int, row: MetricsRow, outputs: Sequence[str]) -> None:
        MemberFiles(self.run, member).append_metrics(row)

    def snapshot(self, member: int, checkpoint: Checkpoint) -> None:
        files = MemberFiles(self.run, member)
        path = files.snapshot(checkpoint.progress.step)
        path.parent.mkdir(exist_ok=True)
        save_weights(files, path, checkpoint.latest_weights)

    def checkpoint(self, member: int, checkpoint: Checkpoint) -> None:
        save_checkpoint(MemberFiles(self.run, member), checkpoint)

    def finish(self, fitted: Fitted) -> None:
        for files, last in zip(members_of(self.run), fitted.checkpoints, strict=True):
            save_weights(files, files.weights, last.kept_weights)
            write_metrics(files.folder, last.progress.metrics)  # makes the appended rows durable
        if len(fitted.checkpoints) > 1:
            write_metrics(self.run.store, _mean_metrics(fitted.checkpoints))
        assert fitted.translator.result
        lifecycle.finish_run(self.run, fitted.translator.result)


class SnapshotKeeper(Observer):
    def __init__(self) -> None:
        self.snapshots: list[tuple[int, Checkpoint]] = []  # each with its member

    def snapshot(self, member: int, checkpoint: Checkpoint) -> None:
        self.snapshots.append((member, checkpoint.copy()))


@dataclass
class Unsaved:
    """A model that was trained in memory, with all that a run folder would hold of it."""

    plan: Plan
    fitted: Fitted
    keeper: SnapshotKeeper

    def save(self, folder: Path) -> None:
        with locked(folder):
            _check_as_planned(folder, self.plan)
            self.write(folder)

    def write(self, folder: Path) -> Translator:
        run = _create(folder, replace(self.plan, rivals=[]), self.fitted.checkpoints)
        lifecycle.record_environment(run, self.fitted.environment, step=0)
        writer = RunWriter(run)
        for member, snapshot in self.keeper.snapshots:
            writer.snapshot(member, snapshot)
        writer.finish(self.fitted)
        return belonging_to(run, self.fitted.translator)


def train_in_memory(
    plan: Plan, device: str | torch.device, observer: Observer, workers: Workers
) -> Unsaved:
    plans = [plan, *plan.rivals]
    ranks = ready_ranks([each.data for each in plans], device)
    candidates, keepers = _in_memory(plans, ranks, observer)
    fitted = fit(candidates, Stop(), workers)
    kept = plans[fitted.kept]
    fitted.translator.forebears_saw = partial(forebears_saw, kept.parent_record)
    return Unsaved(kept, fitted, keepers[fitted.kept])


def train_run(
    plan: Plan, device: str | torch.device, observer: Observer, stop: Stop, workers: Workers
) -> Translator:
    """Starts a run, or goes on with one, and gives its finished model.

    The first candidate is stored as it trains. A rival trains in memory, and is stored if it wins.
    """
    if plan.run and plan.is_finished:
        return open_translator(_settle(plan, plan.run, Ranks(device)), device)

    # First, so that a refusal leaves no folder.
    ranks = ready_ranks([each.data for each in (plan, *plan.rivals)], device)
    environment = set_up_hardware(plan.data, ranks)
    folder = plan.folder or new_folder(plan.name)
    with locked(folder):
        _check_as_planned(folder, plan)
        run = plan.run or _create(folder, plan, plan.starts())
        # From here on, a new run is one that resumes from no checkpoint, with nothing to adjust.
        starts = [load_checkpoint(member) for member in members_of(run)]
        step = max((start.progress.step for start in starts if start), default=0)
        lifecycle.adjust_run(run, plan.data.config, step, plan.data.steps)
        _renew_patience(starts, run)
        try:
            if changed := lifecycle.record_environment(run, environment, step):
                observer.note(
                    f"The run began with other {', '.join(changed)}, so it will not match an "
                    "unbroken run bit for bit."
                )
            observer.storing_in(folder)
            writer = RunWriter(run)
            first = Candidate(plan.data, ranks, all_of(writer, observer), lambda: starts)
            rivals, keepers = _in_memory(plan.rivals, ranks, observer)
            fitted = fit([first, *rivals], stop, workers)
            if not fitted.kept:
                writer.finish(fitted)
                return belonging_to(run, fitted.translator)
        except (Interrupted, WorkError) as error:
            _offer_ways_on(error, run)
            raise
        winner = Unsaved(plan.rivals[fitted.kept - 1], fitted, keepers[fitted.kept - 1])
        lifecycle.clear_folder(run)
        observer.replaced_by(winner.plan.data, fitted.checkpoints[0].progress)
        return winner.write(folder)


def _in_memory(
    plans: Sequence[Plan], ranks: Ranks, observer: Observer
) -> tuple[list[Candidate], list[SnapshotKeeper]]:
    keepers = [SnapshotKeeper() for _ in plans]
    candidates = [
        Candidate(plan.data, ranks, all_of(keeper, observer), plan.starts)
        for plan, keeper in zip(plans, keepers, strict=True)
    ]
    return candidates, keepers


def _create(folder: Path, plan: Plan, checkpoints: Sequence[Checkpoint | None]) -> Run:
    """With a parent's weights as its first checkpoints, a run has no more need of that parent."""
    run = lifecycle.begin_run(folder, plan)
    for member, checkpoint in zip(members_of(run), checkpoints, strict=True):
        if checkpoint:
            save_checkpoint(member, checkpoint)
    run.save_record()  # last, because it is what makes the folder a run
    return run


def _check_as_planned(folder: Path, plan: Plan) -> None:
    """Another process may have trained in the folder since the plan was made."""
    found = Run.open_to_train(folder).record if is_run(folder) else None
    if found != (plan.run.record if plan.run else None):
        raise Busy(folder)


def _renew_patience(starts: Sequence[Checkpoint | None], run: Run) -> None:
    """After an extension, early stopping counts afresh."""
    extensions = sum(change.key in LENGTH_KEYS for change in run.record.changes)
    for start in starts:
        if start and start.progress.extensions < extensions:
            start.progress.extensions, start.progress.stale_validations = extensions, 0


def _settle(plan: Plan, run: Run, ranks: Ranks) -> Run:
    """For a run that needs no training. It may have an extension to drop, or new paths to keep."""
    ranks.connect()
    ranks.dismiss()
    if plan.gives_up_extension or run.config != plan.data.config:
        with locked(run.path):
            if Run.open(run.path).record != run.record:
                raise Busy(run.path)
            run = lifecycle.give_up_extension(run) if plan.gives_up_extension else run
            lifecycle.adjust_run(run, plan.data.config, 0, 0)
    return run


def _offer_ways_on(error: Interrupted | WorkError, run: Run) -> None:
    ways = {} if isinstance(error, Diverged) else {"go on": run.resume_command}
    finished = Run.open(run.path)
    if finished.is_being_extended:
        key = next(key for key in LENGTH_KEYS if key in finished.settings)
        ways["give up the extension"] = f"{run.resume_command} --set {key}={finished.settings[key]}"
    if ways:
        error.message += f" To {', or to '.join(ways)}:"
        error.commands = tuple(ways.values())


def _mean_metrics(members: Sequence[Checkpoint]) -> list[MetricsRow]:
    logs = [member.progress.metrics for member in members]
    return [
        {name: fmean(row[name] for row in rows) for name in rows[0]} | {"step": step}
        for step, rows in rows_by_step(logs).items()
    ]
