"""The optimiser's share of a training step, clipping included: `optimizer_share.py`."""

import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

from common import data_of, our_trainer, timed

from transformer_cli.tasks.task import TrainingData

CONFIGS = {name: [name] for name in ("numbers", "scan", "g2p", "multi30k", "multi30k-best")} | {
    "800 Icelandic words": ["g2p", "task.train=data/g2p/ice_train.tsv"],
    "800 Multi30k pairs": ["g2p", "task.train={}"],
}
WARM_UP, STEPS = 5, 40


def share(data: TrainingData) -> float:
    trainer, updates = our_trainer(data), []
    update = trainer.optimizer.step
    trainer.optimizer.step = lambda *given: updates.append(timed(partial(update, *given))[0])
    steps = [timed(partial(trainer.step, step + 1))[0] for step in range(WARM_UP + STEPS)]
    return statistics.mean(updates[WARM_UP:]) / statistics.mean(steps[WARM_UP:])


def main() -> None:
    sides = [Path(f"data/multi30k/tok/train.{side}").read_text("utf-8") for side in ("en", "de")]
    pairs = [*zip(*(side.splitlines()[:800] for side in sides), strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pairs.tsv")
        path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), "utf-8")
        shares = {
            f"{name}, %": 100 * share(data_of(*(word.format(path) for word in words)))
            for name, words in CONFIGS.items()
        }
    print(json.dumps(shares))


if __name__ == "__main__":
    main()
