"""Prints the table in docs/experiments.md: how well puzzles hold past the trained length.

    python scripts/length_table.py [PUZZLE ...]

It trains `long` with three seeds, under runs/lengths/, and goes on where it was stopped.
"""

import runpy
import sys
from pathlib import Path

from transformer_cli import train

PUZZLES = [
    *("copy", "reverse", "plus-three", "repeat", "mirror", "drop-repeats", "keep-even", "stutter"),
    *("rotate", "every-other", "running-sum", "even-first"),
]
SEEDS, LENGTH, SAMPLES = range(3), 500, 100


def measure(puzzle: str, seed: int) -> tuple[float, float]:
    """The share that is exactly right, and the seconds of training."""
    folder = f"runs/lengths/{puzzle}-{seed}"
    model = train("long", {"task.name": puzzle, "seed": seed}, out=folder)
    examples = model.translator.task.examples_of_length("test", SAMPLES, LENGTH)
    scores = model.evaluate(
        sources=[example.source for example in examples],
        references=[example.references for example in examples],
        max_length=2 * LENGTH + 1,  # no right answer is longer
    )
    return scores.exact_match, model.run.record.result.train_seconds


if __name__ == "__main__":
    runpy.run_path(str(Path(__file__).parent.parent / "examples/puzzles.py"))
    print(f"| puzzle | exact at length {LENGTH}, % | longest training, s |\n|---|---|---|")
    for puzzle in sys.argv[1:] or PUZZLES:
        scores, seconds = zip(*(measure(puzzle, seed) for seed in SEEDS), strict=True)
        shown = ", ".join(f"{100 * score:.0f}" for score in scores)
        print(f"| {puzzle} | {shown} | {max(seconds):.0f} |", flush=True)
