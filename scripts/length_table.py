"""Prints the table in docs/experiments.md: position scheme × task × length, over three seeds.

    python scripts/length_table.py [--jobs N]

It runs one `sweep` for each task, under runs/lengths/, and so goes on where it was stopped.
"""

import statistics
import subprocess
import sys
from pathlib import Path

from transformer_cli import load

SCHEMES = ["sinusoidal", "learned", "rotary", "relative", "none"]
SHORT = ["task.max_length=10", "train.steps=300", "train.eval_every=300"]
AS_REVERSE = [
    *("train.batch_size=48", "train.clip_norm=1"),
    *("train.muon_lr=0.015", "train.muon_momentum=0.5", "train.muon_iterations=5"),
]
# Each task's settings, and the lengths to test. The first of those is the longest trained.
TASKS = {
    "copy": ([*SHORT, *AS_REVERSE], [10, 15, 100]),
    "reverse": (SHORT, [10, 15, 100]),
    "sort": (SHORT, [10, 15, 100]),
    "add": (["task.max_length=3", "train.steps=800", "train.eval_every=800"], [3, 4, 6]),
}
SAMPLES = 100


def exact_match(run: Path, length: int) -> float:
    """As `evaluate RUN --split test --lengths LENGTH --samples 100` gives it, in percent."""
    translator = load(run)
    examples = translator.task.examples_of_length("test", SAMPLES, length)
    # An output that is longer than every answer is wrong however it goes on.
    results = translator.decode([example.source for example in examples], max_length=length + 3)
    pairs = zip(results, examples, strict=True)
    return 100 * statistics.mean(result.output in example.references for result, example in pairs)


def main() -> None:
    print(f"| task | length | {' | '.join(SCHEMES)} |\n|---|---|{'---|' * len(SCHEMES)}")
    for task, (settings, lengths) in TASKS.items():
        folder = Path("runs/lengths", task)
        sweep = ["sweep", task, "--grid", f"model.positions={','.join(SCHEMES)}", "--out", folder]
        sweep += [word for setting in settings for word in ("--set", setting)]
        program = [sys.executable, "-m", "transformer_cli"]
        subprocess.run([*program, *sweep, *sys.argv[1:]], check=True, stdout=sys.stderr)
        for length in lengths:
            cells = []
            for scheme in SCHEMES:
                runs = folder.glob(f"model.positions={scheme},seed=*")
                scores = [exact_match(run, length) for run in runs]
                cells.append(f"{statistics.mean(scores):.0f} ± {statistics.stdev(scores):.0f}")
            mark = " (trained)" if length == lengths[0] else ""
            print(f"| {task} | {length}{mark} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
