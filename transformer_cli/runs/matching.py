"""Whether a run is the one that a config describes.

It is if it has the same data, model code and parent, no resume has changed it, and every setting
that either of them wrote has the same value in both. Settings that neither wrote play no part,
since a release may change their defaults.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from transformer_cli.config.reading import Layer
from transformer_cli.config.recipe import Recipe, stack
from transformer_cli.config.schema import DATA_KEYS
from transformer_cli.config.settings import Settings, without_files
from transformer_cli.errors import InputError
from transformer_cli.runs.folder import Run
from transformer_cli.runs.provenance import other_code
from transformer_cli.runs.record import Origin, Parent
from transformer_cli.tasks.preparing import settings_for, task_for


@dataclass(frozen=True)
class WantedRun:
    """A config, ready to be held against runs."""

    recipe: Recipe
    settings: Settings  # every key, with `auto` where the data decides
    parent: Parent | None
    checks_files: bool  # False where the caller will compare the sentences themselves

    @classmethod
    def of(cls, recipe: Recipe, parent: Parent | None = None, checks_files: bool = True) -> Self:
        return cls(recipe, settings_for(recipe), parent, checks_files)

    @cached_property
    def origin(self) -> Origin:
        """What a run that is trained from this config records of it."""
        recipe = self.recipe
        try:
            files_digest = task_for(recipe).files_digest()
        except InputError, OSError:
            files_digest = None
        *files, options = recipe.users_layers
        return Origin(
            config=recipe.name,
            extends=recipe.extends,
            written=self._stacked(files),
            overrides=recipe.overrides,
            given=self._stacked([*files, options]),
            vars=recipe.variables,
            files_digest=files_digest,
        )

    def mismatch(self, run: Run) -> str | None:
        """Why the run is not this config's, or None if it is."""
        if run.config.task.name != self.settings["task.name"]:
            return f"its task is {run.config.task.name}"
        if changed := dict.fromkeys(change.key for change in run.history):
            return f"a resume changed {', '.join(changed)}"
        if difference := other_code(run.record) or self._other_data(run):
            return difference
        parent = run.record.parent
        # A parent that the config names is compared as a setting.
        tried = run.record.origin.given.get("train.candidates") or []
        was_tried = parent and any(_is_model(name, parent) for name in tried)
        is_named_by_config = was_tried or (not self.parent and "from" in self.settings)
        digests = self.parent and self.parent.weights_digest, parent and parent.weights_digest
        if digests[0] != digests[1] and not is_named_by_config:
            return f"it was fine-tuned from {parent.folder}" if parent else "it has no parent"
        if differing := self._differing_keys(run):
            return f"it has {', '.join(_spelled(key, run) for key in differing)}"
        return None

    def with_options_of(self, run: Run) -> Self | None:
        """If the run is this config's but for further --set options or a parent: with those."""
        ours, theirs = self.origin, run.record.origin
        if (ours.extends, ours.written) != (theirs.extends, theirs.written):
            return None
        with suppress(InputError):  # the options may not suit this config
            recipe = replace(self.recipe, overrides=[*theirs.overrides, *ours.overrides])
            wanted = self.of(recipe, run.record.parent)
            is_our_task = run.config.task.name == self.settings["task.name"]
            has_our_files = task_for(recipe).files() == task_for(self.recipe).files()
            if is_our_task and has_our_files and not wanted.mismatch(run):
                return wanted
        return None

    def unlike(self, run: Run) -> list[str]:
        """The run's settings that differ from those which the config names today."""
        # A fine-tuned run has its parent's shape, which is no difference worth telling.
        our_keys = self.recipe.written if run.record.parent else self.settings
        keys = [key for key in our_keys if self.settings.get(key) != "auto"]
        began_with = run.record.first_settings
        differing = [
            _spelled(key, run)
            for key in dict.fromkeys([*keys, *run.record.origin.given])
            if key in began_with and began_with[key] != self.settings.get(key)
        ]
        # How its files were read is no part of those settings, so the options must tell.
        further = [
            text for text in run.record.origin.overrides if text not in self.recipe.overrides
        ]
        return differing + [text for text in further if text.partition("=")[0] in DATA_KEYS]

    def _differing_keys(self, run: Run) -> list[str]:
        ours, theirs = self.origin, run.record.origin
        keys = [*ours.given, *theirs.given]
        is_alike = ours.extends == theirs.extends
        if not is_alike:  # what a shipped config sets then counts as written
            keys += without_files(self.settings if theirs.extends else self.recipe.written)

        def agree(key: str) -> bool:
            written_alike = ours.given.get(key, "auto") == theirs.given.get(key, "auto")
            same_value = self.settings.get(key) == run.record.first_settings.get(key)
            return (is_alike and written_alike) or same_value

        return [key for key in dict.fromkeys(keys) if not agree(key)]

    def _other_data(self, run: Run) -> str | None:
        ours, theirs = self.origin.files_digest, run.record.origin.files_digest
        if not self.checks_files:
            return None
        if ours is None:
            return "the config's data cannot be read"
        if theirs is None:
            return "its data cannot be checked"
        if ours == theirs or self._has_same_pairs(run):
            return None
        return "it was trained on other data, or the data has changed"

    def _has_same_pairs(self, run: Run) -> bool:
        """A spreadsheet that was saved again, or got rows with no target, has only other bytes."""
        on_our_files = run.with_files(self.settings)
        if on_our_files.task.files() != run.task.files():
            return False  # and reading a corpus for every other run would be slow
        try:
            on_our_files.task.check_unchanged()
        except InputError:
            return False
        return True

    def _stacked(self, layers: list[Layer]) -> Settings:
        """A null is kept only where it undoes what a shipped config sets."""
        stacked = stack(layers, keep_nulls=bool(self.recipe.extends))
        return without_files(self.recipe.typed(stacked))


def _is_model(name: str, parent: Parent) -> bool:
    if parent.revision:
        return name.partition("@")[0] == parent.folder.partition("@")[0]
    return Path(name).resolve() == Path(parent.folder).resolve()


def _spelled(key: str, run: Run) -> str:
    return f"{key}={run.record.first_settings.get(key, 'unset')}"
