"""How an exception becomes a message for the user, and an exit status."""

import re
import traceback
from dataclasses import fields
from pathlib import Path

from transformer_cli.decoding.options import Search
from transformer_cli.errors import CliError, InputError, WorkError
from transformer_cli.provenance import registry
from transformer_cli.system.files import describe

OUT_OF_MEMORY_SIGNS = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
MEMORY_ADVICE = {
    "train": "Lower train.batch_size or train.batch_tokens, or raise train.accumulation, which "
    "gives the same updates in less memory. Or lower task.max_length, model.d_model or model.d_ff.",
    "decode": "Lower --batch-size, --beam or --max-length.",
    "evaluate": "Lower --batch-size, --beam or --max-length.",
}

# The library names an argument as Python does, in backticks.
ARGUMENTS = [field.name for field in fields(Search)]
ARGUMENTS += ["answer", "features", "member", "sheet", "step", "to", "without_head"]
ARGUMENTS += ["against", "head", "kind", "layer", "seeds", "trace"]
OPTIONS = {name: "--" + name.replace("_", "-") for name in ARGUMENTS}
OPTIONS |= {"cache=False": "--no-cache", "columns": "--column"}


def as_failure(error: Exception, command: str) -> CliError | None:
    """None for a fault of our own, which deserves its traceback."""
    if isinstance(error, CliError):
        error.message = re.sub(
            r"`([\w=]+)`", lambda name: OPTIONS.get(name[1], name[0]), error.message
        )
        return error
    if isinstance(error, MemoryError) or any(sign in str(error) for sign in OUT_OF_MEMORY_SIGNS):
        advice = MEMORY_ADVICE.get(command, "Use shorter text or a smaller model.")
        return WorkError(f"Out of memory. {advice}")
    if _plugin_frames(error) or Path(getattr(error, "filename", "") or "") in registry.FILES:
        return InputError("The plug-in failed:", *plugin_traceback(error))
    if isinstance(error, OSError):
        return WorkError(f"{error.filename or 'Input or output failed'}: {describe(error)}.")
    if registry.PARTS:
        error.add_note(
            "A plug-in may have returned the wrong thing. `transformer-cli check` tests it."
        )
    return None


def plugin_traceback(error: Exception) -> list[str]:
    """As the author of a plug-in needs to see it: their own lines, and the cause."""
    parts = [*traceback.format_list(_plugin_frames(error)), *traceback.format_exception_only(error)]
    return [line.removeprefix("  ") for line in "".join(parts).splitlines()]


def _plugin_frames(error: Exception) -> list[traceback.FrameSummary]:
    """Those in a plug-in, and in the files beside it."""
    folders = {file.parent for file in registry.FILES if file.is_absolute()}
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if Path(frame.filename).parent in folders]
