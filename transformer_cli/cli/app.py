"""The program: its commands, and how a failure becomes a message and an exit status."""

import gc
import signal
import sys
import threading
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import Annotated, Any

import typer
from tqdm import tqdm

from transformer_cli import registry
from transformer_cli.cli import (
    check,
    compare,
    configs,
    decode,
    evaluate,
    export,
    fetch,
    inspect_attention,
    inspect_masks,
    inspect_model,
    report,
    score,
    streams,
    sweep,
    train,
)
from transformer_cli.cli.parsing import StrictCommand
from transformer_cli.cli.tracebacks import is_users, users_traceback
from transformer_cli.errors import CliError, InputError, WorkError
from transformer_cli.files import describe
from transformer_cli.plugins import load_plugins
from transformer_cli.stopping import stop_signals
from transformer_cli.views.console import show_error

OUT_OF_MEMORY_SIGNS = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
MEMORY_ADVICE = {
    "train": "Lower train.batch_size or train.batch_tokens, or raise train.accumulation, which "
    "gives the same updates in less memory. Or lower task.max_length, model.d_model or model.d_ff.",
    "decode": "Lower --batch-size, --beam or --max-length.",
    "evaluate": "Lower --batch-size, --beam or --max-length.",
}

# These are worth running with nowhere to print.
LEAVE_FILES = (train.train, sweep.sweep, fetch.fetch, report.report, export.export)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("transformer-cli"))
        raise typer.Exit


@app.callback()
def options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Train an encoder-decoder Transformer and see what it does. Start with `train`."""


def _reporting_failures(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**options: Any) -> None:
        try:
            if streams.stdout_was_closed() and command not in LEAVE_FILES:
                raise InputError("Standard output is closed, so the results would be lost.")
            load_plugins(options.get("plugins") or [])
            command(**options)
            sys.stdout.flush()
        except BrokenPipeError:
            streams.discard(sys.stdout)  # its reader has all that it wants
        except KeyboardInterrupt:
            raise typer.Exit(128 + signal.SIGINT) from None
        except typer.Exit:
            raise
        except Exception as error:
            if not (failure := _as_failure(error, command.__name__)):
                raise
            streams.flush_or_discard(sys.stdout)
            show_error(failure)
            raise typer.Exit(failure.exit_status) from None

    return run


def _as_failure(error: Exception, command: str) -> CliError | None:
    """None for a fault of our own, which deserves its traceback."""
    if isinstance(error, CliError):
        return error
    if isinstance(error, MemoryError) or any(sign in str(error) for sign in OUT_OF_MEMORY_SIGNS):
        advice = MEMORY_ADVICE.get(command, "Use shorter text or a smaller model.")
        return WorkError(f"Out of memory. {advice}")
    if is_users(error):
        return InputError("The plug-in failed:", *users_traceback(error))
    if isinstance(error, OSError):
        return WorkError(f"{error.filename or 'Input or output failed'}: {describe(error)}.")
    if registry.PARTS:
        error.add_note(
            "A plug-in may have returned the wrong thing. `transformer-cli check` tests it."
        )
    return None


for _command in (
    train.train,
    decode.decode,
    inspect_masks.inspect_masks,
    inspect_attention.inspect_attention,
    inspect_model.inspect_model,
    evaluate.evaluate,
    score.score,
    report.report,
    check.check,
    sweep.sweep,
    compare.compare,
    export.export,
    configs.configs,
    fetch.fetch,
):
    app.command(cls=StrictCommand)(_reporting_failures(_command))


def main() -> None:
    streams.set_up()
    for number in set(stop_signals()) - {signal.SIGINT}:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    tqdm.set_lock(threading.RLock())  # its default is a system semaphore, which a kill leaks
    # Importing torch makes a million lasting objects, which the collector would scan again and
    # again, and once more on the way out.
    gc.set_threshold(200_000)
    try:
        # On Windows, typer would otherwise expand the *, ?, $ and % in sentences.
        app(prog_name="transformer-cli", windows_expand_args=False)
    finally:
        gc.freeze()
