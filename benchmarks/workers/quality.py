"""Trains `multi30k` into a folder and scores it: `quality.py RUN`."""

import json
import subprocess
import sys
from typing import Any


def run(*arguments: str) -> Any:
    command = [sys.executable, "-m", "transformer_cli", *arguments]
    return json.loads(subprocess.check_output([*command, "--device", "cpu", "--format", "json"]))


if __name__ == "__main__":
    summary = run("train", "multi30k", "--out", sys.argv[1])
    figures = {"training, s": summary["train_seconds"]}
    for split in ("valid", "test"):
        scores = run("evaluate", sys.argv[1], "--split", split, "--beam", "5")
        figures[f"{split} BLEU"] = scores["bleu"]
    print(json.dumps(figures))
