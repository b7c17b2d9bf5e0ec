"""The run that another is fine-tuned from. It is only ever read."""

from dataclasses import dataclass
from typing import Self

from transformer_cli.data.inheritance import Inheritance
from transformer_cli.errors import InputError
from transformer_cli.files import file_digest
from transformer_cli.runs.folder import WEIGHTS, Run
from transformer_cli.runs.lookup import find_run
from transformer_cli.runs.provenance import other_code
from transformer_cli.runs.record import Parent


@dataclass(frozen=True)
class ParentRun:
    run: Run
    record: Parent  # what the child stores of it
    inheritance: Inheritance

    @classmethod
    def find(cls, model: str) -> Self:
        run, _ = find_run(model)
        if not run.record.result or not (run.store / WEIGHTS).is_file():
            raise InputError(
                f"--from needs finished weights. To finish {run.path}:", run.resume_command
            )
        if difference := other_code(run.record):
            raise InputError(f"{run.path} cannot be fine-tuned: {difference}.")
        record = Parent(folder=str(run.path), weights_digest=file_digest(run.store / WEIGHTS))
        return cls(run, record, Inheritance(run.settings, run.read_codec(), run.record.lengths))
