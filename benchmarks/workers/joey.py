"""JoeyNMT's own trainer on the common model: `joey.py throughput|quality`.

It is handed our pieces ready-made, which spares it all tokenising.
"""

import json
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import sacrebleu
from common import COMMON_MODEL, data_of
from joeynmt.builders import WarmupExponentialDecayScheduler
from joeynmt.config import parse_global_args, set_validation_args
from joeynmt.prediction import predict, prepare
from joeynmt.training import TrainManager

from transformer_cli.config.schema import Config
from transformer_cli.data.corpus import read_split
from transformer_cli.data.tokenizers import Tokenizer

SECONDS = {"throughput": 12, "quality": 600}
WARM_UP_SECONDS = 2
BATCH_TOKENS = 2048
SCHEDULE = {"peak_rate": 2e-3, "warmup": 200, "decay_length": 1000, "decay_rate": 0.2}


def write_pieces(config: Config, vocabulary: Tokenizer, folder: Path) -> None:
    (folder / "vocabulary").write_text("\n".join(vocabulary.tokens[4:]) + "\n", "utf-8")
    for name in ("train", "valid", "test"):
        examples = read_split(getattr(config.task, name), name)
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
        "dropout": 0.0,  # its dropout is slow, and ten minutes are too few to overfit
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
            "test": str(folder / "test"),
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
            "optimizer": "adam",
            "adam_betas": [0.9, 0.98],
            "learning_rate": SCHEDULE["peak_rate"] / SCHEDULE["warmup"],  # for the first step
            "learning_rate_min": 1e-8,
            "scheduling": "warmupinversesquareroot",  # replaced in `main`
            "clip_grad_norm": 1.0,
            "label_smoothing": 0.1,
            "normalization": "tokens",
            "batch_type": "token",
            "batch_size": BATCH_TOKENS,
            "epochs": 1000,
            "validation_freq": 10**9,
            "early_stopping_metric": "loss",
        },
        "testing": {"beam_size": 5, "beam_alpha": 1.0, "max_output_length": 80},
    }


def bleu(pieces: list[list[str]], references: list[str]) -> float:
    outputs = ["".join(row).replace("</s>", "").replace("▁", " ").strip() for row in pieces]
    return sacrebleu.corpus_bleu(outputs, [references], tokenize="none", force=True).score


def main() -> None:
    work, ours = sys.argv[1], data_of(COMMON_MODEL)
    config = ours.config
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_pieces(config, ours.codec.source, folder)
        args = parse_global_args(joey_config(config, folder), rank=0, mode="train")
        model, train, valid, test = prepare(args, rank=0, mode="train")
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
        trainer.scheduler = WarmupExponentialDecayScheduler(trainer.optimizer, **SCHEDULE)
        marks = []

        def mark(*_: object) -> None:
            marks.append((time.perf_counter(), trainer.stats.total_tokens))
            if len(marks) == 2:
                raise KeyboardInterrupt  # its trainer's own way to stop
            signal.alarm(SECONDS[work] - WARM_UP_SECONDS)

        signal.signal(signal.SIGALRM, mark)
        signal.alarm(WARM_UP_SECONDS)
        trainer.train_and_validate(train, valid)
        (began, first), (ended, last) = marks
        figures = {"target tokens/s": (last - first) / (ended - began)}
        if work == "quality":
            for split, data in [("valid", valid), ("test", test)]:
                pieces = predict(**shared, data=data, args=args.test)[3]
                examples = read_split(getattr(config.task, split), split)
                figures[f"{split} BLEU"] = bleu(pieces, [example.target for example in examples])
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
