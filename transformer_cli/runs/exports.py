"""An exported folder: CTranslate2's own files, the vocabulary, and a copy of the run's record."""

from pathlib import Path
from typing import Any

from transformer_cli.config.settings import config_from
from transformer_cli.errors import InputError
from transformer_cli.files import copy_atomically, write_atomically
from transformer_cli.runs.folder import VOCABULARY, Run
from transformer_cli.runs.record import Record, Stored

MANIFEST = "export.json"


class Manifest(Stored):
    settings: dict[str, Any]
    record: Record


def is_export(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def refuse_export(path: Path, what: str) -> None:
    if is_export(path):
        raise InputError(f"{what} needs the run itself, and {path} is an export for CTranslate2.")


def open_export(path: Path) -> Run:
    try:
        manifest = Manifest.model_validate_json((path / MANIFEST).read_bytes())
    except ValueError:
        raise InputError(f"{path / MANIFEST} is damaged. Export the run again.") from None
    return Run(path, path, config_from(manifest.settings, str(path)), manifest.record)


def write_manifest(run: Run, folder: Path) -> None:
    copy_atomically(run.store / VOCABULARY, folder / VOCABULARY)
    manifest = Manifest(settings=run.settings, record=run.record)
    write_atomically(folder / MANIFEST, manifest.model_dump_json(indent=2).encode())
