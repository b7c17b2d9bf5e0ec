"""Two commands at once, with the default threads and with one each: `neighbours.py RUN`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = [sys.executable, "-m", "transformer_cli"]
TEST_SET = Path("data/multi30k/tok/test2016.en").resolve()


def seconds_for(arguments: list[object], copies: int, environment: dict[str, str]) -> float:
    command = [*PROGRAM, *map(str, arguments), "--device", "cpu"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        processes = [
            subprocess.Popen(command, cwd=folder, env=os.environ | environment, **quiet)
            for _ in range(copies)
        ]
        if any([process.wait() for process in processes]):  # noqa: C419 (waits for them all)
            sys.exit(f"{command} failed.")
        return time.perf_counter() - began


if __name__ == "__main__":
    decode = ["decode", Path(sys.argv[1]).resolve(), "--input", TEST_SET, "--format", "plain"]
    figures = {}
    for name, arguments in [("train reverse", ["train", "reverse"]), ("decode", decode)]:
        figures[f"{name}, alone, s"] = seconds_for(arguments, 1, {})
        figures[f"{name}, two at once, s"] = seconds_for(arguments, 2, {})
        one_thread = seconds_for(arguments, 2, {"OMP_NUM_THREADS": "1"})
        figures[f"{name}, two at once with one thread each, s"] = one_thread
    print(json.dumps(figures))
