"""Yoyodyne's training time to 10% word error on French: `yoyo.py MODEL SEED [KEY=VALUE ...]`.

It is validated after every epoch, with the clock stopped.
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
from marks import WORD_ERROR, time_figure
from yoyodyne import data, models

FRENCH = "data/g2p/fre_{}.tsv"
SETTINGS = {
    "transformer": {"width": 128, "hidden": 256, "layers": 2, "dropout": 0.1, "rate": 2e-3},
    "lstm": {"width": 64, "hidden": 128, "layers": 1, "dropout": 0.1, "rate": 7e-3},
}
EPOCHS = {"transformer": 20, "lstm": 10}
SHARED = {"batch": 64, "warmup": 0.1}


class Clock(lightning.Callback):
    seconds, error = 0.0, 1.0

    @property
    def is_reached(self) -> bool:
        return round(self.error, 6) <= WORD_ERROR

    def on_train_epoch_start(self, *_: object) -> None:
        self.began = time.perf_counter()

    def on_validation_start(self, *_: object) -> None:
        self.seconds += time.perf_counter() - self.began

    def on_validation_end(self, trainer: lightning.Trainer, _: object) -> None:
        self.error = 1 - float(trainer.callback_metrics["val_accuracy"])
        print(trainer.current_epoch + 1, round(self.seconds), self.error, file=sys.stderr)
        trainer.should_stop = self.is_reached


def build(kind: str, own: dict[str, Any], words: data.DataModule) -> lightning.LightningModule:
    model, encoder = {
        "transformer": (models.RotaryTransformerModel, models.modules.RotaryTransformerEncoder),
        "lstm": (models.SoftAttentionLSTMModel, models.modules.LSTMEncoder),
    }[kind]
    epochs, warmup = own["epochs"], max(1, own["warmup"] * own["epochs"])
    return model(
        source_encoder=encoder(
            embedding_size=own["width"],
            hidden_size=own["hidden"],
            layers=own["layers"],
            dropout=own["dropout"],
        ),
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
        max_target_length=words.max_target_length,
    )


def main() -> None:
    kind, seed, *changes = sys.argv[1:]
    own = SHARED | SETTINGS[kind] | {"epochs": EPOCHS[kind]}
    own |= {k: json.loads(v) for k, v in (c.split("=") for c in changes)}
    lightning.seed_everything(int(seed), verbose=False)
    rows = [
        line.split("\t") for line in Path(FRENCH.format("train")).read_text("utf-8").split("\n")
    ]
    with tempfile.TemporaryDirectory() as folder:
        words = data.DataModule(
            model_dir=folder,
            train=FRENCH.format("train"),
            val=FRENCH.format("dev"),
            target_sep=" ",
            batch_size=own["batch"],
            max_source_length=max(len(row[0]) for row in rows) + 4,
            max_target_length=max(len(row[-1].split()) for row in rows) + 4,
        )
        clock = Clock()
        lightning.Trainer(
            accelerator="cpu",
            max_epochs=own["epochs"],
            gradient_clip_val=None,
            callbacks=[clock],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        ).fit(build(kind, own, words), words)
    figures = time_figure(clock.seconds, clock.is_reached)
    print(json.dumps(figures | {"word error, %": 100 * clock.error}))


if __name__ == "__main__":
    main()
