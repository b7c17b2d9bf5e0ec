"""An exception as the author of a plug-in needs to see it: their own lines, and the cause."""

import traceback
from pathlib import Path

from transformer_cli import registry


def is_users(error: Exception) -> bool:
    return bool(_own_frames(error)) or Path(getattr(error, "filename", "") or "") in registry.FILES


def users_traceback(error: Exception) -> list[str]:
    parts = [*traceback.format_list(_own_frames(error)), *traceback.format_exception_only(error)]
    return [line.removeprefix("  ") for line in "".join(parts).splitlines()]


def _own_frames(error: Exception) -> list[traceback.FrameSummary]:
    """Those in a plug-in, and in the files beside it."""
    folders = {file.parent for file in registry.FILES}
    frames = traceback.extract_tb(error.__traceback__)
    return [f for f in frames if (p := Path(f.filename)).is_absolute() and p.parent in folders]
