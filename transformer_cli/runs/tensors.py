"""A member's weights and checkpoints as files. Loading one never runs code.

They are fp32 safetensors, with a checksum and a note that says whose they are.
"""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from transformer_cli.errors import InputError
from transformer_cli.model.transformer import Transformer
from transformer_cli.runs.members import MemberFiles
from transformer_cli.runs.pretrained import check_frozen_weights
from transformer_cli.system.files import write_atomically
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.training.progress import Checkpoint, Progress
from transformer_cli.training.weights import Tensors, models_with

METADATA_KEY = "transformer_cli"
Note = dict[str, Any]


def save_weights(member: MemberFiles, path: Path, tensors: Tensors, **more: Any) -> None:
    note = {"run": member.run.record.fingerprint, **more}
    if member.index:
        note["member"] = member.index
    metadata = json.dumps({"note": note, "crc32": _checksum(tensors, note)})
    write_atomically(path, save(dict(tensors), {METADATA_KEY: metadata}))


def save_checkpoint(member: MemberFiles, checkpoint: Checkpoint) -> None:
    progress = checkpoint.progress.model_dump()
    save_weights(member, member.checkpoint, checkpoint.tensors, progress=progress)


def load_checkpoint(member: MemberFiles) -> Checkpoint | None:
    """None for a model that stopped before its first checkpoint, and so starts again."""
    path, record = member.checkpoint, member.run.record
    if not path.exists():
        if record.result or member.weights.exists():
            raise InputError(
                f"{path} is missing, so the run cannot be trained further. Its finished weights "
                "still decode."
            )
        has_adapters = member.run.config.train.lora_rank > 0  # fresh ones follow from the seed
        if record.parent and not (record.parent.is_pretrained and has_adapters):
            raise InputError(f"{path} is missing, and the parent's weights with it. Start anew.")
        return None
    tensors, note = _load(member, path)
    try:
        return Checkpoint(Progress.model_validate(note.get("progress")), tensors)
    except ValidationError:
        raise InputError(f"{path} is not a checkpoint.") from None


def stored_models(
    members: Sequence[MemberFiles], preprocessor: Preprocessor, step: int | None = None
) -> list[Transformer]:
    run = members[0].run
    check_frozen_weights(run)
    weights = dict(_stored_weights(member, step) for member in members)
    return models_with(weights, run.config, preprocessor, run.record.lengths)


def _stored_weights(member: MemberFiles, step: int | None) -> tuple[str, Tensors]:
    """The kept weights, or a snapshot's. An unfinished run gives those of its last checkpoint."""
    run = member.run
    path = member.weights if step is None else member.existing_snapshot(step)
    is_under_way = step is None and not run.record.result
    if is_under_way and member.checkpoint.exists():
        path = member.checkpoint
    elif is_under_way and not path.exists():
        raise InputError(f"{run.path} has no checkpoint yet. To train it:", run.resume_command)
    weights, _ = _load(member, path)
    if path == member.checkpoint:
        weights = Checkpoint(Progress(), weights).latest_weights
    return str(path), weights


def _load(member: MemberFiles, path: Path) -> tuple[dict[str, Tensor], Note]:
    if not path.is_file():
        raise InputError(f"{path} is missing.")
    try:
        with safe_open(path, framework="pt") as file:
            stored = json.loads(file.metadata()[METADATA_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        note = stored["note"]
        is_sound = stored["crc32"] == _checksum(tensors, note)
    except SafetensorError, OSError, ValueError, KeyError, TypeError:
        is_sound = False
    if not is_sound:
        raise InputError(f"{path} is damaged, or another program wrote it.")
    if (note.get("run"), note.get("member", 0)) != (member.run.record.fingerprint, member.index):
        raise InputError(f"{path} belongs to a run with other settings or data.")
    return tensors, note


def _checksum(tensors: Tensors, note: Note) -> int:
    checksum = zlib.crc32(json.dumps(note).encode())
    for name in sorted(tensors):
        content = tensors[name].detach().cpu().flatten().numpy().data.cast("B")
        checksum = zlib.crc32(content, zlib.crc32(name.encode(), checksum))
    return checksum
