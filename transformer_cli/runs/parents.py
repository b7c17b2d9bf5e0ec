"""The model that another is fine-tuned from, and which sources it and its forebears learned."""

import base64
import hashlib
import json
import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.settings import settings_of
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.pretrained.checkpoint import Checkpoint
from transformer_cli.runs.files import SKETCHES, digest_of, read_json
from transformer_cli.runs.folder import Run
from transformer_cli.runs.lookup import find_run
from transformer_cli.runs.members import members_of
from transformer_cli.runs.pretrained import PretrainedRun
from transformer_cli.runs.provenance import other_code, require_plugins
from transformer_cli.runs.record import Parent
from transformer_cli.system.files import file_digest, write_atomically
from transformer_cli.tasks.inheritance import RANK_KEY, Inheritance
from transformer_cli.text.pairs import canonical

if TYPE_CHECKING:
    from transformer_cli.model.transformer import Transformer

SKETCH_BYTES = 4  # for each source. About 3% of other texts then seem to be among them.


@dataclass(frozen=True)
class Sketch:
    """A Bloom filter of training sources: it never misses one, and cannot list them.

    A user's file changes after training, and this still tells which of its rows were learned.
    """

    bits: bytes

    @classmethod
    def of(cls, sources: Collection[str]) -> Self:
        bits = bytearray(SKETCH_BYTES * len(sources) + 1)
        for source in sources:
            byte, bit = _place_of(source, len(bits))
            bits[byte] |= bit
        return cls(bytes(bits))

    def may_hold(self, source: str) -> bool:
        byte, bit = _place_of(source, len(self.bits))
        return bool(self.bits[byte] & bit)


def _place_of(source: str, size: int) -> tuple[int, int]:
    byte, position = divmod(zlib.crc32(canonical(source).encode()) % (8 * size), 8)
    return byte, 1 << position


def write_sketches(folder: Path, sketches: Sequence[Sketch]) -> None:
    texts = [base64.b64encode(sketch.bits).decode() for sketch in sketches]
    write_atomically(folder / SKETCHES, json.dumps(texts).encode())


def _sketches_of(run: Run) -> list[Sketch]:
    """Its own and its forebears'. A run that stores none may still have its data."""
    if (run.path / SKETCHES).exists():
        return [Sketch(base64.b64decode(text)) for text in read_json(run.path / SKETCHES)]
    try:
        return [Sketch.of(run.task.commonest_targets())]
    except InputError:
        has_changed = all(path.exists() for path in run.files_read())
        return [Sketch(b"\xff")] if has_changed else []  # then any row may have been learned


@dataclass(frozen=True)
class ParentModel:
    """It is only ever read."""

    path: Path | None  # None for a model in memory
    record: Parent  # what the child stores of it
    inheritance: Inheritance
    sketches: list[Sketch]
    members: Callable[[], list[Transformer]]  # loads them, and torch, when they are needed
    remarks: Sequence[str] = ()

    @property
    def announcement(self) -> str:
        remarks = f": {'; '.join(self.remarks)}" if self.remarks else ""
        return f"Starting from {self.path}{remarks}."

    @classmethod
    def in_memory(cls, translator: Translator, sketches: list[Sketch]) -> Self:
        members, digest = translator.backend.models("`parent`"), hashlib.sha256()
        for member in members:
            for weights in member.parameters():
                digest.update(weights.detach().cpu().numpy().tobytes())
        record = Parent(folder="a model in memory", weights_digest=digest.hexdigest())
        if base := translator.config.base:
            record = record.model_copy(update={"frozen_digest": Checkpoint.find(base).digest})
        settings = settings_of(translator.config)
        inheritance = Inheritance(settings, translator.preprocessor, translator.lengths)
        return cls(None, record, inheritance, sketches, lambda: members)

    @classmethod
    def pretrained(cls, run: PretrainedRun) -> Self:
        """It has no members: training builds them from the config's `from`."""
        checkpoint = run.checkpoint
        record = Parent(
            folder=checkpoint.name,
            revision=checkpoint.files.revision,
            weights_digest=checkpoint.digest,
            frozen_digest=checkpoint.digest,
        )
        settings = {key: value for key, value in run.settings.items() if key != RANK_KEY}
        inheritance = Inheritance(settings, run.read_preprocessor(), run.record.lengths)
        return cls(run.path, record, inheritance, [], members=list)

    @classmethod
    def of(cls, recipe: Recipe, given: str | None) -> Self | None:
        """The one that is `given`, as by --from, or else the one that the recipe names."""
        written = recipe.written.get("from")
        name = given or (written.value if written else None)
        return cls.find(name) if name else None

    @classmethod
    def find(cls, model: str) -> Self:
        run, remarks = find_run(model)
        if isinstance(run, PretrainedRun):
            return cls.pretrained(run)
        run.require_weights("--from")
        if not run.record.result or not all(member.weights.is_file() for member in members_of(run)):
            message = f"--from needs finished weights. To finish {run.path}:"
            raise InputError(message, run.resume_command)
        if difference := other_code(run.record):
            raise InputError(f"{run.path} cannot be fine-tuned: {difference}.")
        preprocessor = run.read_preprocessor()

        def members() -> list[Transformer]:
            from transformer_cli.runs.tensors import stored_models

            return stored_models(members_of(run), preprocessor)

        record = Parent(
            folder=str(run.path),
            weights_digest=_weights_digest(run),
            frozen_digest=run.record.parent.frozen_digest if run.record.parent else None,
        )
        inheritance = Inheritance(run.settings, preprocessor, run.record.lengths)
        return cls(run.path, record, inheritance, _sketches_of(run), members, remarks)


def forebears_saw(parent: Parent | None, sources: Sequence[str]) -> list[bool] | None:
    """Whether any of them was trained on each source. None if their data is not at hand."""
    # What a pretrained model was trained on cannot be known, and is not held against its child.
    if not parent or parent.is_pretrained:
        return [False] * len(sources)
    try:
        run = Run.open(Path(parent.folder))
        require_plugins(run.record, run.path)
        if _weights_digest(run) != parent.weights_digest:
            return None
        seen = run.task.trained_on(sources, run.config)
    except InputError, OSError:
        return None
    earlier = forebears_saw(run.record.parent, sources)
    return earlier and [here or there for here, there in zip(seen, earlier, strict=True)]


def _weights_digest(run: Run) -> str:
    digests = [file_digest(member.weights) for member in members_of(run)]
    return digests[0] if len(digests) == 1 else digest_of(digests)
