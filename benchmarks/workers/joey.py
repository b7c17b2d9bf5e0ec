"""JoeyNMT's own trainer: `joey.py throughput`, or `joey.py race [RATE STEPS]`.

It is handed our pieces ready-made, which spares it all tokenising. It has the layers of the
common model. In the race it has the vocabulary of `multi30k`, and is validated with the clock
stopped.
"""

import ctypes
import json
import platform
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import sacrebleu
from common import COMMON_MODEL, data_of
from joeynmt.builders import WarmupExponentialDecayScheduler
from joeynmt.config import parse_global_args, set_validation_args
from joeynmt.prediction import predict, prepare
from joeynmt.training import TrainManager
from marks import BLEU, time_figure

from transformer_cli.config.schema import Config
from transformer_cli.data.splits import read_split
from transformer_cli.system.machine import M_TRIM_THRESHOLD
from transformer_cli.text.tokenizers import Tokenizer

M_MMAP_MAX = -4
RACE_TOKENS = ["task.vocab_size=10000", "task.normalize=true"]
WARM_UP_SECONDS, TIMED_SECONDS = 2, 10
BATCH_TOKENS = 2048  # with padding, which is about half
PEAK_RATE, STEPS = 3e-3, 2000
WARM_UP_SHARE, LAST_RATE_SHARE = 0.1, 0.15
FIRST_VALIDATED_SHARE, LAST_VALIDATED_SHARE, VALIDATION_STEPS = 0.8, 1.2, 200


def write_pieces(config: Config, vocabulary: Tokenizer, folder: Path) -> None:
    (folder / "vocabulary").write_text("\n".join(vocabulary.tokens[4:]) + "\n", "utf-8")
    for name in ("train", "valid"):
        examples = read_split(getattr(config.task, name), name).rows
        for side, language in enumerate(["en", "de"]):
            lines = [" ".join(vocabulary.names(vocabulary.encode(e[side]))) for e in examples]
            (folder / f"{name}.{language}").write_text("\n".join(lines) + "\n", "utf-8")


def joey_config(config: Config, folder: Path) -> dict[str, Any]:
    sizes = config.model
    stack = {
        "type": "transformer",
        "num_heads": sizes.heads,
        "embeddings": {"embedding_dim": sizes.d_model, "scale": True, "dropout": 0.0},
        "hidden_size": sizes.d_model,
        "ff_size": sizes.d_ff,
        "dropout": 0.0,  # its dropout is slow, and the race is too short to overfit
        "layer_norm": "pre",
    }
    text = {"level": "word", "voc_file": str(folder / "vocabulary")}
    return {
        "name": "benchmark",
        "model_dir": str(folder),
        "use_cuda": False,
        "data": {
            "train": str(folder / "train"),
            "dev": str(folder / "valid"),
            "src": {"lang": "en", **text},
            "trg": {"lang": "de", **text},
        },
        "model": {
            "tied_embeddings": True,
            "tied_softmax": True,
            "encoder": stack | {"num_layers": sizes.encoder_layers},
            "decoder": stack | {"num_layers": sizes.decoder_layers},
        },
        "training": {
            "optimizer": "adamw",
            "weight_decay": 0.1,  # in place of dropout
            "adam_betas": [0.9, 0.98],
            "learning_rate": 1e-5,  # for the first step
            "learning_rate_min": 1e-8,
            "scheduling": "warmupinversesquareroot",  # replaced in `main`
            "clip_grad_norm": 1.0,
            "label_smoothing": 0.1,
            "normalization": "tokens",
            "batch_type": "token",
            "batch_size": BATCH_TOKENS,
            "epochs": 1000,
            "logging_freq": 20,
            "validation_freq": VALIDATION_STEPS,
            "early_stopping_metric": "loss",
        },
        "testing": {"beam_size": 5, "beam_alpha": 1.0, "max_output_length": 45},
    }


def bleu(pieces: list[list[str]], references: list[str]) -> float:
    outputs = ["".join(row).replace("</s>", "").replace("▁", " ").strip() for row in pieces]
    return sacrebleu.corpus_bleu(outputs, [references], tokenize="none", force=True).score


def throughput(trainer: TrainManager, train: Callable[[], None]) -> dict[str, float]:
    readings = []

    def read(*_: object) -> None:
        readings.append((time.perf_counter(), trainer.stats.total_tokens))
        if len(readings) == 2:
            raise KeyboardInterrupt  # its trainer's own way to stop
        signal.alarm(TIMED_SECONDS)

    signal.signal(signal.SIGALRM, read)
    signal.alarm(WARM_UP_SECONDS)
    train()
    (began, first), (ended, last) = readings
    return {"target tokens/s": (last - first) / (ended - began)}


def race(
    trainer: TrainManager, train: Callable[[], None], score: Callable[[], float], steps: int
) -> dict[str, float]:
    figures, zero = {}, time.perf_counter()

    def validate(_: object) -> None:
        nonlocal figures, zero
        if trainer.stats.steps >= FIRST_VALIDATED_SHARE * steps:
            seconds, now = time.perf_counter() - zero, score()
            figures = time_figure(seconds, now >= BLEU)
            figures |= {"steps": trainer.stats.steps, "BLEU": now}
            print(figures, file=sys.stderr)
            if now >= BLEU or trainer.stats.steps >= LAST_VALIDATED_SHARE * steps:
                raise KeyboardInterrupt
            zero = time.perf_counter() - seconds

    trainer._validate = validate
    train()
    return figures


def main() -> None:
    if platform.libc_ver()[0] == "glibc":  # its logits are larger than our own setting covers
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    is_race = sys.argv[1] == "race"
    rate, steps = (float(sys.argv[2]), int(sys.argv[3])) if sys.argv[2:] else (PEAK_RATE, STEPS)
    ours = data_of(COMMON_MODEL, *RACE_TOKENS) if is_race else data_of(COMMON_MODEL)
    config = ours.config
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_pieces(config, ours.preprocessor.source, folder)
        args = parse_global_args(joey_config(config, folder), rank=0, mode="train")
        model, pairs, valid, _ = prepare(args, rank=0, mode="train")
        shared = {"model": model, "device": args.device, "n_gpu": 0, "autocast": args.autocast}
        trainer = TrainManager(
            **shared,
            model_dir=folder,
            rank=0,
            seed=args.seed,
            train_args=args.train,
            dev_args=set_validation_args(args.test),
        )
        # Its own schedule, built here because its builder leaves out the optimiser.
        warmup = round(WARM_UP_SHARE * steps)
        trainer.scheduler = WarmupExponentialDecayScheduler(
            trainer.optimizer, rate, steps - warmup, warmup, LAST_RATE_SHARE
        )
        references = [example.target for example in read_split(config.task.valid, "valid").rows]

        def score() -> float:
            return bleu(predict(**shared, data=valid, args=args.test)[3], references)

        train = partial(trainer.train_and_validate, pairs, valid)
        figures = race(trainer, train, score, steps) if is_race else throughput(trainer, train)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
