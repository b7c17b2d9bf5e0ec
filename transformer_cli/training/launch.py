"""Carries out a plan: takes the run folder, restores its checkpoint and starts the loop."""

from contextlib import suppress

from transformer_cli.errors import InputError, Interrupted, WorkError
from transformer_cli.runs.claiming import BUSY, locked, new_folder
from transformer_cli.runs.folder import LENGTH_KEYS, Run, is_run
from transformer_cli.runs.record import Environment, Stretch
from transformer_cli.signals import deferred_signals
from transformer_cli.tasks.examples import TrainingData
from transformer_cli.training.checkpoint import load_checkpoint
from transformer_cli.training.followers import brief_followers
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
            brief_followers(learner, progress, environment)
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
