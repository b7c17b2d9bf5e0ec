"""Failures that reach the user as a short message and an exit status."""

import re
import shlex
import subprocess
import sys
from collections.abc import Sequence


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


class NoEffect(InputError):
    """A config key does not apply here. A sweep leaves it out, and goes on."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class WorkError(CliError):
    """Something failed after the work had begun."""


class Diverged(WorkError):
    """Training met a NaN or an infinity. The same settings would meet it again."""


class Interrupted(CliError):
    """A signal stopped the work at a safe point."""

    def __init__(self, signal_number: int, message: str, *commands: str) -> None:
        super().__init__(message, *commands)
        self.exit_status = 128 + signal_number


def command_line(*arguments: object) -> str:
    """A call of this program that is safe to paste into the system's shell."""
    return shell_words("transformer-cli", *arguments)


def shell_words(*words: object) -> str:
    if sys.platform == "win32":
        return " ".join(_quoted_for_windows(str(word)) for word in words)
    return shlex.join(map(str, words))


def install_command(package: str) -> str:
    return shell_words(sys.executable, "-m", "pip", "install", package)


def _quoted_for_windows(word: str) -> str:
    """cmd and PowerShell both take double quotes. Only spaces make Python add them."""
    quoted = subprocess.list2cmdline([word])
    needs_quotes = re.search(r"[^\w./\\:=+-]", word) and not quoted.startswith('"')
    return f'"{quoted}"' if needs_quotes else quoted


def without_tricks(names: Sequence[str]) -> str:
    return f"This model runs as written, without {' or '.join(names)}, so it may be slower."


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200]


def excerpt(value: object, length: int = 40) -> str:
    """A user's value, quoted and short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= length else text[:length] + "…")
