"""The run that another is fine-tuned from. It is only ever read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from transformer_cli.config.schema import Config
from transformer_cli.data.inheritance import Inheritance
from transformer_cli.data.kinds import task_of
from transformer_cli.data.task import Digests, TrainingData
from transformer_cli.errors import InputError
from transformer_cli.files import file_digest
from transformer_cli.runs.exports import refuse_export
from transformer_cli.runs.folder import WEIGHTS, Run
from transformer_cli.runs.lookup import find_run
from transformer_cli.runs.provenance import other_code, require_plugins
from transformer_cli.runs.record import Parent


@dataclass(frozen=True)
class ParentRun:
    run: Run
    record: Parent  # what the child stores of it
    inheritance: Inheritance
    remarks: list[str]

    @classmethod
    def find(cls, model: str) -> Self:
        run, remarks = find_run(model)
        refuse_export(run.path, "--from")
        if not run.record.result or not (run.store / WEIGHTS).is_file():
            raise InputError(
                f"--from needs finished weights. To finish {run.path}:", run.resume_command
            )
        if difference := other_code(run.record):
            raise InputError(f"{run.path} cannot be fine-tuned: {difference}.")
        record = Parent(
            folder=str(run.path),
            weights_digest=file_digest(run.store / WEIGHTS),
            length_penalty=run.record.result.length_penalty,
        )
        return cls(
            run, record, Inheritance(run.settings, run.read_codec(), run.record.lengths), remarks
        )


def trained_on(
    sources: Sequence[str], config: Config, digests: Digests, parent: Parent | None
) -> list[bool] | None:
    """Whether a run or its forebears saw each source. None if their data is no longer at hand."""
    try:
        seen = task_of(config.task).trained_on(sources, config, digests)
        if not parent:
            return seen
        run = Run.open(Path(parent.folder)).as_finished()
        require_plugins(run.record, run.path)
        if file_digest(run.store / WEIGHTS) != parent.weights_digest:
            return None
    except (InputError, OSError):
        return None
    earlier = trained_on(sources, run.config, run.record.data_digests, run.record.parent)
    return earlier and [any(both) for both in zip(seen, earlier, strict=True)]


def with_parents_overlap(data: TrainingData, parent: Parent) -> TrainingData:
    seen = trained_on([example.source for example in data.validation], data.config, {}, parent)
    return replace(data, seen_in_training=None if seen is None else sum(seen))
