"""Taking a folder for one training process, so that no run is ever overwritten."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from transformer_cli.errors import InputError
from transformer_cli.runs import files
from transformer_cli.runs.files import LOCK, RUNS, is_run
from transformer_cli.runs.folder import Run
from transformer_cli.runs.matching import WantedRun
from transformer_cli.system.files import PARTIAL_SUFFIX, describe

BUSY = "is being trained by another process"
NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS)  # as on some network file systems
SOFT_LOCK = "train.busy"  # there, this file's presence is the lock


class Busy(InputError):
    def __init__(self, folder: Path) -> None:
        lock = folder / (SOFT_LOCK if (folder / SOFT_LOCK).exists() else LOCK)
        super().__init__(f"{folder} {BUSY}. If none is running, on any machine, remove {lock}.")


def new_folder(name: str) -> Path:
    """Makes runs/NAME, or else runs/NAME-2 and so on. Of two racing mkdirs, only one succeeds."""
    _make_folder(RUNS, exist_ok=True)
    candidates = (RUNS / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in candidates if _make_folder(path, exist_ok=False))


def check_out_folder(path: Path, wanted: WantedRun) -> Run | None:
    """The config's run at `path`, or None if a new one may start there."""
    if not is_run(path):
        if is_taken(path):
            raise InputError(f"{path} is neither an empty folder nor a run. Choose another --out.")
        return None
    run = Run.open(path)
    if cause := wanted.mismatch(run):
        raise InputError(
            f"{path} holds a run of another config: {cause}. Choose another --out, or go on with "
            "that run:",
            run.resume_command,
        )
    return run.with_files(wanted.settings)


def is_taken(path: Path) -> bool:
    is_free = not path.exists() or (path.is_dir() and _is_unused(path))
    return is_run(path) or not is_free


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system releases the lock when the process ends, however it ends."""
    _make_folder(folder, exist_ok=True)
    try:
        lock = _acquire(folder)
    except Timeout:
        raise Busy(folder) from None
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {describe(error)}.") from None
    try:
        yield
    finally:
        lock.release()


def is_locked(folder: Path) -> bool:
    if (folder / LOCK).exists() or (folder / SOFT_LOCK).exists():
        try:
            with suppress(PermissionError):
                _acquire(folder).release()
        except Timeout:
            return True
    return False


def _acquire(folder: Path) -> BaseFileLock:
    lock: BaseFileLock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        lock = SoftFileLock(folder / SOFT_LOCK, blocking=False)
        lock.acquire()
    return lock


def _is_unused(folder: Path) -> bool:
    """Empty, or left by a start that was killed before it wrote its record, which comes last."""
    names = {entry.name.removesuffix(PARTIAL_SUFFIX) for entry in folder.iterdir()}
    first_files = {files.RECORD, files.CONFIG, files.VOCABULARY, files.METRICS, files.CHECKPOINT}
    first_files |= {files.MEMBERS, files.SKETCHES, files.PAIRS, LOCK, SOFT_LOCK}
    return not names or (LOCK in names and names <= first_files)


def _make_folder(path: Path, exist_ok: bool) -> bool:
    try:
        path.mkdir(parents=True, exist_ok=exist_ok)
    except OSError as error:
        if isinstance(error, FileExistsError) and not exist_ok:
            return False
        raise InputError(f"Cannot make the folder {path}: {describe(error)}.") from None
    return True
