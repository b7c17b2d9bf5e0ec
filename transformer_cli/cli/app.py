"""The program: its commands, and what happens before and after each."""

import gc
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import Annotated, Any

import typer
from tqdm import tqdm

from transformer_cli.cli import (
    check,
    compare,
    configs,
    decode,
    evaluate,
    explain,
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
from transformer_cli.cli.failures import as_failure
from transformer_cli.cli.parsing import StrictCommand
from transformer_cli.errors import InputError
from transformer_cli.plugins.loading import load_plugins
from transformer_cli.system.machine import collect_garbage_rarely
from transformer_cli.system.stopping import stop_signals
from transformer_cli.views.console import note, show_error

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
            leaves_files = command in LEAVE_FILES or options.get("to")
            if streams.stdout_was_closed() and not leaves_files:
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
            if not (failure := as_failure(error, command.__name__)):
                raise
            streams.flush_or_discard(sys.stdout)
            show_error(failure)
            raise typer.Exit(failure.exit_status) from None

    return run


for _command in (
    train.train,
    decode.decode,
    inspect_masks.inspect_masks,
    inspect_attention.inspect_attention,
    inspect_model.inspect_model,
    explain.explain,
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
    warnings.showwarning = lambda message, *_, **__: note(str(message))  # without its source line
    for number in set(stop_signals()) - {signal.SIGINT}:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    tqdm.set_lock(threading.RLock())  # its default is a system semaphore, which a kill leaks
    collect_garbage_rarely()
    try:
        # On Windows, typer would otherwise expand the *, ?, $ and % in sentences.
        app(prog_name="transformer-cli", windows_expand_args=False)
    finally:
        gc.freeze()  # or Python would scan all of its objects once more on the way out
