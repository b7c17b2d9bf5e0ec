"""From a command's MODEL argument to a loaded model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from transformer_cli.config.loading import find_config
from transformer_cli.config.schema import Config
from transformer_cli.config.settings import differences, settings_of
from transformer_cli.errors import InputError, command_line, excerpt
from transformer_cli.runs.folder import Run
from transformer_cli.runs.lookup import NoRunError, config_of, find_run, names_a_folder
from transformer_cli.views.console import note

if TYPE_CHECKING:
    from transformer_cli.decoding.translator import Translator


@dataclass(frozen=True)
class ChosenModel:
    config: Config
    run: Run | None
    untrained: bool

    def load(self, device: str) -> "Translator":
        from transformer_cli.decoding.loading import load_run, load_untrained

        if self.untrained or not self.run:
            translator = load_untrained(self.config, device, self.run)
            note("Using fresh, untrained weights.")
            return translator
        translator = load_run(self.run, device)
        if self.run.record.result:
            note(f"Using {self.run.path}.")
        else:
            note(f"Using the last checkpoint of {self.run.path}, which is unfinished.")
        return translator


def choose_model(
    model: str, overrides: Sequence[str] | None, untrained: bool, needs_run: bool = True
) -> ChosenModel:
    """Needs no torch. Without `needs_run`, a config that has no run gets fresh weights."""
    overrides = overrides or []
    if not untrained:
        try:
            run = find_run(model, overrides)
            return ChosenModel(run.config, run, False)
        except NoRunError:
            if needs_run:
                raise
    config = config_of(model, overrides)
    if names_a_folder(model):
        run = Run.open(Path(model))
        changed = differences(settings_of(run.config), settings_of(config))
        if not any(key.startswith("task.") for key in changed):
            return ChosenModel(config, run, True)
    return ChosenModel(config, None, True)


def check_device(device: str) -> None:
    """For commands that load no model themselves. It imports torch only if it must."""
    if device not in ("auto", "cpu"):
        from transformer_cli.decoding.devices import choose_device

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
