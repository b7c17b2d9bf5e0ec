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
from typer.core import TyperCommand, TyperOption

from transformer_cli.cli import (
    check,
    configs,
    decode,
    evaluate,
    experiments,
    export,
    fetch,
    fill,
    inspecting,
    report,
    streams,
    train,
)
from transformer_cli.cli.failures import as_failure
from transformer_cli.errors import InputError
from transformer_cli.plugins.registering import load_plugins
from transformer_cli.system.machine import collect_garbage_rarely
from transformer_cli.system.stopping import stop_signals
from transformer_cli.views.console import note, show_error

COMMANDS: list[Callable[..., None]] = [  # in the order of --help
    train.train,
    decode.decode,
    fill.fill,
    inspecting.inspect_masks,
    inspecting.inspect_attention,
    inspecting.inspect_model,
    inspecting.explain,
    evaluate.evaluate,
    evaluate.score,
    report.report,
    check.check,
    experiments.sweep,
    experiments.compare,
    export.export,
    configs.configs,
    fetch.fetch,
]
# These are worth running with nowhere to print.
LEAVE_FILES = (train.train, fill.fill, experiments.sweep, fetch.fetch, report.report, export.export)
MAY_BE_EMPTY = ("--target",)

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
    """The command, with its plug-ins run first, and each failure made a message and a status."""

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


class StrictCommand(TyperCommand):
    """It refuses an option that typer would pass over in silence: a repeated or an empty one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, mentions = self.make_parser(ctx).parse_args(list(args))
        for option in mentions:
            if isinstance(option, TyperOption) and not option.is_flag:
                name, given = option.opts[0], values[str(option.name)]
                if not option.multiple and mentions.count(option) > 1:
                    ctx.fail(f"{name} is given twice, but takes one value.")
                if "" in (given if option.multiple else [given]) and name not in MAY_BE_EMPTY:
                    ctx.fail(f"{name} is given an empty value.")
        return super().parse_args(ctx, args)

    def get_params(self, ctx: Any) -> list[Any]:
        params = super().get_params(ctx)
        for param in params:
            if isinstance(param, TyperOption) and param.is_flag:
                param.metavar = ""  # the help would otherwise suggest that it takes a value
        return params


for _command in COMMANDS:
    app.command(cls=StrictCommand)(_reporting_failures(_command))


def main() -> None:
    streams.set_up()
    warnings.showwarning = lambda message, *_, **__: note(str(message))  # without its source line
    # Exiting, unlike being killed, runs the `finally` blocks that remove unfinished files.
    for number in set(stop_signals()) - {signal.SIGINT}:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    tqdm.set_lock(threading.RLock())  # its default is a system semaphore, which a kill leaks
    collect_garbage_rarely()
    try:
        # On Windows, typer would otherwise expand the *, ?, $ and % in sentences.
        app(prog_name="transformer-cli", windows_expand_args=False)
    finally:
        gc.freeze()  # or Python would scan all of its objects once more on the way out
