"""Whether a run is the one that a config describes.

It is if three things hold: nothing rules it out (`obstacle`), it has the same parent or none, and
it has the settings that the user wrote. Defaults play no part, since a release may change them.

A run records those settings twice: `written` is what the user's config files set, and `given` is
that with the --set options on top. The options are the last of a recipe's layers.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from transformer_cli.config.reading import Layer
from transformer_cli.config.recipe import Recipe, stack
from transformer_cli.config.settings import Settings, differences, without_files
from transformer_cli.errors import InputError
from transformer_cli.runs.folder import MECHANICAL_KEYS, Run
from transformer_cli.runs.migration import FORMER_DEFAULTS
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
        except (InputError, OSError):
            files_digest = None
        return Origin(
            config=recipe.name,
            extends=recipe.extends,
            written=self._stacked(recipe.own_layers[:-1]),
            overrides=recipe.overrides,
            given=self._stacked(recipe.own_layers),
            vars=recipe.variables,
            files_digest=files_digest,
        )

    def mismatch(self, run: Run) -> str | None:
        """Why the run is not this config's, or None if it is."""
        if obstacle := self.obstacle(run):
            return obstacle
        theirs = run.record.parent
        if (self.parent and self.parent.weights_digest) != (theirs and theirs.weights_digest):
            return f"it was fine-tuned from {theirs.folder}" if theirs else "it has no parent"
        if self._has_settings_of(run):
            return None
        unlike = self.unlike(run)
        return f"it has {', '.join(unlike)}" if unlike else "it was started from other lines"

    def obstacle(self, run: Run) -> str | None:
        """Why the config cannot stand for the run, whatever their settings."""
        if run.config.task.name != self.settings["task.name"]:
            return f"its task is {run.config.task.name}"
        if changed := dict.fromkeys(change.key for change in run.history):
            return f"a resume changed {', '.join(changed)}"
        return other_code(run.record) or (self._other_data(run) if self.checks_files else None)

    def is_variant(self, run: Run) -> bool:
        """The run was started from this file, with these --set options and more, or a parent."""
        ours, theirs = self.origin, run.record.origin
        if self.obstacle(run) or (ours.extends, ours.written) != (theirs.extends, theirs.written):
            return False
        options = self._stacked(self.recipe.layers[-1:])
        # An option counts if the run has that value, or was given it, as with `auto`.
        given = (theirs.given or {}).items()
        return all(
            run.settings.get(key) == own or (key, own) in given for key, own in options.items()
        )

    def unlike(self, run: Run) -> list[str]:
        """The run's settings that differ from those which the config names today."""
        # A fine-tuned run has its parent's shape, which is no difference worth telling.
        our_keys = self.recipe.written if run.record.parent else self.settings
        worth_telling = {key for key in our_keys if self.settings.get(key) != "auto"}
        worth_telling |= (run.record.origin.given or {}).keys()
        keys = [key for key in self._differing_keys(run) if key in worth_telling]
        keys = [key for key in keys if key in run.settings]
        return [f"{key}={run.settings[key]}" for key in keys]

    def _other_data(self, run: Run) -> str | None:
        ours, theirs = self.origin.files_digest, run.record.origin.files_digest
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

    def _has_settings_of(self, run: Run) -> bool:
        """The run was started from the same words, or from words that mean the same today."""
        ours, theirs = self.origin, run.record.origin
        if (ours.extends, ours.given) == (theirs.extends, theirs.given):
            return True
        differing = set(self._differing_keys(run))
        if theirs.given is None or ours.extends != theirs.extends:
            return not differing
        left_to_auto = {key for key, value in self.settings.items() if value == "auto"}
        left_to_auto |= self.settings.keys() - run.settings.keys()  # what a choice made pointless
        return differing <= left_to_auto - theirs.given.keys()

    def _differing_keys(self, run: Run) -> list[str]:
        ours, theirs = without_files(self.settings), without_files(run.settings)
        theirs |= {key: run.record.first_settings[key] for key in MECHANICAL_KEYS}
        if run.record.origin.given is None:  # format 1, whose defaults count as today's
            former = FORMER_DEFAULTS.get(run.config.task.name, {}) | {"task.held_out": False}
            for key in (former.keys() & ours.keys()) - self.recipe.written.keys():
                if theirs.get(key) == former[key]:
                    theirs[key] = ours[key]
        return list(differences(ours, theirs))

    def _stacked(self, layers: list[Layer]) -> Settings:
        """A null is kept only where it undoes what a shipped config sets."""
        own = stack(layers, keep_nulls=bool(self.recipe.extends))
        return without_files(self.recipe.typed(own))
