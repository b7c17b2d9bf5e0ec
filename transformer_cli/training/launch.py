"""Starts the loop: the leader from its plan and run folder, other ranks from the leader."""

import json
from contextlib import suppress

from transformer_cli.config.schema import Config
from transformer_cli.errors import InputError, Interrupted, WorkError
from transformer_cli.runs.claiming import BUSY, locked, new_folder
from transformer_cli.runs.folder import LENGTH_KEYS, Run, is_run
from transformer_cli.runs.record import Environment, Stretch
from transformer_cli.signals import deferred_signals
from transformer_cli.tasks.data import check_same_data, training_data
from transformer_cli.tasks.examples import TrainingData
from transformer_cli.tasks.vocabulary import vocabulary_from_bytes
from transformer_cli.training.checkpoint import Progress, load_checkpoint
from transformer_cli.training.hardware import check_memory, set_up_hardware
from transformer_cli.training.learner import Learner
from transformer_cli.training.loop import Diverged, Loop, Watcher
from transformer_cli.training.planning import Plan
from transformer_cli.training.processes import LostRank, Processes


def lead(plan: Plan, data: TrainingData, device: str, watcher: Watcher) -> Run:
    processes = Processes(device)
    environment = set_up_hardware(plan.config, processes)
    check_memory(plan.parameters(data))
    learner = Learner(plan.config, data, processes, environment.precision)
    processes.connect()
    folder = plan.folder or new_folder(plan.name)
    with locked(folder), deferred_signals() as signals:
        if (Run.open(folder) if is_run(folder) else None) != plan.run:
            raise InputError(f"{folder} {BUSY}, or just was.")
        run = plan.run or plan.create_run(folder, data)
        progress = load_checkpoint(run, learner)
        validated = any(row["step"] == progress.step for row in progress.metrics)
        plan.adjust_run(run, progress.step, progress.step + (not validated), data.steps)
        if any(c.after_step == progress.step and c.key in LENGTH_KEYS for c in run.record.changes):
            progress.stale_validations = 0  # an extension gets its full patience
        try:
            run.replace_metrics(progress.metrics)
            _record_environment(run, environment, progress.step, watcher)
            _brief_followers(learner, progress, environment)
            watcher.started(run, progress.step, data.steps, len(learner.parameters.weights))
            Loop(learner, progress, run, watcher).run_to_end(signals)
        except Diverged:
            raise
        except Interrupted as stop:
            with suppress(LostRank):
                processes.disconnect()
            stop.message, stop.commands = f"{stop.message} To go on:", (run.resume_command,)
            raise
        except WorkError as error:
            message = f"{error.message} To go on from the last checkpoint:"
            raise WorkError(message, run.resume_command) from None
    processes.disconnect()
    return run


def follow(device: str) -> int:
    """Trains beside the leader, which reports whatever they both meet. Gives the exit status."""
    processes, status = Processes(device), 0
    try:
        processes.connect()
        with deferred_signals() as signals:
            learner, progress = _briefing(processes)
            try:
                Loop(learner, progress, None, None).run_to_end(signals)
            except Interrupted as stop:
                status = stop.exit_status
            processes.disconnect()
    except (Diverged, LostRank) as error:
        return error.exit_status
    return status


def dismiss_followers(device: str) -> None:
    """Lets the other ranks end well when the leader has no training for them."""
    processes = Processes(device)
    processes.connect()
    processes.leaders_bytes(b"null")
    processes.disconnect()


def _brief_followers(learner: Learner, progress: Progress, environment: Environment) -> None:
    """Other machines need the training text, but not the config or the run folder."""
    processes = learner.processes
    if processes.count == 1:
        return
    briefing = {
        "config": learner.config.model_dump(mode="json"),
        "vocabulary": learner.data.vocabulary.to_bytes().decode(),
        "digests": learner.data.digests,
        "progress": progress.model_dump(),
        "precision": environment.precision,
    }
    processes.leaders_bytes(json.dumps(briefing).encode())
    for flat in learner.state.values():
        processes.copy_from_leader(flat)


def _briefing(processes: Processes) -> tuple[Learner, Progress]:
    briefing = json.loads(processes.leaders_bytes())
    if briefing is None:
        processes.disconnect()
        raise SystemExit(0)
    config = Config.model_validate(briefing["config"])
    set_up_hardware(config, processes)
    data = training_data(config, vocabulary_from_bytes(briefing["vocabulary"].encode()))
    check_same_data(config, data.digests, briefing["digests"])
    learner = Learner(config, data, processes, briefing["precision"])
    for flat in learner.state.values():
        processes.copy_from_leader(flat)
    return learner, Progress.model_validate(briefing["progress"])


def _record_environment(run: Run, environment: Environment, step: int, watcher: Watcher) -> None:
    stretches = [stretch for stretch in run.record.stretches if stretch.from_step < step]
    if not stretches or stretches[-1].environment != environment:
        if stretches:
            changed = [
                name
                for name, then in stretches[-1].environment
                if then != getattr(environment, name)
            ]
            watcher.note(
                f"The run began with other {', '.join(changed)}, so it will not match an "
                "unbroken run bit for bit."
            )
        stretches.append(Stretch(from_step=step, environment=environment))
    run.record.stretches = stretches
    run.save_record()
