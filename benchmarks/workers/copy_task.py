"""Training time to 99.9% exact match on the copy task: `copy_task.py CONTESTANT SEED`.

A decaying rate needs the number of steps in advance, so each contestant trains afresh with ever
more steps. Only the training of the first model that reaches the mark is timed.
"""

import json
import sys

import torch
from common import data_of, our_trainer, timed
from marks import EXACT_MATCH

from transformer_cli.data.batches import make_batch
from transformer_cli.tasks.task import TrainingData
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import END, PAD, START
from transformer_cli.training.schedule import rate_factor
from transformer_cli.training.validation import Validator

STEPS = [25, 32, 40, 50, 60, 80, 100, 125, 160, 200, 250, 320, 400, 500, 640, 800]
PEER_RATE = 4e-3
PEER_SETTINGS = ["train.batch_size=48", "train.warmup_steps=10"]
PEER_OPTIONS = {"attn_flash": True, "ff_relu_squared": True}


def ours(data: TrainingData) -> tuple[float, float]:
    trainer = our_trainer(data)
    seconds, _ = timed(lambda: [trainer.step(step + 1) for step in range(data.steps)])
    return seconds, Validator(trainer).validate()[0].exact_match


def x_transformers(data: TrainingData) -> tuple[float, float]:
    from x_transformers import XTransformer

    config, sizes, steps = data.config, data.config.model, data.steps
    torch.manual_seed(config.seed)
    each_side = PEER_OPTIONS | {
        "num_tokens": len(data.preprocessor.source),
        "max_seq_len": data.lengths.positions + 1,
        "depth": sizes.encoder_layers,
        "heads": sizes.heads,
        "attn_dim_head": sizes.d_model // sizes.heads,
        "ff_mult": sizes.d_ff // sizes.d_model,
    }
    options = {f"{side}_{k}": v for side in ("enc", "dec") for k, v in each_side.items()}
    model = XTransformer(dim=sizes.d_model, tie_token_emb=True, ignore_index=PAD, **options)
    optimizer = torch.optim.AdamW(model.parameters(), PEER_RATE, (0.9, 0.98), fused=True)

    def tensors(pairs: list[Pair]) -> tuple[torch.Tensor, torch.Tensor]:
        batch = make_batch([Pair(p.source, [*p.target, END]) for p in pairs], torch.device("cpu"))
        return batch.source, batch.target

    def train() -> None:
        for step in range(1, steps + 1):
            source, target = tensors(data.batches(0)(step))
            optimizer.param_groups[0]["lr"] = PEER_RATE * rate_factor(config.train, step, steps)
            model(source, target, mask=source != PAD).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
            optimizer.step()
            optimizer.zero_grad()

    seconds, _ = timed(train)
    source, target = tensors(data.encoded(data.validation))
    starts, wanted = torch.full((len(source), 1), START), target[:, 1:]
    output = model.eval().generate(source, starts, wanted.size(1), source != PAD, temperature=0.0)
    return seconds, ((output == wanted) | (wanted == PAD)).all(dim=1).double().mean().item()


def main() -> None:
    contestant, seed = {"ours": ours, "x-transformers": x_transformers}[sys.argv[1]], sys.argv[2]
    for steps in STEPS:
        settings = [f"seed={seed}", f"train.steps={steps}", "train.eval_examples=2000"]
        settings += PEER_SETTINGS if contestant is x_transformers else []
        seconds, exact = contestant(data_of("copy", *settings))
        if exact >= EXACT_MATCH:
            print(json.dumps({"training to 99.9%, s": seconds, "steps": steps}))
            return
    sys.exit("The mark was never reached.")


if __name__ == "__main__":
    main()
