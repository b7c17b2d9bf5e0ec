"""Weights kept along a run, to watch it learn."""

from pathlib import Path

from transformer_cli.errors import InputError
from transformer_cli.runs.folder import Run

SNAPSHOTS = "snapshots"


def snapshot_steps(count: int, steps: int) -> set[int]:
    """Evenly spaced, from the fresh weights to the last."""
    return {round(index * steps / max(1, count - 1)) for index in range(count)}


def snapshot_path(run: Run, step: int) -> Path:
    return run.path / SNAPSHOTS / f"{step}.safetensors"


def stored_steps(run: Run) -> list[int]:
    """Of a finished run, only those up to its end: later ones belong to an extension."""
    steps = sorted(
        int(p.stem) for p in (run.path / SNAPSHOTS).glob("*.safetensors") if p.stem.isdecimal()
    )
    return [step for step in steps if not run.record.result or step <= run.record.result.steps]


def existing_snapshot(run: Run, step: int) -> Path:
    if step in (steps := stored_steps(run)):
        return snapshot_path(run, step)
    if steps:
        raise InputError(
            f"{run.path} has snapshots of steps {', '.join(map(str, steps))}, not {step}."
        )
    raise InputError(f"{run.path} has no snapshots. Train with --set train.snapshots=5.")


def drop_snapshots_after(run: Run, step: int) -> None:
    for path in (run.path / SNAPSHOTS).glob("*.safetensors"):
        if path.stem.isdecimal() and int(path.stem) > step:
            path.unlink()
