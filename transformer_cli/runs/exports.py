"""An exported folder: CTranslate2's own files, the vocabulary, and the run's record.

It is meant to be handed on, so it tells nothing of the machine that made it.
"""

import json
import os
from functools import partial
from pathlib import Path

from transformer_cli.config.settings import config_from, with_paths
from transformer_cli.config.shipped import SHIPPED_PREFIX, anchor_path
from transformer_cli.errors import InputError
from transformer_cli.results import Result
from transformer_cli.runs.files import MANIFEST, parse_record, read_json, write_vocabulary
from transformer_cli.runs.folder import Run
from transformer_cli.runs.record import Origin, Record
from transformer_cli.system.files import write_atomically


def open_export(path: Path) -> Run:
    manifest = read_json(path / MANIFEST)
    try:
        record = parse_record(manifest["record"], path / MANIFEST)
        settings = with_paths(manifest["settings"], partial(anchor_path, folder=path))
    except KeyError, TypeError, AttributeError:
        raise InputError(f"{path / MANIFEST} is damaged. Export the run again.") from None
    return Run(path, path, config_from(settings, str(path)), record)


def write_manifest(
    run: Run, member: int | None, step: int | None, draft: Path, folder: Path
) -> None:
    """For the weights of that member and step. The files go in `draft`, which will be `folder`."""
    changes = {
        "vocabulary_digest": write_vocabulary(run.read_preprocessor(), draft),
        "result": _result_of(run.record.result, member) if step is None else None,
        "exported_member": member,
    }
    record = _without_paths(run.record).model_copy(update=changes)
    settings = with_paths(run.settings, partial(_seen_from, folder.resolve()))
    manifest = {"settings": settings, "record": record.model_dump(mode="json")}
    write_atomically(draft / MANIFEST, json.dumps(manifest, indent=2).encode())


def _result_of(result: Result | None, member: int | None) -> Result | None:
    if not result:
        return None
    result = result.model_copy(update={"candidates": []})  # their names may be paths
    if member is None:
        return result
    alone = {"scores": result.member_scores[member], "member_scores": [], "suspects": []}
    return result.model_copy(update=alone | {"valid": None, "baselines": None})


def _seen_from(folder: Path, name: str) -> str:
    """A path inside the project stays relative, so that `evaluate` finds the data. Others go."""
    project, path = Path.cwd().resolve(), Path(name)
    if name.startswith(SHIPPED_PREFIX):
        return name
    is_inside = folder.is_relative_to(project) and path.is_relative_to(project)
    if is_inside and project != project.parent:
        return Path(os.path.relpath(path, folder)).as_posix()
    return path.name


def _without_paths(record: Record) -> Record:
    plugins = [part.model_copy(update={"file": Path(part.file).name}) for part in record.plugins]
    parent = record.parent
    if parent and not parent.revision:
        parent = parent.model_copy(update={"folder": Path(parent.folder).name})
    settings = with_paths(record.first_settings, lambda path: Path(path).name)
    changes = {"folder": "", "origin": Origin.unknown(), "plugins": plugins, "parent": parent}
    return record.model_copy(update=changes | {"first_settings": settings, "candidate": ""})
