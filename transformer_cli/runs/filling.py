"""From a half-done table to a finished one, with a model for each answer column."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from transformer_cli.config.recipe import Recipe, read_recipe
from transformer_cli.config.settings import settings_of
from transformer_cli.data.column_roles import (
    Roles,
    choose_roles,
    describe_roles,
    with_roles,
)
from transformer_cli.data.headed_table import HeadedTable, Label
from transformer_cli.data.tables.opening import JSON_SUFFIXES
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.table_output import TableSummary, Windows, write_table
from transformer_cli.decoding.tables import InputTable
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError, WorkError
from transformer_cli.results import CandidateScore
from transformer_cli.runs.files import check_destination
from transformer_cli.runs.lookup import finished_run
from transformer_cli.runs.matching import WantedRun
from transformer_cli.runs.parents import ParentModel
from transformer_cli.runs.planning import Plan, plan_new
from transformer_cli.system.files import (
    DECOMPRESSORS,
    WORKBOOK_SUFFIXES,
    content_suffix,
    file_digest,
)
from transformer_cli.system.machine import rank_and_count
from transformer_cli.tasks.preparing import task_for
from transformer_cli.tasks.text import TextTask
from transformer_cli.training.diagnosis import diagnose

if TYPE_CHECKING:
    from transformer_cli.evaluation.suspects import Suspect

SEARCH = Search(batch_size=640)  # cells are short, so batches can be large
FILLED = re.compile(r"(.*-filled)(?:-(\d+))?")


@dataclass(frozen=True)
class AnswerColumn:
    column: Label
    inputs: list[Label]
    run: str
    reused: bool  # whether a run of just these answers was already there
    held_out: int  # the answers that were scored by a model that had not seen them
    exact_match: float | None  # on those
    candidates: list[CandidateScore]
    suspects: list[Suspect]
    warning: str | None  # why the model learned nothing useful


@dataclass
class FillSummary(TableSummary):
    answers: list[AnswerColumn] = field(default_factory=list)


def table_recipe(path: Path, sheet: str | int | None, overrides: Sequence[str]) -> Recipe:
    if rank_and_count()[1] > 1:
        raise InputError("A table is filled by one process. Under torchrun, use `train`.")
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if sheet and path.suffix.lower() not in WORKBOOK_SUFFIXES:
        raise InputError(f"`sheet` is for a workbook, and {path} is none.")
    recipe = read_recipe(path, [*([f"task.train.sheet={sheet}"] if sheet else []), *overrides])
    task = task_for(recipe)
    if [Path(file).resolve() for file in task.files().get("train", [])] != [path.resolve()]:
        raise InputError(f"{path} is to be the table to fill: a workbook, or CSV, TSV or JSON.")
    return recipe


def roles_in(
    recipe: Recipe, inputs: Sequence[Label], answers: Sequence[Label]
) -> tuple[HeadedTable, list[Roles]]:
    """The recipe's training table, and what a model for each of its answer columns would read."""
    task = task_for(recipe)
    if not isinstance(task, TextTask):
        raise InputError(f"{recipe.name} has no table, so it has no columns.")
    return choose_roles(task.config.train, task.config.blank, inputs, answers)


def filled_name(path: Path) -> Path:
    """phones-filled, then phones-filled-2. No round writes over the file that it reads."""
    suffix = content_suffix(path)
    stem = Path(path.stem).stem if path.suffix.lower() in DECOMPRESSORS else path.stem
    earlier = FILLED.fullmatch(stem)
    stem = f"{earlier[1]}-{int(earlier[2] or 1) + 1}" if earlier else f"{stem}-filled"
    written = dict.fromkeys(WORKBOOK_SUFFIXES, ".xlsx") | dict.fromkeys(JSON_SUFFIXES, ".jsonl")
    return path.with_name(stem + (written | {".csv": ".csv"}).get(suffix, ".tsv"))


class Filling:
    """All is checked and planned when this is made, before any training."""

    def __init__(
        self,
        recipe: Recipe,
        to: Path | None,
        inputs: Sequence[Label],
        answers: Sequence[Label],
        parent: ParentModel | None,
    ) -> None:
        self.path = Path(recipe.name)
        self.to = to or filled_name(self.path)
        files_read = task_for(recipe).files().values()
        check_destination(self.to, [Path(file) for files in files_read for file in files])
        self.digest = file_digest(self.path)
        self.found, self.roles = roles_in(recipe, inputs, answers)
        self.plans = [self._plan(recipe, roles, parent) for roles in self.roles]
        self.found.notes[:] = dict.fromkeys(self._notes())

    def finish(
        self,
        translators: Sequence[Translator],
        decode: Callable[[InputTable, Search], Windows] = InputTable.decode,
    ) -> FillSummary:
        """Answers the other rows with the model of each plan, and writes the table."""
        if file_digest(self.path) != self.digest:  # its rows may now be in other places
            raise WorkError(f"{self.path} was saved during training. Fill it again.")
        answers = list(map(self._answer_column, self.roles, self.plans, translators, strict=True))
        tables = []
        for roles, translator, column in zip(self.roles, translators, answers, strict=True):
            expected = {suspect.line: suspect.output for suspect in column.suspects}
            read = [*roles.inputs, *roles.features]
            tables.append(InputTable(self.found, translator, read, roles.answer, expected))
        summary = write_table(tables, [decode(table, SEARCH) for table in tables], self.to)
        return FillSummary(**vars(summary), answers=answers)

    def _plan(self, recipe: Recipe, roles: Roles, parent: ParentModel | None) -> Plan:
        recipe = with_roles(recipe, self.found, roles)
        plan = plan_new(recipe, None, parent)
        wanted = WantedRun.of(recipe, plan.parent_record, checks_files=False)
        if run := finished_run(wanted, plan.data.digests):
            run = run.with_files(settings_of(plan.data.config))
            return replace(plan, run=run, folder=run.path)
        if len(self.roles) > 1:
            words = re.findall(r"\w+", str(self.found.label(roles.answer))[:40])
            return replace(plan, name="-".join([plan.name, *words]))
        return plan

    def _notes(self) -> list[str]:
        found, notes = self.found, list(self.found.notes)
        if not found.header:
            notes.append(
                f"{self.path.name} is taken to have no header. If it has one, set "
                "task.train.header to true."
            )
        for roles, plan in zip(self.roles, self.plans, strict=True):
            notes.append(describe_roles(found, roles))
            # Training reads the table again, and may word the same choice of header otherwise.
            notes += [note for note in plan.data.notes if not note.startswith(found.header_remark)]
            if plan.run and found.added:
                notes.append(
                    f"Column {found.describe(roles.answer)} has no new answers. Type your "
                    "corrections there: the added columns are not read."
                )
        return notes

    def _answer_column(self, roles: Roles, plan: Plan, translator: Translator) -> AnswerColumn:
        from transformer_cli.evaluation.suspects import stored_suspects

        run, result = translator.run, translator.result
        assert run and result
        is_held_out = run.config.task.held_out or run.config.train.folds > 1
        return AnswerColumn(
            column=self.found.label(roles.answer),
            inputs=[*map(self.found.label, roles.inputs)],
            run=str(run.path),
            reused=bool(plan.run),
            held_out=result.validation_examples if is_held_out else 0,
            exact_match=result.scores.exact_match if is_held_out else None,
            candidates=result.candidates,
            suspects=stored_suspects(translator),
            warning=diagnose(result, plan.data),
        )
