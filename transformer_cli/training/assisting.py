"""Under torchrun: what rank 0 tells the other ranks, and what they do with it.

They need the training text, but not the config or the run folder.
"""

from dataclasses import asdict, replace
from typing import Any

from transformer_cli.config.settings import config_from, settings_of
from transformer_cli.data.lengths import Lengths
from transformer_cli.errors import Interrupted
from transformer_cli.system.stopping import Stop
from transformer_cli.tasks.preparing import task_of
from transformer_cli.tasks.task import TrainingData
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.training.checkpoint import Progress
from transformer_cli.training.distributed import LostRank, Ranks
from transformer_cli.training.hardware import set_up_hardware
from transformer_cli.training.trainer import Diverged, Trainer


def brief_other_ranks(trainer: Trainer, member: int) -> None:
    """On the model that is to be trained next."""
    data, ranks = trainer.data, trainer.ranks
    if ranks.count == 1:
        return
    briefing = {
        "settings": settings_of(data.config),
        "preprocessor": data.preprocessor.stored(),
        "lengths": asdict(data.lengths),
        "digests": data.digests,
        "member": member,
        "progress": trainer.progress.model_dump(),
        "precision": "bf16" if trainer.learner.is_bf16 else "fp32",
    }
    ranks.from_leader(briefing)
    for flat in trainer.state.values():
        ranks.copy_from_leader(flat)


def dismiss_other_ranks(ranks: Ranks) -> None:
    """Lets them end well, once there is no more to train."""
    ranks.from_leader(None)
    ranks.disconnect()


def assist(device: str, stop: Stop) -> int:
    """Trains beside rank 0, which reports whatever they both meet. Gives the exit status."""
    ranks, data, status = Ranks(device), None, 0
    try:
        ranks.connect()
        while not status and (briefing := ranks.from_leader()):
            data = data or _data_of(briefing, ranks)
            trainer = Trainer(data, ranks, briefing["precision"], None, stop, briefing["member"])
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


def _data_of(briefing: dict[str, Any], ranks: Ranks) -> TrainingData:
    config = config_from(briefing["settings"], "rank 0")
    task = task_of(config.task, briefing["digests"], config.train.folds)
    data = task.restore(config, Preprocessor.from_stored(briefing["preprocessor"]))
    data = replace(data, lengths=Lengths(**briefing["lengths"]))
    set_up_hardware(data, ranks)
    return data
