"""The recipes that are tried on a small table. training/choosing.py keeps the best of them.

No look at the data tells for sure which model suits it. So `auto` only guesses which to try first,
and the held-out rows decide.
"""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import Config
from transformer_cli.config.settings import Settings, settings_of, without_files
from transformer_cli.errors import InputError, excerpt
from transformer_cli.pretrained.hub import PREFIX, is_pretrained
from transformer_cli.tasks.auto_tokens import (
    AUTO,
    FEW_PAIRS,
    LABELS,
    PLAIN,
    POINTER,
    UNVARIED_POINTER,
)
from transformer_cli.tasks.task import TrainingData
from transformer_cli.tasks.text import TextTask
from transformer_cli.tasks.text_data import CANDIDATES_KEY, DESIGN_KEYS, TUNING_KEYS, has_a_design
from transformer_cli.text.pairs import evenly_spaced
from transformer_cli.text.relations import count_translations

OWN_CANDIDATES = (POINTER, LABELS, UNVARIED_POINTER, PLAIN)  # the likelier first
# With less, the pointer is much the same without it.
MUCH_HALLUCINATION = 0.4
# All candidates are scored on the same rows.
SHARED_KEYS = ("train.folds", "task.held_out", "train.eval_examples")


def listed_candidates(recipe: Recipe) -> list[str]:
    """As the config lists them, but with pretrained models last, since they take longest."""
    names = recipe.typed(recipe.written).get(CANDIDATES_KEY) or [AUTO]
    for name in names:
        if name not in (AUTO, *OWN_CANDIDATES) and not is_pretrained(name):
            raise InputError(
                f"{excerpt(name, 200)} is no candidate. They are {', '.join(OWN_CANDIDATES)}, "
                "and pretrained models, as hf:ORG/NAME or a folder."
            )
    # A folder may be named from elsewhere when the run is resumed.
    names = [str(Path(n).resolve()) if _is_model_folder(n) else n for n in names]
    return sorted(dict.fromkeys(names), key=lambda name: (is_pretrained(name), name != AUTO))


def _is_model_folder(name: str) -> bool:
    return is_pretrained(name) and not name.startswith(PREFIX)


def auto_rivals(recipe: Recipe, first: TrainingData) -> list[str]:
    """The other recipes that could suit the data of the one that `auto` put first."""
    task = first.task
    if not isinstance(task, TextTask) or len(task.commonest_targets()) > FEW_PAIRS:
        return []
    if has_a_design(recipe):
        return []
    rows = task.corpus.training
    is_translation = first.preprocessor.is_prose and count_translations(evenly_spaced(rows, 500))
    if is_translation or not has_held_out_rows(first):
        return []
    return [name for name in OWN_CANDIDATES if name != first.candidate]


def is_much_the_same(rival: TrainingData, others: Sequence[TrainingData]) -> bool:
    """As one of the others."""
    ours = rival.config
    for theirs in (other.config for other in others):
        is_alike = (ours.task, ours.model) == (theirs.task, theirs.model)
        gap = abs(ours.train.hallucination - theirs.train.hallucination)
        if is_alike and gap < MUCH_HALLUCINATION:
            return True
    return False


def has_held_out_rows(data: TrainingData) -> bool:
    return data.config.train.folds > 1 or bool(data.config.task.held_out)


def for_candidate(recipe: Recipe, name: str) -> Recipe:
    """With what the user wrote, as far as it concerns that one of the listed candidates."""
    if CANDIDATES_KEY not in recipe.written:
        return recipe
    idle: tuple[str, ...] = ()
    if is_pretrained(name):  # it brings its own shape and tokens
        idle = DESIGN_KEYS
    elif "from" not in recipe.written and any(map(is_pretrained, listed_candidates(recipe))):
        idle = TUNING_KEYS
    resets = [f"{key}=null" for key in recipe.written if key.startswith(idle)]
    return recipe.with_overrides([*resets, candidates_option([name])])


def rivals_settings(recipe: Recipe, name: str, first: Config) -> Settings:
    """All but the files, which are those of the first candidate."""
    recipe = for_candidate(recipe, name)
    settings = without_files(recipe.typed(recipe.written)) | {CANDIDATES_KEY: [name]}
    settings |= {key: value for key, value in settings_of(first).items() if key in SHARED_KEYS}
    settings.pop("from", None)
    return settings | {"from": name} if is_pretrained(name) else settings


def with_models_to_try(recipe: Recipe, models: Sequence[str]) -> Recipe:
    for model in models:
        if not is_pretrained(model):
            raise InputError(
                f"Only a pretrained model can be tried, as hf:ORG/NAME or its folder, and "
                f"{excerpt(model, 200)} is neither."
            )
    if not models:
        return recipe
    return recipe.with_overrides([candidates_option([*listed_candidates(recipe), *models])])


def candidates_option(names: Sequence[str]) -> str:
    return f"{CANDIDATES_KEY}={json.dumps(names, ensure_ascii=False)}"


def share_of_known_labels(data: TrainingData) -> float:
    """Of the scored examples, those whose target is among the rows that their model learns."""
    assert isinstance(data.task, TextTask)
    in_all = Counter(data.task.commonest_targets().values())
    in_fold = Counter((example.member, example.references[0]) for example in data.scored)
    known = 0
    for example in data.scored:
        label = example.references[0]
        unlearned = 0 if example.member is None else in_fold[example.member, label]
        known += in_all[label] > unlearned
    return known / len(data.scored)
