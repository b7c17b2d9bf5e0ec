"""Trains a Multi30k config and scores it with beam 5: `quality.py CONFIG SEED`."""

import json
import subprocess
import sys
import tempfile
import time
from typing import Any


def run(*arguments: str) -> Any:
    command = [sys.executable, "-m", "transformer_cli", *arguments]
    return json.loads(subprocess.check_output([*command, "--device", "cpu", "--format", "json"]))


def main() -> None:
    config, seed = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        run("train", config, "--set", f"seed={seed}", "--out", folder)
        figures = {"train, whole process, s": time.perf_counter() - began}
        for split in ("valid", "test"):
            scores = run("evaluate", folder, "--split", split, "--beam", "5")
            figures[f"{split} BLEU"] = scores["bleu"]
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
