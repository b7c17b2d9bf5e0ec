"""Yoyodyne's training time to a fixed score: `yoyo.py TASK MODEL SEED [KEY=VALUE ...]`.

TASK is `g2p` for French pronunciation, or a language to inflect.
It is validated between epochs, with the clock stopped.
"""

import json
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

os.environ["WANDB_MODE"] = "disabled"

import lightning
import torch
from marks import INFLECTION, WORD_ERROR, time_figure
from yoyodyne import data, models

SETTINGS = {
    "transformer": {"width": 128, "hidden": 256, "layers": 2, "dropout": 0.1, "rate": 2e-3},
    "lstm": {"width": 64, "hidden": 128, "layers": 1, "dropout": 0.1, "rate": 7e-3},
}
SETTINGS["hard-attention"] = SETTINGS["pointer-generator"] = SETTINGS["lstm"]
G2P = {"batch": 64, "warmup": 0.1}
G2P_EPOCHS = {"transformer": 20, "lstm": 10}
INFLECTING = {
    "batch": 32,
    "warmup": 0.1,
    "epochs": 40,
    "dropout": 0.3,
    "rate": 4e-3,
    "validate_every": 4,
}


class Clock(lightning.Callback):
    def __init__(self, mark: float) -> None:
        self.mark, self.seconds, self.accuracy = mark, 0.0, 0.0

    @property
    def is_reached(self) -> bool:
        return round(self.accuracy, 6) >= self.mark

    def on_train_epoch_start(self, *_: object) -> None:
        self.began = time.perf_counter()

    def on_train_batch_end(self, *_: object) -> None:
        now = time.perf_counter()
        self.seconds += now - self.began
        self.began = now

    def on_validation_end(self, trainer: lightning.Trainer, _: object) -> None:
        self.accuracy = float(trainer.callback_metrics["val_accuracy"])
        print(trainer.current_epoch + 1, round(self.seconds), self.accuracy, file=sys.stderr)
        trainer.should_stop = self.is_reached


def build(kind: str, own: dict[str, Any], words: data.DataModule) -> lightning.LightningModule:
    lstm, transformer = models.modules.LSTMEncoder, models.modules.RotaryTransformerEncoder
    if words.has_features:
        transformer = models.modules.FeatureInvariantRotaryTransformerEncoder
    model, encoder = {
        "transformer": (models.RotaryTransformerModel, transformer),
        "lstm": (models.SoftAttentionLSTMModel, lstm),
        "hard-attention": (models.HardAttentionLSTMModel, lstm),
        "pointer-generator": (models.PointerGeneratorLSTMModel, lstm),
    }[kind]
    longest = words.max_source_length + words.max_features_length
    is_rotary_inflection = kind == "transformer" and words.has_features
    epochs, warmup = own["epochs"], max(1, own["warmup"] * own["epochs"])
    return model(
        source_encoder=encoder(
            embedding_size=own["width"],
            max_length=longest + 2,  # with the start and end symbols
            hidden_size=own["hidden"],
            layers=own["layers"],
            dropout=own["dropout"],
        ),
        features_encoder=words.has_features,
        embedding_size=own["width"],
        decoder_hidden_size=own["hidden"],
        decoder_layers=own["layers"],
        decoder_dropout=own["dropout"],
        label_smoothing=0.1,
        optimizer=partial(torch.optim.AdamW, lr=own["rate"], betas=(0.9, 0.98), fused=True),
        scheduler=partial(
            torch.optim.lr_scheduler.LambdaLR,
            lr_lambda=lambda done: min((done + 1) / warmup, (epochs - done) / (epochs - warmup)),
        ),
        vocab_size=words.vocab_size,
        target_vocab_size=words.target_vocab_size,
        max_source_length=words.max_source_length,
        max_features_length=words.max_features_length,
        # The rotary decoder sizes its table by this, and turns the source with it too.
        max_target_length=longest if is_rotary_inflection else words.max_target_length,
    )


def read_words(task: str, batch: int, folder: str) -> data.DataModule:
    if task == "g2p":
        train, valid = (f"data/g2p/fre_{split}.tsv" for split in ("train", "dev"))
        layout = {"target_sep": " "}
    else:
        train, valid = (f"data/inflection/{task}-{split}.tsv" for split in ("train-medium", "dev"))
        layout = {"features_col": 3, "features_sep": ";", "max_features_length": 12}
    lines = [line for name in (train, valid) for line in Path(name).read_text("utf-8").splitlines()]
    sources, targets = zip(*(line.split("\t")[:2] for line in lines), strict=True)
    targets = [target.split() if task == "g2p" else target for target in targets]
    return data.DataModule(
        model_dir=folder,
        train=train,
        val=valid,
        batch_size=batch,
        max_source_length=max(map(len, sources)) + 4,
        max_target_length=max(map(len, targets)) + 4,
        **layout,
    )


def main() -> None:
    task, kind, seed, *changes = sys.argv[1:]
    own = SETTINGS[kind] | (G2P | {"epochs": G2P_EPOCHS[kind]} if task == "g2p" else INFLECTING)
    own |= {k: json.loads(v) for k, v in (c.split("=") for c in changes)}
    lightning.seed_everything(int(seed), verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        words = read_words(task, own["batch"], folder)
        clock = Clock(1 - WORD_ERROR if task == "g2p" else INFLECTION[task])
        lightning.Trainer(
            accelerator="cpu",
            max_epochs=own["epochs"],
            gradient_clip_val=None,
            callbacks=[clock],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            check_val_every_n_epoch=own.get("validate_every", 1),
            num_sanity_val_steps=0,
        ).fit(build(kind, own, words), words)
    figures = time_figure(clock.seconds, clock.is_reached)
    print(json.dumps(figures | {"right, %": 100 * clock.accuracy}))


if __name__ == "__main__":
    main()
