"""How time and memory grow with the input: `scale.py train|decode TIMES RUN`.

`train` takes TIMES × Multi30k, and `decode` takes TIMES × 10,000 lines.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from transformer_cli.config.recipe import read_recipe
from transformer_cli.data.splits import read_split
from transformer_cli.tasks.preparing import task_for

# Not from `common`, which would add torch to this process's peak memory.
COMMON_MODEL = Path(__file__).parent.parent / "common-model.yaml"
STEPS = 30


def distinct_pairs() -> Iterator[tuple[str, str]]:
    """The training pairs again and again, with their words rotated further each time round."""
    examples = read_split(task_for(read_recipe(COMMON_MODEL)).config.train, "train")
    for turn in count():
        for example in examples:
            source, target = (text.split() for text in example[:2])
            yield " ".join(source[turn:] + source[:turn]), " ".join(target[turn:] + target[:turn])


def run(*arguments: object, output: int) -> tuple[float, bytes]:
    command = [sys.executable, "-m", "transformer_cli", *map(str, arguments), "--device", "cpu"]
    began = time.perf_counter()
    result = subprocess.run([*command, "--format", "json"], check=True, stdout=output)
    return time.perf_counter() - began, result.stdout


def main() -> None:
    work, times, model = sys.argv[1], int(sys.argv[2]), sys.argv[3]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.tsv")
        if work == "train":
            lines = ["\t".join(pair) for pair in islice(distinct_pairs(), times * 29_000)]
        else:
            # The same lines again, because rotated ones would get longer outputs.
            lines = [source for source, _ in islice(distinct_pairs(), 10_000)] * times
        path.write_text("\n".join(lines) + "\n", "utf-8")
        if work == "train":
            settings = [f"task.train={path}", f"train.steps={STEPS}", "train.eval_examples=1"]
            options = [word for setting in settings for word in ("--set", setting)]
            seconds, out = run(
                "train", COMMON_MODEL, *options, "--out", f"{folder}/run", output=subprocess.PIPE
            )
            training = json.loads(out)["train_seconds"]
            figures = {
                "before the first step, s": seconds - training,
                "a step, s": training / STEPS,
            }
        else:
            seconds, _ = run("decode", model, "--input", path, output=subprocess.DEVNULL)
            figures = {"whole process, s": seconds}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
