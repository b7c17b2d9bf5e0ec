"""Measures transformer-cli beside its peers. docs/performance.md gives the method.

    make bench                      # everything
    make bench ONLY="copy decode"   # some of it

Every measurement is a fresh process. Contestants take turns, so that noise meets them alike.
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from workers.t5_task import MODEL, PREFIX

COMMON_MODEL = Path(__file__).parent / "common-model.yaml"
WORKERS = Path(__file__).parent / "workers"
PROGRAM = [sys.executable, "-m", "transformer_cli"]

ORDER = [
    *("copy", "g2p", "inflection", "multi30k"),  # time to a fixed score
    *("start", "neighbours", "throughput", "quality", "decode", "export", "cache", "width"),
    *("waits", "tricks", "t5-start", "t5-tune", "t5-decode"),
]
REPEATED = ["copy", "start", "cache", "t5-start"]  # the others take minutes, and run once
NEED_A_MODEL = ["neighbours", "decode", "export", "cache", "width"]

WAITS = ["20-easy", "20-hard", "100", "1000", "1000-easy", "8000", "fill", "fill-repeats"]
YOYODYNES_BEST = {
    "german": ("transformer", "rate=0.002"),
    "turkish": ("pointer-generator", "epochs=24"),
}

Commands = dict[str, list[str]]


def contests(peers: str, model: str, scratch: str) -> dict[str, Commands]:
    """In a command, {n} stands for the number of the repeat."""

    def ours(worker: str, *arguments: str) -> list[str]:
        return [sys.executable, str(WORKERS / worker), *arguments]

    def peer(worker: str, *arguments: str) -> list[str]:
        return [peers, str(WORKERS / worker), *arguments]

    def train(config: str) -> list[str]:
        return [*PROGRAM, "train", config, "--device", "cpu", "--out", f"{scratch}/{config}-{{n}}"]

    return {
        "start": {
            "import torch": [sys.executable, "-c", "import torch"],
            "train": train("copy"),
            "train names": train("names"),
        },
        "copy": {
            "ours": ours("copy_task.py", "ours", "{n}"),
            "x-transformers": peer("copy_task.py", "x-transformers", "{n}"),
        },
        "g2p": {
            "ours": ours("race.py", "g2p", "{n}"),
            "Yoyodyne, LSTM": peer("yoyo.py", "g2p", "lstm", "{n}"),
        },
        "inflection": {
            f"{contestant}, {language}": command
            for language, best in YOYODYNES_BEST.items()
            for contestant, command in [
                ("ours", ours("race.py", language, "{n}")),
                ("Yoyodyne", peer("yoyo.py", language, best[0], "{n}", best[1])),
            ]
        },
        "multi30k": {
            "ours": ours("race.py", "multi30k", "{n}"),
            "JoeyNMT": peer("joey.py", "race"),
        },
        "neighbours": {"ours": ours("neighbours.py", model)},
        "throughput": {
            "ours": ours("throughput.py", "ours"),
            "ours, multi30k": ours("throughput.py", "ours", "multi30k"),
            "nn.Transformer": ours("throughput.py", "torch"),
            "JoeyNMT": peer("joey.py", "throughput"),
        },
        "decode": {
            "ours": ours("decoding.py", "ours", model),
            "CTranslate2": peer("decoding.py", "ctranslate2", model),
            "Hugging Face": peer("decoding.py", "transformers", model),
        },
        "t5-start": {
            "import torch": [sys.executable, "-c", "import torch"],
            "one sentence": [*PROGRAM, "decode", f"hf:{MODEL}", f"{PREFIX}The house is small."],
        },
        **{
            f"t5-{work}": {
                f"{contestant}, {precision}": command(worker, work, precision)
                for precision in ("fp32", "bf16")
                for contestant, command, worker in [
                    ("ours", ours, "t5.py"),
                    ("Hugging Face", peer, "t5_peer.py"),
                ]
            }
            for work in ("tune", "decode")
        },
        "waits": {case: ours("waits.py", case) for case in WAITS},
        "export": {"in turns": ours("exported.py", model)},
        "cache": {"ours": ours("long_output.py", model)},
        "width": {"ours": ours("width.py", model)},
        "tricks": {"ours": ours("tricks.py")},
        "quality": {
            config: ours("quality.py", config, "{n}") for config in ("multi30k", "multi30k-best")
        },
    }


def measure(command: list[str]) -> dict[str, float]:
    """A worker's last line of output is a JSON object of figures."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        out.seek(0)
        err.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{err.read()[-3000:]}")
        last = ["", *out.read().splitlines()][-1]
    figures = json.loads(last) if last.startswith("{") else {"whole process, s": seconds}
    unit = 1 if sys.platform == "darwin" else 1024
    return figures | {"peak memory, MB": usage.ru_maxrss * unit / 1e6}


def run_contest(name: str, commands: Commands, repeats: int) -> None:
    results: dict[tuple[str, str], list[float]] = defaultdict(list)
    for repeat in range(repeats):
        for contestant, command in commands.items():
            for figure, value in measure([w.replace("{n}", str(repeat)) for w in command]).items():
                results[contestant, figure].append(value)
    print(f"\n## {name}\n\n| contestant | figure | median | range |\n|---|---|---|---|")
    for (contestant, figure), values in results.items():
        median, low, high = (f"{f(values):.5g}" for f in (statistics.median, min, max))
        print(f"| {contestant} | {figure} | {median} | {low} to {high} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure transformer-cli beside its peers.")
    parser.add_argument("only", nargs="*", help=", ".join(ORDER))
    parser.add_argument("--peers", default=".venv-peers/bin/python", help="the peers' Python")
    parser.add_argument("--model", default="runs/bench-multi30k", help="trained if missing")
    parser.add_argument("--repeats", type=int, default=3, help=f"of {', '.join(REPEATED)}")
    options = parser.parse_args()
    if unknown := set(options.only) - set(ORDER):
        parser.error(f"no contest is named {min(unknown)}; there are {', '.join(ORDER)}")
    # As installing does. Where Python writes no bytecode, every start would otherwise compile.
    compileall.compile_dir(Path(__file__).parent.parent / "transformer_cli", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        everything = contests(options.peers, options.model, scratch)
        for name in options.only or ORDER:
            if name in NEED_A_MODEL and not Path(options.model, "model.safetensors").exists():
                print(f"Training {options.model} first.", file=sys.stderr)
                measure([*PROGRAM, "train", str(COMMON_MODEL), "--out", options.model])
            run_contest(name, everything[name], options.repeats if name in REPEATED else 1)


if __name__ == "__main__":
    main()
