"""Whole commands on a small input and on one ten times as large: `width.py RUN`.

RUN is a Multi30k model that can be exported. The inputs are its sentences, and phone numbers.
"""

import json
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from random import Random

PROGRAM = [sys.executable, "-m", "transformer_cli"]
MULTI30K = Path("data/multi30k/tok").resolve()


def seconds_for(*arguments: object, folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run([*PROGRAM, *map(str, arguments)], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def lines_of(name: str, count: int) -> list[str]:
    return list(islice(cycle((MULTI30K / name).read_text("utf-8").splitlines()), count))


def write_inputs(folder: Path, times: int) -> None:
    random = Random(0)
    numbers = [str(random.randrange(10**9, 10**10)) for _ in range(1000 * times)]
    files = {
        "test.en": lines_of("test2016.en", 200 * times),
        "test.de": lines_of("test2016.de", 200 * times),
        "pairs.tsv": map(
            "{}\t{}".format,
            *(lines_of(f"train.{side}", 2900 * times) for side in ("en", "de")),
            strict=True,
        ),
        "phones.tsv": [f"{n}\t({n[:3]}) {n[3:6]}-{n[6:]}" for n in numbers[:20]],
        "phones.txt": numbers,
        "phones.csv": ["id,phone", *(f"{row},{number}" for row, number in enumerate(numbers))],
    }
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def commands(run: Path, times: int) -> dict[str, list[object]]:
    """In order: some use what an earlier one wrote."""
    sentence = " ".join(" ".join(lines_of("test2016.en", 10)).split()[: 8 * times])
    aligned = ["--source", "test.en", "--reference", "test.de"]
    table = ["decode", "phones.tsv", "--input", "phones.csv", "--column", "phone", "--to"]
    return {
        "train --dry-run": ["train", "pairs.tsv", "--dry-run"],
        "decode": ["decode", run, "--input", "test.en", "--format", "plain"],
        "decode --beam 5": ["decode", run, "--input", "test.en", "--format", "plain", "--beam", 5],
        "evaluate": ["evaluate", run, *aligned],
        "score": ["score", run, *aligned, "--format", "json"],
        "decode one sentence": ["decode", run, sentence],
        "explain": ["explain", run, sentence],
        "inspect-attention": ["inspect-attention", run, sentence],
        "report": ["report", run, *lines_of("test2016.en", 2 * times)],
        "export": ["export", run, "--to", "exported"],
        "decode an export": ["decode", "exported", "--input", "test.en", "--format", "plain"],
        "train 20 examples": ["train", "phones.tsv"],
        "decode lines with folds": [
            "decode",
            "phones.tsv",
            "--input",
            "phones.txt",
            "--format",
            "plain",
        ],
        "decode to CSV": [*table, "out.csv"],
        "decode to Excel": [*table, "out.xlsx"],
        "sweep": ["sweep", "copy", "--seeds", times, "--set", "train.steps=2", "--jobs", 2],
        "compare": ["compare", "runs/copy-sweep", "--split", "test"],
    }


def main() -> None:
    figures = {}
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            write_inputs(Path(scratch), times)
            for name, command in commands(Path(sys.argv[1]).resolve(), times).items():
                figures[f"{name} × {times}, s"] = seconds_for(*command, folder=Path(scratch))
    print(json.dumps(dict(sorted(figures.items()))))


if __name__ == "__main__":
    main()
