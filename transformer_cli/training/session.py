"""The one way in to training: takes the run folder, has each member trained, and finishes it."""

import time
from contextlib import suppress
from pathlib import Path

import torch

from transformer_cli.errors import Interrupted, WorkError
from transformer_cli.runs import lifecycle
from transformer_cli.runs.claiming import Busy, locked, new_folder
from transformer_cli.runs.files import is_run
from transformer_cli.runs.folder import LENGTH_KEYS, Run
from transformer_cli.runs.members import members_of
from transformer_cli.runs.weights import count_parameters
from transformer_cli.system.stopping import Stop
from transformer_cli.training.assisting import dismiss_other_ranks
from transformer_cli.training.checkpoint import Progress, load_checkpoint, save_checkpoint
from transformer_cli.training.distributed import LostRank, Ranks
from transformer_cli.training.ensemble import MemberTraining
from transformer_cli.training.fine_tuning import take_over_weights
from transformer_cli.training.finishing import finish
from transformer_cli.training.hardware import check_memory, set_up_hardware
from transformer_cli.training.observer import Observer
from transformer_cli.training.planning import Plan
from transformer_cli.training.trainer import Diverged
from transformer_cli.training.workers import Workers


def train_run(
    plan: Plan, device: str | torch.device, observer: Observer, stop: Stop, workers: Workers
) -> Run:
    """Gives the finished run. Under torchrun this is rank 0's part, and `assist` the others'."""
    data, ranks = plan.data, Ranks(device)
    if plan.run and plan.is_finished:
        return _settle(plan, plan.run, ranks)

    # Whatever may refuse the model comes before the folder is made.
    environment = set_up_hardware(data, ranks)
    parameters = count_parameters(data.config, data.preprocessor, data.lengths)
    check_memory(parameters * data.config.train.ensemble_size)
    training = MemberTraining(data, ranks, environment.precision, stop, observer)
    first = training.trainer(0)
    ranks.connect()

    folder = plan.folder or new_folder(plan.name)
    with locked(folder):
        _check_as_planned(folder, plan)
        run = plan.run or _create(folder, plan, training)
        before = [load_checkpoint(member) for member in members_of(run)]
        step = max(progress.step for progress in before)
        lifecycle.adjust_run(run, data.config, step, data.steps)
        try:
            if changed := lifecycle.record_environment(run, environment, step):
                observer.note(
                    f"The run began with other {', '.join(changed)}, so it will not match an "
                    "unbroken run bit for bit."
                )
            observer.lost_tricks(first.lost_tricks)
            observer.started(run, step, data.steps, parameters)
            began = time.perf_counter()
            workers.start_on(folder, str(ranks.device))
            after = training.finish_all(run, first)
            workers.all_done()
            dismiss_other_ranks(ranks)
            seconds = max(own.seconds for own in before) + time.perf_counter() - began
            finish(run, data, after, parameters, seconds, ranks.device, first.learner.tricks)
        except (Interrupted, WorkError) as error:
            workers.close()
            if isinstance(error, Interrupted):
                with suppress(LostRank):
                    ranks.disconnect()
            _offer_ways_on(error, run)
            raise
    return run


def _check_as_planned(folder: Path, plan: Plan) -> None:
    """Another process may have trained in the folder since the plan was made."""
    found = Run.open_to_train(folder).record if is_run(folder) else None
    if found != (plan.run.record if plan.run else None):
        raise Busy(folder)


def _create(folder: Path, plan: Plan, training: MemberTraining) -> Run:
    parent = plan.parent
    run = lifecycle.create_run(folder, plan.data, plan.origin, parent.record if parent else None)
    if parent:  # from these checkpoints on, the run has no more need of its parent
        parents = members_of(parent.run)
        for member in members_of(run):
            trainer, own_parent = (
                training.trainer(member.index),
                parents[member.index % len(parents)],
            )
            take_over_weights(trainer.model, plan.data.preprocessor, own_parent)
            trainer.candidate.copy_(trainer.parameters.weights)
            save_checkpoint(member, trainer.named_state, Progress(is_pretrained=True))
    run.save_record()  # last, because it is what makes the folder a run
    return run


def _settle(plan: Plan, run: Run, ranks: Ranks) -> Run:
    """For a run that needs no training. It may have an extension to drop, or new paths to keep."""
    ranks.connect()
    dismiss_other_ranks(ranks)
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
