"""The run that another is fine-tuned from. It is only ever read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from transformer_cli.config.schema import Config
from transformer_cli.data.examples import Example
from transformer_cli.errors import InputError
from transformer_cli.runs.files import digest_of
from transformer_cli.runs.folder import Run
from transformer_cli.runs.lookup import find_run
from transformer_cli.runs.members import members_of
from transformer_cli.runs.provenance import other_code, require_plugins
from transformer_cli.runs.record import Parent
from transformer_cli.system.files import file_digest
from transformer_cli.tasks.inheritance import Inheritance
from transformer_cli.tasks.preparing import task_of
from transformer_cli.tasks.task import Task, TrainingData


@dataclass(frozen=True)
class ParentRun:
    run: Run
    record: Parent  # what the child stores of it
    inheritance: Inheritance
    remarks: list[str]

    @classmethod
    def find(cls, model: str) -> Self:
        run, remarks = find_run(model)
        run.require_weights("--from")
        result = run.record.result
        if not result or not all(member.weights.is_file() for member in members_of(run)):
            message = f"--from needs finished weights. To finish {run.path}:"
            raise InputError(message, run.resume_command)
        if difference := other_code(run.record):
            raise InputError(f"{run.path} cannot be fine-tuned: {difference}.")
        record = Parent(
            folder=str(run.path),
            weights_digest=_weights_digest(run),
            length_penalty=result.length_penalty,
        )
        inheritance = Inheritance(run.settings, run.read_preprocessor(), run.record.lengths)
        return cls(run, record, inheritance, remarks)


def trained_on(
    examples: Sequence[Example], task: Task, config: Config, parent: Parent | None
) -> list[bool] | None:
    """Whether a model or its forebears saw each source. None if their data is not at hand."""
    try:
        seen = task.trained_on([example.source for example in examples], config)
        # An example that names a member is decoded by that one, which did not see it.
        seen = [own and e.member is None for own, e in zip(seen, examples, strict=True)]
        if not parent:
            return seen
        run = Run.open(Path(parent.folder))
        require_plugins(run.record, run.path)
        if _weights_digest(run) != parent.weights_digest:
            return None
    except (InputError, OSError):
        return None
    sources_alone = [example._replace(member=None) for example in examples]
    earlier = trained_on(sources_alone, run.task, run.config, run.record.parent)
    return earlier and [own or before for own, before in zip(seen, earlier, strict=True)]


def with_parents_overlap(data: TrainingData, parent: Parent) -> TrainingData:
    task = task_of(data.config.task, data.digests)
    seen = trained_on(data.scored, task, data.config, parent)
    return replace(data, seen_in_training=None if seen is None else sum(seen))


def _weights_digest(run: Run) -> str:
    digests = [file_digest(member.weights) for member in members_of(run)]
    return digests[0] if len(digests) == 1 else digest_of(digests)
