"""Exports a run. The folder appears only once the engine has agreed with the run."""

import math
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from random import Random

from transformer_cli.data.codec import Source
from transformer_cli.data.tokenizers import RESERVED
from transformer_cli.decoding.engine import Exported
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError, WorkError
from transformer_cli.exporting.converter import convert
from transformer_cli.runs.exports import open_export, write_manifest

SAMPLES = 100
LEAST_AGREEMENT = 0.95  # rounding may turn a near-tie


@dataclass(frozen=True)
class Export:
    folder: str
    precision: str
    bytes: int
    compared: int  # sentences, decoded greedily by both
    equal: int


def export_run(translator: Translator, folder: Path, precision: str) -> Export:
    """`folder` must be missing or empty."""
    assert translator.run
    sources = _sample_sources(translator)
    expected = [best for best, *_ in translator.hypotheses(sources, Search())]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export") as scratch:
        draft = Path(scratch, "model")
        # Quantising changes outputs, so the conversion itself is always judged in float32.
        for kind in dict.fromkeys(["float32", precision]):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            convert(translator, draft, kind)
            write_manifest(translator.run, draft)
            found = Exported(open_export(draft), "cpu").hypotheses(sources, Search())
            same = [(a, b) for a, (b, *_) in zip(expected, found, strict=True) if a.ids == b.ids]
            close = sum(
                math.isclose(a.logprob, b.logprob, rel_tol=1e-3, abs_tol=1e-3) for a, b in same
            )
            if kind == "float32" and close < LEAST_AGREEMENT * len(sources):
                raise WorkError(
                    f"CTranslate2 agrees with the run on only {close} of {len(sources)} sentences, "
                    "so nothing was written."
                )
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)
    size = sum(path.stat().st_size for path in folder.iterdir())
    return Export(str(folder), precision, size, len(sources), len(same))


def _sample_sources(translator: Translator) -> list[Source]:
    try:
        examples = translator.task.examples("valid", SAMPLES, translator.digests)
        return [source for e in examples for source in translator.encode(e.source, e.where)]
    except InputError:  # the run has moved away from its data
        random, ids = Random(0), range(len(RESERVED), len(translator.codec.source))
        return [Source(random.choices(ids, k=random.randint(1, 8)), {}) for _ in range(SAMPLES)]
