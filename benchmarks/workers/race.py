"""Our training time to a fixed validation score: `race.py g2p|multi30k|LANGUAGE SEED`.

A decaying rate needs the number of steps in advance, so the model is trained afresh with ever more
steps. Only the steps of the first one that reaches the mark are timed.
"""

import json
import sys

from common import data_of, our_trainer, timed
from marks import BLEU, INFLECTION, WORD_ERROR

from transformer_cli.decoding.options import Search
from transformer_cli.training.trainer import Trainer
from transformer_cli.training.validation import Validator

# A sprint needs higher rates and less regularisation than the config's full run.
SPRINT = ["model.dropout=0", "train.lr=0.01", "train.muon_momentum=0.9", "train.folds=1"]
SPRINTS = {
    "g2p": [*SPRINT, "model.d_model=64", "train.muon_lr=0.035", "train.weight_decay=0.1"],
    "multi30k": [
        *SPRINT,
        *("train.batch_tokens=1024", "train.shortlist=800", "train.average_decay=0.98"),
        *("train.muon_lr=0.012", "train.weight_decay=0.2"),
    ],
}
STEPS = {"g2p": [300, 370, 450, 550, 700, 900], "multi30k": [800, 900, 1100, 1350, 1600]}
for language in INFLECTION:
    SPRINTS[language] = [*SPRINT, f"vars.lang={language}", "train.average_decay=0.95"]
    STEPS[language] = [110, 150, 200, 270, 360, 480, 640, 850, 1100, 1500, 2000]
BEAM = Search(beam=5, length_penalty=1.25)


def reaches_mark(name: str, trainer: Trainer) -> bool:
    validator, sources = Validator(trainer), [e.source for e in trainer.data.validation]
    trainer.model.eval()
    with trainer.parameters.using(trainer.candidate):
        outputs = validator.translator.search(sources, BEAM if name == "multi30k" else Search())
    scores = validator.metrics.scores(outputs, validator.references, ["exact_match", "bleu"])
    print(trainer.data.steps, scores, file=sys.stderr)
    if name in INFLECTION:
        return round(scores["exact_match"], 6) >= INFLECTION[name]
    if name == "g2p":
        return round(1 - scores["exact_match"], 6) <= WORD_ERROR
    return scores["bleu"] >= BLEU


def train(trainer: Trainer) -> float:
    return timed(lambda: [trainer.step(step + 1) for step in range(trainer.data.steps)])[0]


def main() -> None:
    name, seed = sys.argv[1:]
    config = "inflection" if name in INFLECTION else name
    for steps in STEPS[name]:
        settings = [*SPRINTS[name], f"seed={seed}", f"train.steps={steps}"]
        trainer = our_trainer(data_of(config, *settings))
        seconds = train(trainer)
        if reaches_mark(name, trainer):
            print(json.dumps({"training, s": seconds, "steps": steps}))
            return
    sys.exit("The mark was never reached.")


if __name__ == "__main__":
    main()
