"""Taking a folder for one training process, so that no run is ever overwritten."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from transformer_cli.errors import InputError
from transformer_cli.files import PARTIAL_SUFFIX, describe
from transformer_cli.runs.folder import OWN_FILES, RUNS, WEIGHTS, Run, is_run
from transformer_cli.runs.origin import Description

LOCK = "train.lock"
BUSY = "is being trained by another process"


def new_folder(name: str) -> Path:
    """Makes runs/NAME, or else runs/NAME-2 and so on. Of two racing mkdirs, only one succeeds."""
    _make_folder(RUNS, exist_ok=True)
    candidates = (RUNS / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in candidates if _make_folder(path, exist_ok=False))


def check_out_folder(path: Path, description: Description) -> Run | None:
    """The config's run at `path`, or None if a new one may start there.

    The caller checks the data, by its sentences.
    """
    if is_run(path):
        run = Run.open(path).as_finished()
        if description.obstacle(run, check_files=False) or not description.has_settings_of(run):
            cause = description.why_not(run, check_files=False)
            raise InputError(
                f"{path} holds a run of another config: {cause}. Choose another --out, or go on "
                "with that run:",
                run.resume_command,
            )
        return run.with_files(description.settings)
    if path.exists() and not (path.is_dir() and _is_unused(path)):
        raise InputError(f"{path} is neither an empty folder nor a run. Choose another --out.")
    return None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system releases the lock when the process ends, however it ends."""
    _make_folder(path, exist_ok=True)
    lock = FileLock(path / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise busy(path) from None
    except OSError as error:
        raise InputError(f"Cannot write in {path}: {describe(error)}.") from None
    try:
        yield
    finally:
        lock.release()


def busy(path: Path) -> InputError:
    """On a file system without locks the file is the lock, and can outlive its process."""
    return InputError(f"{path} {BUSY}. If none is running, on any machine, remove {path / LOCK}.")


def is_locked(path: Path) -> bool:
    if not (path / LOCK).exists():
        return False
    try:
        with FileLock(path / LOCK, blocking=False):
            return False
    except Timeout:
        return True


def _is_unused(folder: Path) -> bool:
    """Empty, or left by a start that was killed before it wrote its record, which comes last."""
    names = {entry.name for entry in folder.iterdir()}
    first_files = {LOCK, *OWN_FILES} - {WEIGHTS}
    ours = {name.removesuffix(PARTIAL_SUFFIX) for name in names} <= first_files
    return not names or (ours and LOCK in names)


def _make_folder(path: Path, exist_ok: bool) -> bool:
    try:
        path.mkdir(parents=True, exist_ok=exist_ok)
    except OSError as error:
        if isinstance(error, FileExistsError) and not exist_ok:
            return False
        raise InputError(f"Cannot make the folder {path}: {describe(error)}.") from None
    return True
