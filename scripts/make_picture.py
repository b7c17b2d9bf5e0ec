"""Draws the README's picture from real output: `python scripts/make_picture.py FILE`."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

WIDTH = 80
SHOWN = [
    ["decode", "reverse", "3 1 4 1 5 9 2 6", "2 7 1 8"],
    ["inspect-attention", "reverse", "3 1 4 1 5 9 2 6"],
    ["inspect-masks", "--size", "4"],
]


def output_of(arguments: list[str], folder: str) -> str:
    environment = os.environ | {"FORCE_COLOR": "1", "COLUMNS": str(WIDTH), "TERM": "xterm"}
    environment.pop("NO_COLOR", None)
    command = [sys.executable, "-m", "transformer_cli", *arguments]
    return subprocess.check_output(command, cwd=folder, env=environment, encoding="utf-8")


def main() -> None:
    console = Console(record=True, width=WIDTH)
    with tempfile.TemporaryDirectory() as folder:
        output_of(["train", "reverse"], folder)
        for arguments in SHOWN:
            console.print(Text(f"$ transformer-cli {shlex.join(arguments)}", "bold"))
            console.print(Text.from_ansi(output_of(arguments, folder).rstrip("\n") + "\n"))
    picture = console.export_svg(title="after: transformer-cli train reverse")
    # Rich links a web font. The picture should load nothing.
    start, end = (
        picture.index("@font-face"),
        picture.index(".terminal-", picture.index("@font-face")),
    )
    Path(sys.argv[1]).write_text(picture[:start] + picture[end:], "utf-8")


if __name__ == "__main__":
    main()
