"""Kills training with SIGKILL at random moments, and checks that a resume loses nothing.

Each trial starts a run, kills it, resumes it, and compares its weights and metrics, byte for
byte, with those of a run that was never stopped. A third of the kills wait for a save to begin,
and a third for a validation.

    python scripts/kill_and_resume.py --kills 50
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path
from random import Random

SMALL = ["model.d_model=32", "model.d_ff=64", "model.encoder_layers=1", "model.decoder_layers=1"]
COMMON = [*SMALL, "model.dropout=0.1", "train.checkpoint_every=3", "train.eval_examples=8"]
VALIDATING = "validating"  # a file that exists while a validation is under way
COMPARED = ["model.safetensors", "metrics.jsonl"]

# Children are forked from a process that has imported torch, which saves seconds on each.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["transformer_cli.cli.app", "transformer_cli.runs.training"])


def run_program(arguments: list[str], log: Path) -> None:
    from transformer_cli.cli.app import main
    from transformer_cli.training.validation import Validator

    def marked(validator: Validator, validate=Validator.validate):
        log.with_name(VALIDATING).touch()
        try:
            return validate(validator)
        finally:
            log.with_name(VALIDATING).unlink()

    Validator.validate = marked
    with log.open("ab") as stream:
        os.dup2(stream.fileno(), sys.stdout.fileno())
        os.dup2(stream.fileno(), sys.stderr.fileno())
    sys.argv[1:] = [*arguments, "--device", "cpu", "--format", "json"]
    main()


def start(arguments: list[str], log: Path) -> multiprocessing.process.BaseProcess:
    process = processes.Process(target=run_program, args=(arguments, log))
    process.start()
    return process


def finish(arguments: list[str], log: Path) -> None:
    process = start(arguments, log)
    process.join()
    if process.exitcode:
        sys.exit(f"{arguments} failed:\n{log.read_text()[-2000:]}")


def wait_for(path: Path, process: multiprocessing.process.BaseProcess) -> None:
    while not path.exists() and process.is_alive():
        time.sleep(0.0002)


def train_arguments(task: str, folder: Path, threads: int) -> list[str]:
    config, settings = "copy", ["train.steps=30", "train.eval_every=7"]
    if task == "text":
        from transformer_cli.config.shipped import data_path

        pairs = data_path("shipped:numbers/train.tsv").read_bytes().splitlines(keepends=True)
        (folder / "pairs.tsv").write_bytes(b"".join(pairs[:100]))
        (folder / "text.yaml").write_text("task: {name: text, train: pairs.tsv, held_out: true}")
        config, settings = str(folder / "text.yaml"), ["train.epochs=3", "train.batch_size=11"]
    settings += [*COMMON, f"train.threads={threads}"]
    return ["train", config, *(word for setting in settings for word in ("--set", setting))]


def try_task(task: str, kills: int, threads: int, folder: Path, random: Random) -> bool:
    train, log, unbroken = train_arguments(task, folder, threads), folder / "log", folder / "whole"
    process = start([*train, "--out", str(unbroken)], log)
    wait_for(unbroken, process)
    began = time.monotonic()
    process.join()
    duration = time.monotonic() - began
    killed = during_saves = during_validations = equal = 0
    while killed < kills:
        run = Path(tempfile.mkdtemp(dir=folder)) / "run"
        process = start([*train, "--out", str(run)], log)
        wait_for(run, process)
        time.sleep(random.uniform(0, duration))
        if killed % 3 == 0:
            wait_for(run / "checkpoint.safetensors.partial", process)
        elif killed % 3 == 1:
            wait_for(folder / VALIDATING, process)
        process.kill()
        process.join()
        if process.exitcode == 0:  # it finished first, so this was no trial
            duration *= 0.9
            continue
        killed += 1
        during_saves += any(run.glob("*.partial"))
        during_validations += (folder / VALIDATING).exists()
        (folder / VALIDATING).unlink(missing_ok=True)
        began = (run / "run.json").exists()
        finish(["train", "--resume", str(run)] if began else [*train, "--out", str(run)], log)
        equal += all((run / n).read_bytes() == (unbroken / n).read_bytes() for n in COMPARED)
    print(
        f"{task}: {killed} kills, {during_saves} during a save, "
        f"{during_validations} during a validation, {equal} ended identical"
    )
    return equal == kills


def main() -> None:
    parser = argparse.ArgumentParser(description="Kill training at random and resume it.")
    parser.add_argument("--kills", type=int, default=50, help="for each task")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    passed = True
    for task in ("copy", "text"):
        with tempfile.TemporaryDirectory() as folder:
            random = Random(options.seed)
            passed &= try_task(task, options.kills, options.threads, Path(folder), random)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
