"""The whole of a default `train`, or of filling a table: `waits.py CASE [CHECKOUT]`.

CHECKOUT is a folder with another version of the project, which is then timed in its place.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from common import timed

sys.path.insert(0, str(Path(__file__).parent.parent))

from irregular import name_for_an_index
from rewrites import Pair, draw, phone_number

DRAWN = {
    "20-easy": (phone_number, 20),
    "20-hard": (name_for_an_index, 20),
    "1000-easy": (phone_number, 1000),
}
CONFIGS = {
    "100": ["inflection", "--set", "vars.size=low"],
    "1000": ["inflection"],
    "8000": ["g2p"],
}
TABLE_ROWS = 100_000
DISTINCT_ROWS = {"fill": TABLE_ROWS, "fill-repeats": TABLE_ROWS // 10}


def program(*arguments: object) -> str:
    checkout = {"PYTHONPATH": sys.argv[2]} if sys.argv[2:] else {}
    command = [sys.executable, "-P", "-m", "transformer_cli", *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | checkout, text=True)


def write(path: Path, rows: list[Pair]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("source", "target"), *rows])
    return path


def train(case: str, folder: Path) -> dict[str, float]:
    if case in DRAWN:
        examples, tests = draw(*DRAWN[case], 200, seed=0)
        test = write(folder / "test.csv", tests)
        config = [write(folder / "pairs.csv", examples), "--set", f"task.test={test}"]
    else:
        config = [*CONFIGS[case], "--set", "task.valid=null"]
    run = folder / "run"
    seconds, _ = timed(lambda: program("train", *config, "--device", "cpu", "--out", run))
    beam = 5 if case == "8000" else 1
    scores = program("evaluate", run, "--split", "test", "--beam", beam, "--format", "json")
    return {"train, s": seconds, "right, %": 100 * json.loads(scores)["exact_match"]}


def fill(case: str, folder: Path) -> dict[str, float]:
    """Twenty rows have answers. Training is left out of the time, since `fill` finds the run."""
    random = Random(0)
    examples, _ = draw(phone_number, 20, 0, seed=0)
    distinct = [phone_number(random) for _ in range(DISTINCT_ROWS[case])]
    wanted = random.sample(distinct * (TABLE_ROWS // len(distinct)), TABLE_ROWS)
    table = write(folder / "table.csv", examples + [(source, "") for source, _ in wanted])
    os.chdir(folder)
    program("train", table)
    out = folder / "out.tsv"
    command = ["decode", "runs/table", "--input", table] if sys.argv[2:] else ["fill", table]
    seconds, _ = timed(lambda: program(*command, "--to", out))
    rows = csv.DictReader(out.read_text("utf-8").splitlines(), delimiter="\t")
    outputs = [row["output"] for row in rows][len(examples) :]
    right = sum(output == target for output, (_, target) in zip(outputs, wanted, strict=True))
    return {"answering, s": seconds, "right, %": 100 * right / TABLE_ROWS}


if __name__ == "__main__":
    case = sys.argv[1]
    with tempfile.TemporaryDirectory() as name:
        print(json.dumps((fill if case in DISTINCT_ROWS else train)(case, Path(name))))
