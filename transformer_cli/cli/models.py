"""From a command's MODEL argument to a loaded model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from transformer_cli.config.recipe import Recipe, find_config
from transformer_cli.config.settings import Settings
from transformer_cli.data.examples import Example
from transformer_cli.data.kinds import prepare, settings_for, task_for, task_of
from transformer_cli.data.task import SplitName, Task
from transformer_cli.decoding.options import Search
from transformer_cli.errors import InputError, command_line, excerpt
from transformer_cli.runs.exports import is_export, refuse_export
from transformer_cli.runs.folder import Run
from transformer_cli.runs.lookup import NoRunError, find_run, names_a_folder, recipe_of
from transformer_cli.runs.parents import ParentRun
from transformer_cli.views.console import note, note_lost_tricks

if TYPE_CHECKING:
    from transformer_cli.decoding.frontend import Frontend
    from transformer_cli.decoding.translator import Translator


@dataclass(frozen=True)
class ChosenModel:
    """A run, or a recipe for fresh weights. With both, the run lends its vocabulary."""

    run: Run | None
    untrained: Recipe | None
    remarks: Sequence[str] = ()
    step: int | None = None

    @property
    def settings(self) -> Settings:
        return settings_for(self.untrained) if self.untrained else self._run.settings

    @property
    def task(self) -> Task:
        return task_for(self.untrained) if self.untrained else task_of(self._run.config.task)

    def examples(self, split: SplitName, count: int | None) -> list[Example]:
        return self.task.examples(split, count, self.run.record.data_digests if self.run else {})

    def check(self, search: Search) -> None:
        for option, is_given in [
            ("--temperature", search.temperature),
            ("--no-cache", not search.cache),
        ]:
            if is_given and self.run:
                refuse_export(self.run.path, option)

    def load_any(self, device: str, search: Search, shows_logprobs: bool) -> "Frontend":
        """For that search alone, on whichever engine suits the folder."""
        needs_logprobs = shows_logprobs or search.beam > 1 or bool(search.temperature)
        if not (self.run and is_export(self.run.path)):
            from transformer_cli.fast.generator import use_fast_generator

            translator = self.load(device)
            use_fast_generator(translator.model, needs_logprobs)
            return translator
        if self.step is not None:
            refuse_export(self.run.path, "--step")
        from transformer_cli.decoding.engine import Exported

        note(f"Using {self.run.path}, on CTranslate2.")
        return Exported(self.run, device, needs_logprobs)

    def load(self, device: str) -> "Translator":
        from transformer_cli.decoding.translator import Translator

        if not self.untrained:
            translator = Translator.of_run(self._run, device, self.step)
            note(_with_remarks(f"Using {self._run.path}", self.remarks))
        else:
            if self.run:
                config = self.run.config_with(self.untrained.overrides)
                codec, lengths = self.run.read_codec(), self.run.record.lengths
            else:
                data = prepare(self.untrained)
                config, codec, lengths = data.config, data.codec, data.lengths
            translator = Translator.untrained(config, codec, lengths, device)
            note("Using fresh, untrained weights.")
        note_lost_tricks(translator.lost_tricks)
        return translator

    @property
    def _run(self) -> Run:
        assert self.run, "without a recipe there is a run"
        return self.run


def choose_model(
    model: str,
    overrides: Sequence[str] | None,
    untrained: bool,
    step: int | None = None,
    needs_run: bool = True,
) -> ChosenModel:
    """Needs no torch. Without `needs_run`, a config that has no run gets fresh weights."""
    overrides = overrides or []
    if untrained and step is not None:
        raise InputError("Give --untrained or --step, not both.")
    if not untrained:
        try:
            run, remarks = find_run(model, overrides)
            remarks += [] if step is None else [f"the snapshot of step {step:,}"]
            return ChosenModel(run, None, remarks, step)
        except NoRunError:
            if needs_run or step is not None:
                raise
    recipe = recipe_of(model, overrides)
    settings_for(recipe)  # checks it
    if names_a_folder(model) and not any(key.startswith("task.") for key in recipe.layers[-1]):
        return ChosenModel(Run.open(Path(model)).as_finished(), recipe)
    return ChosenModel(None, recipe)


def choose_parent(model: str | None) -> ParentRun | None:
    if not model:
        return None
    parent = ParentRun.find(model)
    note(_with_remarks(f"Starting from {parent.run.path}", parent.remarks))
    return parent


def _with_remarks(statement: str, remarks: Sequence[str]) -> str:
    return f"{statement}: {'; '.join(remarks)}." if remarks else f"{statement}."


def check_device(device: str) -> None:
    """For commands that load no model themselves. It imports torch only if it must."""
    if device not in ("auto", "cpu"):
        from transformer_cli.devices import choose_device

        choose_device(device)


def refuse_sentence_as_model(command: str, model: str, texts: Sequence[str]) -> None:
    if find_config(model) or os.path.exists(model):  # noqa: PTH110
        return
    is_path = os.sep in model or model.endswith((".yaml", ".yml"))
    if not is_path and (" " in model or model.isdigit() or not model.isascii()):
        raise InputError(
            f"{excerpt(model)} looks like a sentence. The model comes first, as in:",
            command_line(command, "copy", model, *texts),
        )
