"""Our side of the T5 contests: `t5.py tune|decode fp32|bf16 [KEY=VALUE ...]`."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import our_trainer, timed
from t5_task import MARK, MODEL, PAIRS, PREFIX, texts_to_decode, training_pairs, validation_pairs

from transformer_cli import load
from transformer_cli.config.recipe import read_recipe
from transformer_cli.evaluation.likelihood import mean_loss
from transformer_cli.runs.parents import ParentModel
from transformer_cli.tasks.preparing import prepare
from transformer_cli.training.trainer import Trainer
from transformer_cli.training.validation import translator_of

# A sprint sees each pair once, as the peer's does.
SPRINT = ["train.epochs=1", "train.batch_tokens=448"]


def written(pairs: list[tuple[str, str]], path: Path) -> Path:
    rows = (json.dumps({"source": source, "target": target}) for source, target in pairs)
    path.write_text("\n".join(rows))
    return path


def train(trainer: Trainer) -> None:
    for step in range(trainer.data.steps):
        trainer.step(step + 1)


def tune(precision: str, *overrides: str, counts: list[int] = PAIRS) -> dict[str, float]:
    parent = ParentModel.find(f"hf:{MODEL}").inheritance
    settings = [f"task.prefix={PREFIX}", f"train.precision={precision}", *SPRINT, *overrides]
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            valid = written(validation_pairs(), Path(folder, "valid.jsonl"))
            file = written(training_pairs(count), Path(folder, "train.jsonl"))
            data = prepare(read_recipe(file, [*settings, f"task.valid={valid}"]), parent)
        trainer = our_trainer(data)
        seconds, _ = timed(partial(train, trainer))
        translator = translator_of(data, [trainer.model.eval()], trainer.tricks)
        loss = mean_loss(translator, data.validation)
        print(overrides, count, f"{seconds:.1f} s, loss {loss:.4f}", file=sys.stderr)
        if loss <= MARK:
            break
    return {"training, s": seconds, "pairs": count, "loss": loss}


def decode(precision: str) -> dict[str, float]:
    model, texts = load(f"hf:{MODEL}", "cpu"), texts_to_decode()
    return {
        name: timed(partial(model.decode, texts, beam=beam, bf16=precision == "bf16"))[0]
        for name, beam in [("greedy, s", 1), ("beam 5, s", 5)]
    }


if __name__ == "__main__":
    print(json.dumps({"tune": tune, "decode": decode}[sys.argv[1]](*sys.argv[2:])))
