"""The ranks other than 0, and what the leader tells them."""

import json

from transformer_cli.config.schema import Config
from transformer_cli.errors import Interrupted
from transformer_cli.runs.record import Environment
from transformer_cli.signals import deferred_signals
from transformer_cli.tasks.data import check_same_data, training_data
from transformer_cli.tasks.vocabulary import vocabulary_from_bytes
from transformer_cli.training.checkpoint import Progress
from transformer_cli.training.hardware import set_up_hardware
from transformer_cli.training.learner import Learner
from transformer_cli.training.loop import Diverged, Loop
from transformer_cli.training.processes import LostRank, Processes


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


def brief_followers(learner: Learner, progress: Progress, environment: Environment) -> None:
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
