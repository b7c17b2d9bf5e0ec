"""From a command's MODEL argument to a loaded model."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from transformer_cli.config.recipe import Recipe, find_config
from transformer_cli.config.settings import Settings
from transformer_cli.data.examples import Example
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError, command_line, excerpt, without_tricks
from transformer_cli.pretrained.hub import is_pretrained
from transformer_cli.runs.files import is_export
from transformer_cli.runs.folder import Run
from transformer_cli.runs.loading import open_translator, untrained_translator
from transformer_cli.runs.lookup import NoRunError, config_of, find_run, names_a_folder, open_folder
from transformer_cli.runs.parents import ParentModel
from transformer_cli.runs.provenance import require_plugins
from transformer_cli.tasks.preparing import prepare, settings_for, task_for
from transformer_cli.tasks.task import SplitName, Task, examples_for
from transformer_cli.views.console import note


@dataclass(frozen=True)
class ChosenModel:
    """A run, or a recipe for fresh weights. With both, the run lends its vocabulary.

    Choosing needs no torch, so a mistake in a command is met before the wait for that.
    """

    name: str
    run: Run | None
    untrained: Recipe | None
    remarks: Sequence[str] = ()
    step: int | None = None
    member: int | None = None

    @property
    def settings(self) -> Settings:
        return settings_for(self.untrained) if self.untrained else self._run.settings

    @property
    def task(self) -> Task:
        return self.run.task if self.run else task_for(self._recipe)

    def files_read(self) -> list[Path]:
        data = [Path(path) for paths in self.task.files().values() for path in paths]
        return [Path(self.name), *data]

    def examples(self, split: SplitName, count: int | None) -> list[Example]:
        member = (
            self.run.record.exported_member if self.run and self.member is None else self.member
        )
        return examples_for(self.task, split, count, member)

    def alone(self, purpose: str) -> Self:
        """For looking inside: of an ensemble, the first member unless another was asked for."""
        if not self.run:
            return self
        self.run.require_weights(purpose)
        is_ensemble = self.run.config.train.ensemble_size > 1
        return replace(self, member=0) if is_ensemble and self.member is None else self

    def load(self, device: str, needs_logprobs: bool = True) -> Translator:
        if self.untrained:
            translator = self._load_untrained(device)
            note("Using fresh, untrained weights.")
        else:
            translator = open_translator(self._run, device, self.step, self.member, needs_logprobs)
            engine = ", on CTranslate2" if is_export(self._run.path) else ""
            note(_with_remarks(f"Using {self._run.path}{engine}", self._all_remarks(translator)))
        if lost := translator.backend.lost_tricks():
            note(without_tricks(lost))
        return translator

    def _load_untrained(self, device: str) -> Translator:
        if self.run:
            config = self.run.config_with(self._recipe.overrides)
            preprocessor, lengths = self.run.read_preprocessor(), self.run.record.lengths
            return untrained_translator(config, preprocessor, lengths, device)
        parent = ParentModel.of(self._recipe, None)
        data = prepare(self._recipe, parent.inheritance if parent else None)
        return untrained_translator(data.config, data.preprocessor, data.lengths, device)

    def _all_remarks(self, translator: Translator) -> list[str]:
        remarks = list(self.remarks)
        if self.step is not None:
            remarks.append(f"the snapshot of step {self.step:,}")
        if self.member is not None and (size := translator.config.train.ensemble_size) > 1:
            remarks.append(f"member {self.member} alone (--member picks from 0 to {size - 1})")
        return remarks

    @property
    def _run(self) -> Run:
        assert self.run, "without a recipe there is a run"
        return self.run

    @property
    def _recipe(self) -> Recipe:
        assert self.untrained, "without a run there is a recipe"
        return self.untrained


def choose_model(
    model: str,
    overrides: Sequence[str] | None,
    untrained: bool = False,
    step: int | None = None,
    member: int | None = None,
    needs_run: bool = True,
) -> ChosenModel:
    """Without `needs_run`, a config that has no run gets fresh weights."""
    overrides = overrides or []
    needs_weights = step is not None or member is not None
    if untrained and needs_weights:
        raise InputError(
            f"Give --untrained or {'--member' if step is None else '--step'}, not both."
        )
    if not untrained:
        try:
            run, remarks = find_run(model, overrides)
            return ChosenModel(model, run, None, remarks, step, member)
        except NoRunError:
            if needs_run or needs_weights:
                raise
    if is_pretrained(model):
        lender: Run | None = find_run(model)[0]
    else:
        lender = open_folder(Path(model)) if names_a_folder(model) else None
    if lender:
        require_plugins(lender.record, lender.path)
    recipe = lender.recipe_with(overrides) if lender else config_of(model, overrides)
    settings_for(recipe)  # checks it
    has_other_task = any(key.startswith("task.") for key in recipe.layers[-1])
    return ChosenModel(model, None if has_other_task else lender, recipe)


@contextmanager
def loaded(
    chosen: ChosenModel,
    device: str,
    without_heads: Sequence[str] | None,
    needs_logprobs: bool = True,
) -> Iterator[Translator]:
    """With those heads switched off."""
    if not without_heads:
        yield chosen.load(device, needs_logprobs)
        return
    translator = chosen.alone("`without_head`").load(device)
    from transformer_cli.inspection import heads

    with heads.without_heads(translator, without_heads) as changed:
        yield changed


def one_input(translator: Translator, text: str, features: str | None) -> str:
    [line] = translator.preprocessor.columns.with_features([text], [features] if features else [])
    return line


def choose_parent(recipe: Recipe, model: str | None) -> ParentModel | None:
    if parent := ParentModel.of(recipe, model):
        note(parent.announcement)
    return parent


def _with_remarks(statement: str, remarks: Sequence[str]) -> str:
    return f"{statement}: {'; '.join(remarks)}." if remarks else f"{statement}."


def check_device(device: str) -> None:
    """For commands that load no model themselves. It imports torch only if it must."""
    if device not in ("auto", "cpu"):
        from transformer_cli.system.devices import choose_device

        choose_device(device)


def refuse_sentence_as_model(command: str, model: str, texts: Sequence[str]) -> None:
    if is_pretrained(model) or find_config(model) or os.path.exists(model):  # noqa: PTH110
        return
    is_path = os.sep in model or model.endswith((".yaml", ".yml"))
    if not is_path and (" " in model or model.isdigit() or not model.isascii()):
        raise InputError(
            f"{excerpt(model)} looks like a sentence. The model comes first, as in:",
            command_line(command, "copy", model, *texts),
        )


def require_one_sentence(command: str, model: str, text: str) -> None:
    refuse_sentence_as_model(command, model, [])
    if not text.strip():
        raise InputError("Give a sentence, as in:", command_line(command, "copy", "3 1 4"))
