"""Preparing for hallucination to swap forms of one thing, which text/forms.py finds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from transformer_cli.data.lengths import measure_lengths
from transformer_cli.tasks.auto_tokens import FEW_PAIRS
from transformer_cli.tasks.task import Choice, TrainingData
from transformer_cli.tasks.text import TextTask
from transformer_cli.text.copying import with_both_cases
from transformer_cli.text.forms import Swap, Texts, find_swaps, glossaries_for, swapped
from transformer_cli.text.glossaries import Glossary
from transformer_cli.text.hallucination import texts_of
from transformer_cli.text.pairs import Pair, Row, evenly_spaced
from transformer_cli.text.preprocessor import Preprocessor

SAMPLE = 30  # pairs enough to show what swapping makes of them
STEPS_PER_ROW = 10
MOST_STEPS = 5000


def uses_glossary(task: TextTask, rows: Sequence[Row]) -> bool:
    """Only a pointer learns the rest of it, which held-out rows may not show."""
    if not task.glossary or len(rows) > FEW_PAIRS:
        return False
    return bool(find_swaps([Texts(row.source, row.target) for row in rows], [task.glossary]))


def with_forms(data: TrainingData, users: Glossary | None) -> TrainingData:
    """With the glossaries that its pairs use, and room for the forms that the pairs lack."""
    preprocessor = data.preprocessor
    hallucinates = data.config.train.hallucination and data.config.model.pointer
    if not (hallucinates and preprocessor.is_shared and preprocessor.source.kind == "char"):
        return data
    pairs = _texts(data)
    glossaries = glossaries_for(pairs, users)
    swaps = find_swaps(pairs, glossaries)
    if not swaps:
        return data
    sample = evenly_spaced([*swaps], SAMPLE)
    made = [texts for pair in sample for texts in swapped(pair, swaps[pair])]
    preprocessor = _allowing(preprocessor, made)
    encoded = [Pair(*([0] * len(side) for side in texts)) for texts in made]  # for their lengths
    lengths = measure_lengths([*data.pairs, *encoded])
    return replace(data, preprocessor=preprocessor, lengths=lengths, glossaries=glossaries)


def with_steps_for_glossary(data: TrainingData, swaps: list[Swap]) -> TrainingData:
    """The model has to learn each of its rows by heart."""
    rows = max(len(swap.options) for swap in swaps)
    steps = min(STEPS_PER_ROW * rows, MOST_STEPS)
    if steps <= data.steps:
        return data
    epochs = math.ceil(steps / (data.steps_per_epoch or 1))
    train = data.config.train.model_copy(update={"epochs": epochs})
    choice = Choice({"train.epochs": epochs}, f"the glossary has {rows:,} rows to learn")
    choices = [
        choice if "train.epochs" in earlier.settings else earlier for earlier in data.choices
    ]
    return replace(data, config=data.config.model_copy(update={"train": train}), choices=choices)


def swaps_by_glossary(data: TrainingData) -> dict[str, list[Swap]]:
    by_name = defaultdict(list)
    for swaps in find_swaps(_texts(data), data.glossaries).values() if data.glossaries else ():
        for swap in swaps:
            by_name[swap.glossary.name].append(swap)
    return dict(by_name)


def _texts(data: TrainingData) -> list[Texts]:
    return [texts_of(pair, data.preprocessor.source) for pair in data.pairs]


def _allowing(preprocessor: Preprocessor, made: list[Texts]) -> Preprocessor:
    """New tokens go after the others, so the pairs keep their ids."""
    characters = {character for texts in made for character in "".join(texts)} - {"\t"}
    tokenizer = with_both_cases(preprocessor.source.with_tokens(characters))
    rows = [texts.source.split("\t")[1:] for texts in made]  # each column begins with a tab
    profiles = [
        profile.allowing([row[column] for row in rows])
        for column, profile in enumerate(preprocessor.profiles)
    ]
    of_targets = preprocessor.target_profile
    return replace(
        preprocessor,
        source=tokenizer,
        target=tokenizer,
        profiles=profiles,
        target_profile=of_targets and of_targets.allowing([texts.target for texts in made]),
        swaps_forms=True,
    )
