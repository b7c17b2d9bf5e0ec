"""From `hf:ORG/NAME[@REVISION]`, or the name of a folder, to a model's files on this machine."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformer_cli.errors import InputError, WorkError, excerpt, first_line

PREFIX = "hf:"
CONFIG = "config.json"
TELLING_FILES = (CONFIG, "pytorch_model.bin", "spiece.model", "tokenizer.json", "vocab.json")
OUR_FILES = ("export.json", "run.json")
_PART = r"\w[\w.-]*"
_NAME = re.compile(rf"{PREFIX}((?:{_PART}/)?{_PART})(?:@({_PART}(?:/{_PART})*))?", re.ASCII)


@dataclass(frozen=True)
class Files:
    """A model's folder. One from the hub lies in the cache that Hugging Face's programs share."""

    name: str  # `hf:ORG/NAME`, or the folder's full path
    folder: Path
    revision: str | None = None  # the hub's commit

    def has(self, file: str) -> bool:
        return (self.folder / file).is_file()

    def read(self, file: str) -> bytes:
        if not self.has(file):
            raise InputError(f"{self.name} has no {file}.")
        if not (content := (self.folder / file).read_bytes()):
            raise self.damaged(file, "it is empty")
        return content

    def read_json(self, file: str) -> dict[str, Any]:
        content = self.read(file)
        try:
            return {**json.loads(content)}
        except ValueError, TypeError, RecursionError:
            raise self.damaged(file) from None

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        """Turns what a wrong or missing value in a model's files raises into a message."""
        try:
            yield
        except InputError:
            raise
        except KeyError as error:
            raise self.damaged(part, f"it lacks {excerpt(error.args[0], 80)}") from None
        except (ArithmeticError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise self.damaged(part, first_line(error)) from None

    def damaged(self, part: str, cause: str = "") -> InputError:
        remedy = f" To download it again, delete {self.folder.parents[1]}." if self.revision else ""
        cause = cause and f" ({cause})"
        return InputError(f"{part} of {self.name} is damaged{cause}.{remedy}")


def is_pretrained(name: str) -> bool:
    """Whether a MODEL is meant as one. An export has a config.json too, beside its manifest."""
    folder = Path(name)
    try:
        has_files = any((folder / file).is_file() for file in TELLING_FILES)
        is_model_folder = has_files and not any((folder / file).exists() for file in OUR_FILES)
    except OSError, ValueError:  # a sentence in a model's place may be too long for a path
        is_model_folder = False
    return name.startswith(PREFIX) or is_model_folder


def hint_for(name: str) -> str:
    """For a name that stands for nothing here, but has the form of one on the hub."""
    could_be = "/" in name and _NAME.fullmatch(PREFIX + name)
    return f" If it is a model on the hub, write {PREFIX}{name}." if could_be else ""


def files_at_hand(name: str) -> Files | None:
    """Without the network. A model from the hub stays at the commit that was first downloaded."""
    if not name.startswith(PREFIX):
        folder = Path(name).resolve()
        return Files(str(folder), folder)
    # The client would find the folder too, but importing it takes a sixth of a short command.
    from huggingface_hub.constants import HF_HUB_CACHE

    repository, revision = _parsed(name)
    home = Path(HF_HUB_CACHE, "models--" + repository.replace("/", "--"))
    reference = home / "refs" / revision
    commit = reference.read_text("utf-8") if reference.is_file() else revision
    files = Files(PREFIX + repository, home / "snapshots" / commit, commit)
    return files if files.has(CONFIG) else None


def download(name: str, wanted: list[str]) -> Files:
    """Those of the wanted files that the model has. A terminal is shown the client's progress."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    repository, revision = _parsed(name)
    try:
        with nullcontext() if sys.stderr and sys.stderr.isatty() else disable_progress_bars():
            folder = Path(snapshot_download(repository, revision=revision, allow_patterns=wanted))
    except Exception as error:  # the client passes on those of its own HTTP library too
        raise _explained(name, error) from None
    return Files(PREFIX + repository, folder, folder.name)


def _parsed(name: str) -> tuple[str, str]:
    match = _NAME.fullmatch(name)
    if not match or ".." in name or len(name) > 200:
        raise InputError(
            f"{excerpt(name, 80)} is not a model's name. Write hf:ORG/NAME or "
            "hf:ORG/NAME@REVISION, as in hf:google-t5/t5-small."
        )
    return match[1], match[2] or "main"


def _explained(name: str, error: Exception) -> InputError | WorkError:
    from huggingface_hub import errors

    cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
    if isinstance(cause, errors.GatedRepoError):
        return InputError(f"{name} asks you to accept its terms on the hub, and to log in.")
    if isinstance(cause, errors.RevisionNotFoundError):
        return InputError(f"The hub has no such revision as {name}.")
    if isinstance(cause, errors.RepositoryNotFoundError | errors.HFValidationError):
        return InputError(f"The hub has no model {name}, or it is private. Check the spelling.")
    if isinstance(cause, errors.OfflineModeIsEnabled):
        return InputError(f"{name} has not been downloaded, and HF_HUB_OFFLINE is set.")
    if isinstance(cause, errors.HfHubHTTPError):
        return WorkError(f"The hub refused {name}, with status {cause.response.status_code}.")
    return WorkError(
        f"{name} could not be downloaded ({first_line(cause or error)}). Check the network and "
        "the disk, or name a folder that holds the model."
    )
