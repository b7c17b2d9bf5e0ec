"""Failures that reach the user as a short message and an exit status."""

import shlex


class CliError(Exception):
    """`commands` are what to type next; they are shown one to a line."""

    exit_status = 1

    def __init__(self, message: str, *commands: str) -> None:
        super().__init__(message)
        self.message = message
        self.commands = commands

    def __str__(self) -> str:
        return "\n  ".join([self.message, *self.commands])


class InputError(CliError, ValueError):
    """Bad usage, config or input. Nothing was written or lost."""

    exit_status = 2


class WorkError(CliError):
    """Something failed after the work had begun."""


class Interrupted(CliError):
    """A signal stopped the work at a safe point."""

    def __init__(self, signal_number: int, message: str, *commands: str) -> None:
        super().__init__(message, *commands)
        self.exit_status = 128 + signal_number


def command_line(*arguments: object) -> str:
    """A call of this program that is safe to paste into a POSIX shell."""
    return shlex.join(["transformer-cli", *map(str, arguments)])


def excerpt(value: object, length: int = 40) -> str:
    """A user's value, quoted and short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= length else text[:length] + "…")
