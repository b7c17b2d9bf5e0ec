"""T5-small in `transformers`: `t5_peer.py tune|decode fp32|bf16 [NAME=VALUE ...]`.

Tuning is with PEFT, in a bare loop, since `Trainer` only adds to the time. As ours does, it has
batches of like lengths, no dropout, and frozen weights that are cast once.
"""

import json
import sys
import time
from ast import literal_eval
from random import Random

import torch
from t5_task import MARK, MODEL, PAIRS, PREFIX, texts_to_decode, training_pairs, validation_pairs
from transformers import AutoTokenizer, T5ForConditionalGeneration

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
ATTENTION = {"fp32": "sdpa", "bf16": "eager"}  # the faster on a CPU
# The best of those tried. `up` multiplies the rate of the B matrices, as LoRA+ does.
# `wide` keeps the adapters in fp32, which costs a cast of every layer's input.
BEST = {
    "rank": 16,
    "alpha": 64,
    "rate": 0.003,
    "up": 1,
    "batch": 16,
    "warmup": 4,
    "wide": False,
    "scaled": False,
}

tokenizer = AutoTokenizer.from_pretrained(MODEL)


def batches_of(examples: list[tuple[str, str]], size: int) -> list[dict[str, torch.Tensor]]:
    def width(pair: tuple[str, str]) -> int:
        return max(len(tokenizer.encode(PREFIX + pair[0])), len(tokenizer.encode(pair[1])))

    examples, batches = sorted(examples, key=width), []
    for start in range(0, len(examples), size):
        sources, targets = zip(*examples[start : start + size], strict=True)
        sources = [PREFIX + source for source in sources]
        batch = tokenizer(sources, text_target=list(targets), padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        batches.append(dict(batch))
    return batches


def tuned(count: int, precision: str, settings: dict) -> tuple[torch.nn.Module, float]:
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(0)
    model = T5ForConditionalGeneration.from_pretrained(
        MODEL, dropout_rate=0.0, dtype=DTYPES[precision], attn_implementation=ATTENTION[precision]
    )
    lora = LoraConfig(r=settings["rank"], lora_alpha=settings["alpha"], target_modules="all-linear")
    if settings["scaled"]:
        lora.alpha_pattern = {
            name: settings["alpha"] * part.weight.float().norm(dim=1).mean().item()
            for name, part in model.named_modules()
            if isinstance(part, torch.nn.Linear) and name != "lm_head"
        }
    model = get_peft_model(model, lora, autocast_adapter_dtype=settings["wide"]).train()
    down, up = ([p for n, p in model.named_parameters() if f"lora_{k}" in n] for k in "AB")
    groups = [{"params": down}, {"params": up, "lr": settings["rate"] * settings["up"]}]
    optimizer = torch.optim.AdamW(groups, settings["rate"], (0.9, 0.98), weight_decay=0, fused=True)
    batches = batches_of(training_pairs(count), settings["batch"])
    Random(1).shuffle(batches)
    steps, warmup = len(batches), settings["warmup"]
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda done: min((done + 1) / warmup, (steps - done) / (steps + 1 - warmup))
    )

    began = time.perf_counter()
    for batch in batches:
        model(**batch, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(down + up, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return model.eval(), time.perf_counter() - began


@torch.inference_mode()
def validation_loss(model: torch.nn.Module) -> float:
    total = tokens = 0.0
    for batch in batches_of(validation_pairs(), 32):
        logits, labels = model(**batch, use_cache=False).logits.float(), batch["labels"]
        total += torch.nn.functional.cross_entropy(logits.mT, labels, reduction="sum").item()
        tokens += (labels >= 0).sum().item()
    return total / tokens


def tune(
    precision: str, fewest: int = 0, most: int = PAIRS[-1], **changes: float
) -> dict[str, float]:
    for count in [count for count in PAIRS if fewest <= count <= most]:
        model, seconds = tuned(count, precision, BEST | changes)
        loss = validation_loss(model)
        print(changes, count, f"{seconds:.1f} s, loss {loss:.4f}", file=sys.stderr)
        if loss <= MARK:
            break
    return {"training, s": seconds, "pairs": count, "loss": loss}


@torch.inference_mode()
def decode(precision: str, sizes: tuple[int, ...] = (64, 128)) -> dict[str, float]:
    """Its figure is that of its fastest batch size."""
    model = T5ForConditionalGeneration.from_pretrained(MODEL, dtype=DTYPES[precision]).eval()
    texts, figures = texts_to_decode(), {}
    texts.sort(key=lambda text: len(tokenizer.encode(text)))
    for name, beam in [("greedy, s", 1), ("beam 5, s", 5)]:
        for size in sizes:
            began, size = time.perf_counter(), size if beam == 1 else size // 2
            for start in range(0, len(texts), size):
                batch = tokenizer(texts[start : start + size], padding=True, return_tensors="pt")
                found = model.generate(
                    **batch,
                    num_beams=beam,
                    max_new_tokens=2 * batch.input_ids.size(1) + 10,
                    **({"early_stopping": True} if beam > 1 else {}),
                )
                tokenizer.batch_decode(found, skip_special_tokens=True)
            seconds = time.perf_counter() - began
            print(name, size, f"{seconds:.1f}", file=sys.stderr)
            figures[name] = min(seconds, figures.get(name, seconds))
    return figures


if __name__ == "__main__":
    work, precision, *assignments = sys.argv[1:]
    options = {name: literal_eval(value) for name, value in (a.split("=") for a in assignments)}
    print(json.dumps({"tune": tune, "decode": decode}[work](precision, **options)))
