"""The program: its commands, and how a failure becomes a message and an exit status."""

import gc
import io
import signal
import sys
import threading
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import Annotated, Any

import typer
from tqdm import tqdm

from transformer_cli.cli import (
    compare,
    configs,
    decode,
    evaluate,
    fetch,
    inspect_attention,
    inspect_masks,
    inspect_model,
    sweep,
    train,
)
from transformer_cli.errors import CliError, WorkError
from transformer_cli.files import describe
from transformer_cli.views.console import discard_output, show_error

OUT_OF_MEMORY_SIGNS = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
MEMORY_ADVICE = {
    "train": "Lower train.batch_size or train.batch_tokens, or raise train.accumulation, which "
    "gives the same updates in less memory. Or lower task.max_length, model.d_model or model.d_ff.",
    "decode": "Lower --batch-size, --beam or --max-length.",
    "evaluate": "Lower --batch-size, --beam or --max-length.",
}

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
            command(**options)
            sys.stdout.flush()
            return
        except BrokenPipeError:
            discard_output(sys.stdout)  # its reader has all that it wants
            return
        except KeyboardInterrupt:
            raise typer.Exit(128 + signal.SIGINT) from None
        except CliError as error:
            failure = error
        except OSError as error:
            failure = WorkError(f"{error.filename or 'Input or output failed'}: {describe(error)}.")
        except (MemoryError, RuntimeError) as error:
            signs = (sign in str(error) for sign in OUT_OF_MEMORY_SIGNS)
            if not isinstance(error, MemoryError) and not any(signs):
                raise
            advice = MEMORY_ADVICE.get(command.__name__, "Use shorter text or a smaller model.")
            failure = WorkError(f"Out of memory. {advice}")
        show_error(failure)
        raise typer.Exit(failure.exit_status)

    return run


for _command in (
    train.train,
    decode.decode,
    inspect_masks.inspect_masks,
    inspect_attention.inspect_attention,
    inspect_model.inspect_model,
    evaluate.evaluate,
    sweep.sweep,
    compare.compare,
    configs.configs,
    fetch.fetch,
):
    app.command()(_reporting_failures(_command))


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    tqdm.set_lock(threading.RLock())  # its default is a system semaphore, which a kill leaks
    # Importing torch makes a million lasting objects, which the collector would scan again and
    # again, and once more on the way out.
    gc.set_threshold(200_000)
    try:
        app(prog_name="transformer-cli")
    finally:
        gc.freeze()
