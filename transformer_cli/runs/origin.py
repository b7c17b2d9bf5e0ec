"""Where a run came from, and so whether a config describes it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from transformer_cli.config.reading import Layer
from transformer_cli.config.recipe import Recipe, stack
from transformer_cli.config.settings import Settings, differences, without_files
from transformer_cli.data.kinds import settings_for, task_for
from transformer_cli.errors import InputError
from transformer_cli.runs.folder import MECHANICAL_KEYS, Run
from transformer_cli.runs.migration import FORMER_DEFAULTS
from transformer_cli.runs.provenance import other_code
from transformer_cli.runs.record import Origin, Parent


@dataclass(frozen=True)
class Description:
    """A config, ready to be held against runs."""

    recipe: Recipe
    settings: Settings
    parent: Parent | None

    @classmethod
    def of(cls, recipe: Recipe, parent: Parent | None = None) -> Self:
        return cls(recipe, settings_for(recipe), parent)

    @cached_property
    def origin(self) -> Origin:
        recipe = self.recipe
        try:
            files_digest = task_for(recipe).files_digest()
        except (InputError, OSError):
            files_digest = None
        return Origin(
            config=recipe.name,
            extends=recipe.extends,
            written=self._own(recipe.files),
            overrides=recipe.overrides,
            given=self._own([*recipe.files, recipe.layers[-1]]),
            files_digest=files_digest,
        )

    def has_settings_of(self, run: Run) -> bool:
        """The run was started from the same words, or from words that mean the same today."""
        ours, theirs = self.origin, run.record.origin
        if not self._has_parent_of(run):
            return False
        if (ours.extends, ours.given) == (theirs.extends, theirs.given):
            return True
        differing = self._differences(run, without_files(self.settings)).keys()
        if theirs.given is None or ours.extends != theirs.extends:
            return not differing
        chosen = {key for key, value in self.settings.items() if value == "auto"}
        chosen |= {"train.patience"} - run.settings.keys()  # it goes when `last` is chosen
        return differing <= chosen - theirs.given.keys()

    def lacks_only_overrides_of(self, run: Run) -> bool:
        """The run was started from this file, with these --set options and more, or a parent."""
        ours, theirs = self.origin, run.record.origin
        asked = self._own(self.recipe.layers[-1:])
        return (ours.extends, ours.written) == (theirs.extends, theirs.written) and all(
            value in (run.settings.get(key), (theirs.given or {}).get(key, ...))
            for key, value in asked.items()
        )

    def obstacle(self, run: Run, check_files: bool = True) -> str | None:
        """Why the config cannot stand for the run, even if their settings agree."""
        theirs, files = run.record.origin.files_digest, self.origin.files_digest
        if run.config.task.name != self.settings["task.name"]:
            return f"its task is {run.config.task.name}"
        if changes := run.history:
            return f"a resume changed {', '.join(dict.fromkeys(change.key for change in changes))}"
        if difference := other_code(run.record):
            return difference
        if check_files and None in (theirs, files):
            return "its data cannot be checked" if files else "the config's data cannot be read"
        if check_files and theirs != files:
            return "it was trained on other data, or the data has changed"
        return None

    def unlike(self, run: Run) -> list[str]:
        """The run's settings that differ from those which the config names today."""
        spelled = (
            self.recipe.written if run.record.parent else self.settings
        )  # not a parent's shape
        named = {
            k: v for k, v in without_files(self.settings).items() if v != "auto" and k in spelled
        }
        theirs = run.record.origin.given or {}
        shown = named | {key: self.settings.get(key) for key in theirs}
        differing = (key for key in self._differences(run, shown) if key in shown)
        return [f"{key}={run.settings[key]}" for key in differing if key in run.settings]

    def why_not(self, run: Run, check_files: bool = True) -> str:
        if obstacle := self.obstacle(run, check_files):
            return obstacle
        if not self._has_parent_of(run):
            return (
                f"it was fine-tuned from {run.record.parent.folder}"
                if run.record.parent
                else "it has no parent"
            )
        if unlike := self.unlike(run):
            return f"it has {', '.join(unlike)}"
        return "it was started from other lines" if run.record.result else "it is unfinished"

    def _has_parent_of(self, run: Run) -> bool:
        ours, theirs = (
            parent and parent.weights_digest for parent in (self.parent, run.record.parent)
        )
        return ours == theirs

    def _differences(self, run: Run, settings: Settings) -> dict[str, str]:
        theirs = without_files(run.settings)
        theirs |= {key: run.record.first_settings[key] for key in MECHANICAL_KEYS}
        if run.record.origin.given is None:
            former = FORMER_DEFAULTS.get(run.config.task.name, {}) | {"task.held_out": False}
            for key in former.keys() - self.recipe.written.keys():
                if key in settings and theirs.get(key) == former[key]:
                    theirs[key] = settings[key]
        return differences(settings, theirs)

    def _own(self, layers: list[Layer]) -> Settings:
        """A null is kept only where it undoes what a shipped config sets."""
        own = stack(layers, keep_nulls=bool(self.recipe.extends))
        return without_files(self.recipe.typed(own))
