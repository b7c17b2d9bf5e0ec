"""The one way in to training: takes the run folder, restores it, and has a `Trainer` fit it."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import torch

from transformer_cli.config.settings import config_from, settings_of
from transformer_cli.data.codec import Codec
from transformer_cli.data.examples import Lengths
from transformer_cli.data.kinds import restore
from transformer_cli.errors import Interrupted, WorkError
from transformer_cli.runs import lifecycle
from transformer_cli.runs.claiming import busy, locked, new_folder
from transformer_cli.runs.folder import LENGTH_KEYS, Run, is_run
from transformer_cli.runs.snapshots import drop_snapshots_after
from transformer_cli.runs.weights import count_parameters
from transformer_cli.stopping import Stop
from transformer_cli.training.checkpoint import Progress, load_checkpoint, save_checkpoint
from transformer_cli.training.distributed import LostRank, Ranks
from transformer_cli.training.fine_tuning import take_over_weights
from transformer_cli.training.hardware import check_memory, set_up_hardware
from transformer_cli.training.observer import Observer
from transformer_cli.training.planning import Plan
from transformer_cli.training.trainer import Diverged, Trainer


def carry_out(plan: Plan, device: str | torch.device, observer: Observer, stop: Stop) -> Run:
    """Gives the finished run. Under torchrun this is rank 0's part, and `assist` the others'."""
    data, ranks = plan.data, Ranks(device)
    if plan.run and plan.is_finished:
        return _settle(plan, plan.run, ranks)
    environment = set_up_hardware(data.config, ranks)
    parameters = count_parameters(data.config, data.codec, data.lengths)
    check_memory(parameters)
    trainer = Trainer(data, ranks, environment.precision, observer, stop)
    ranks.connect()
    folder = plan.folder or new_folder(plan.name)
    with locked(folder):
        if (Run.open(folder).record if is_run(folder) else None) != (plan.run and plan.run.record):
            raise busy(folder)
        run = plan.run or _create(folder, plan, trainer)
        progress = trainer.progress = load_checkpoint(run, trainer.named_state)
        lifecycle.adjust_run(run, data.config, progress.step, data.steps)
        if any(c.after_step == progress.step and c.key in LENGTH_KEYS for c in run.record.changes):
            progress.stale_validations = 0  # an extension gets its full patience
        try:
            run.replace_metrics(progress.metrics)
            drop_snapshots_after(run, progress.step)
            if changed := lifecycle.record_environment(run, environment, progress.step):
                observer.note(
                    f"The run began with other {', '.join(changed)}, so it will not match an "
                    "unbroken run bit for bit."
                )
            _brief_other_ranks(trainer, environment.precision)
            observer.lost_tricks(trainer.lost_tricks)
            observer.started(run, progress, data.steps, parameters)
            trainer.fit(run)
        except (Interrupted, WorkError) as error:
            if isinstance(error, Interrupted):
                with suppress(LostRank):
                    ranks.disconnect()
            _offer_ways_on(error, run)
            raise
    ranks.disconnect()
    return run


def assist(device: str, stop: Stop) -> int:
    """Trains beside rank 0, which reports whatever they both meet. Gives the exit status."""
    ranks, status = Ranks(device), 0
    try:
        ranks.connect()
        if briefing := ranks.from_leader():
            config = config_from(briefing["settings"], "rank 0")
            set_up_hardware(config, ranks)
            codec = Codec.from_stored(briefing["codec"])
            data = restore(config, codec, Lengths(**briefing["lengths"]), briefing["digests"])
            trainer = Trainer(data, ranks, briefing["precision"], stop=stop)
            trainer.progress = Progress.model_validate(briefing["progress"])
            for flat in trainer.state.values():
                ranks.copy_from_leader(flat)
            try:
                trainer.fit(None)
            except Interrupted as error:
                status = error.exit_status
        ranks.disconnect()
    except (Diverged, LostRank) as error:
        return error.exit_status
    return status


def dismiss_other_ranks(ranks: Ranks) -> None:
    """Lets them end well when there is no training to do."""
    ranks.connect()
    ranks.from_leader(None)
    ranks.disconnect()


def _create(folder: Path, plan: Plan, trainer: Trainer) -> Run:
    run = lifecycle.create_run(
        folder, plan.data, plan.origin, plan.parent.record if plan.parent else None
    )
    if plan.parent:  # from this checkpoint on, the run has no more need of its parent
        take_over_weights(trainer.model, plan.data.codec, plan.parent.run)
        trainer.candidate.copy_(trainer.parameters.weights)
        save_checkpoint(run, trainer.named_state, Progress(is_pretrained=True))
    run.save_record()  # last, because it is what makes the folder a run
    return run


def _brief_other_ranks(trainer: Trainer, precision: str) -> None:
    """Other machines need the training text, but not the config or the run folder."""
    data, ranks = trainer.data, trainer.ranks
    if ranks.count > 1:
        briefing = {
            "settings": settings_of(data.config),
            "codec": data.codec.stored(),
            "lengths": asdict(data.lengths),
            "digests": data.digests,
            "progress": trainer.progress.model_dump(),
            "precision": precision,
        }
        ranks.from_leader(briefing)
        for flat in trainer.state.values():
            ranks.copy_from_leader(flat)


def _settle(plan: Plan, run: Run, ranks: Ranks) -> Run:
    """For a run that needs no training. It may have an extension to drop, or new paths to keep."""
    dismiss_other_ranks(ranks)
    if plan.gives_up_extension or run.config != plan.data.config:
        with locked(run.path):
            if Run.open(run.path).as_finished().record != run.record:
                raise busy(run.path)
            run = lifecycle.give_up_extension(run) if plan.gives_up_extension else run
            lifecycle.adjust_run(run, plan.data.config, 0, 0)
    return run


def _offer_ways_on(error: Interrupted | WorkError, run: Run) -> None:
    ways = {} if isinstance(error, Diverged) else {"go on": run.resume_command}
    if (finished := run.as_finished()) is not run:
        key = next(key for key in LENGTH_KEYS if key in finished.settings)
        ways["give up the extension"] = f"{run.resume_command} --set {key}={finished.settings[key]}"
    if ways:
        error.message += f" To {', or to '.join(ways)}:"
        error.commands = tuple(ways.values())
