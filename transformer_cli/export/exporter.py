"""Exports a run. The folder appears only once the engine has agreed with the run."""

import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from transformer_cli.decoding.backend import Backend, Hypothesis, Request
from transformer_cli.decoding.ctranslate2_backend import CTranslate2Backend
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError, WorkError
from transformer_cli.export.converter import convert
from transformer_cli.runs.exports import open_export, write_manifest
from transformer_cli.runs.files import MANIFEST
from transformer_cli.system.files import rename
from transformer_cli.text.preprocessor import Source
from transformer_cli.text.tokenizers import RESERVED

SAMPLES = 100
LEAST_AGREEMENT = 0.95  # rounding may turn a near-tie


@dataclass(frozen=True)
class Export:
    folder: str
    precision: str
    bytes: int
    compared: int  # sentences, decoded greedily by both
    equal: int
    member: int | None  # of an ensemble. If so, these are the validation scores:
    scores: dict[str, float]
    ensemble_scores: dict[str, float]


def export_run(translator: Translator, step: int | None, folder: Path, precision: str) -> Export:
    """`translator` has a single model. `folder` must be missing or empty."""
    assert translator.run
    asked_for_words = any(key.endswith("tokenizer") for key in translator.run.record.origin.given)
    if translator.preprocessor.has_rare_words and not asked_for_words:
        kind = translator.preprocessor.target.kind
        key = f"target_tokenizer={kind}" if kind in ("word", "label") else "source_tokenizer=word"
        raise InputError(
            "The model has labels or words that fewer than three pairs have, and an export would "
            f"list them. If they are not private, train again with --set task.{key}."
        )
    requests = translator.requests(_sample_sources(translator), Search())
    expected = _greedy_outputs(translator.backend, requests)

    place = folder.resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    # A folder that exists is filled, not replaced: it may be a mount point, or the working folder.
    beside = place if place.exists() else place.parent
    with tempfile.TemporaryDirectory(dir=beside, prefix=".export") as scratch:
        draft = Path(scratch, "model")
        # Quantising changes outputs, so the conversion itself is always judged in float32.
        for kind in dict.fromkeys(["float32", precision]):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            write_manifest(translator.run, translator.member, step, draft, folder)
            convert(translator, draft, kind)
            engine = CTranslate2Backend(open_export(draft), translator.preprocessor, "cpu")
            found = _greedy_outputs(engine, requests)
            if kind == "float32":
                _check_agreement(expected, found)
        _move_into_place(draft, place)
    size = sum(path.stat().st_size for path in place.iterdir())
    equal = sum(ours.ids == theirs.ids for ours, theirs in zip(expected, found, strict=True))
    # A snapshot has no recorded scores.
    alone, together = _scores_beside_the_ensemble(translator) if step is None else ({}, {})
    member = translator.member
    return Export(str(folder), precision, size, len(requests), equal, member, alone, together)


def _scores_beside_the_ensemble(
    translator: Translator,
) -> tuple[dict[str, float], dict[str, float]]:
    result = translator.run and translator.run.record.result
    if not result or translator.member is None:
        return {}, {}
    member_scores = result.member_scores[translator.member]
    alone = {name: getattr(member_scores, name) for name in result.telling_scores}
    together = {name: getattr(result.scores, name) for name in result.telling_scores}
    return alone, together


def _greedy_outputs(backend: Backend, requests: Sequence[Request]) -> list[Hypothesis]:
    return [hypotheses[0] for hypotheses in backend.search(requests, Search())]


def _check_agreement(expected: Sequence[Hypothesis], found: Sequence[Hypothesis]) -> None:
    def agree(ours: Hypothesis, theirs: Hypothesis) -> bool:
        is_close = math.isclose(ours.logprob, theirs.logprob, rel_tol=1e-3, abs_tol=1e-3)
        return ours.ids == theirs.ids and is_close

    agreeing = sum(map(agree, expected, found, strict=True))
    if agreeing < LEAST_AGREEMENT * len(expected):
        raise WorkError(
            f"CTranslate2 agrees with the run on only {agreeing} of {len(expected)} sentences, "
            "so nothing was written."
        )


def _move_into_place(draft: Path, folder: Path) -> None:
    if not folder.exists():
        rename(draft, folder)
        return
    # The manifest goes last, because it is what makes the folder an export.
    for path in sorted(draft.iterdir(), key=lambda path: path.name == MANIFEST):
        rename(path, folder / path.name)


def _sample_sources(translator: Translator) -> list[Source]:
    preprocessor = translator.preprocessor
    try:
        examples = translator.examples("valid", SAMPLES)
    except InputError:  # the run has moved away from its data
        random, ids = Random(0), range(len(RESERVED), len(preprocessor.source))
        return [Source(random.choices(ids, k=random.randint(1, 8))) for _ in range(SAMPLES)]
    lines = (preprocessor.encode_line(example.source, example.where) for example in examples)
    return [source for line in lines for source in line.sources]
