"""The two output streams, and the rule that users' text is only ever text."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Never

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text
from tqdm import tqdm

from transformer_cli.errors import CliError
from transformer_cli.results import Stored

UNSAFE_CHARACTER = re.compile(
    r"[\x00-\x1f\x7f-\x9f]"  # control characters
    r"|[\u2028\u2029]"  # line and paragraph separators
    r"|[\u202a-\u202e\u2066-\u2069]"  # overrides of the writing direction
    r"|[\ud800-\udfff]"  # surrogates, which stand for bytes that were not UTF-8
)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would end the program, with status 1


def console(stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def visible(text: object) -> str:
    """Spells out the characters that would steer the terminal or break a line."""
    return UNSAFE_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], str(text))


def as_columns(source: str) -> str:
    """An input of several columns has tabs between them."""
    return " │ ".join(map(visible, source.split("\t")))


def show(*renderables: RenderableType) -> None:
    out = console()
    for renderable in renderables:
        out.print(renderable)


def json_line(record: Any) -> str:
    """One line, whatever a reader takes for a line break."""
    text = json.dumps(record, ensure_ascii=False, default=_as_dict)
    return re.sub("[\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def _as_dict(record: Any) -> dict[str, Any]:
    return record.model_dump() if isinstance(record, Stored) else asdict(record)


def show_json(record: Any) -> None:
    sys.stdout.write(json_line(record))


def show_as(format: str, record: Any, view: Callable[[Any], None]) -> None:
    if format == "json":
        show_json(record)
    else:
        view(record)


def show_commands(heading: str, commands: Iterable[str]) -> None:
    """Never wrapped, so that each can be copied whole."""
    out = console()
    out.print(heading)
    for command in commands:
        out.print(Text(f"  {visible(command)}", "bold"), soft_wrap=True)


def note(message: str) -> None:
    with suppress(OSError):  # it will fail again where the results are printed
        sys.stdout.flush()
    console(stderr=True).print(Text(visible(message), "dim"), soft_wrap=True)


def show_error(error: CliError) -> None:
    heading = Text("Error: " if error.exit_status < 128 else "", "bold red")
    lines = [visible(error.message), *(f"  {visible(command)}" for command in error.commands)]
    console(stderr=True).print(Text.assemble(heading, "\n".join(lines)), soft_wrap=True)


def progress_bar(total: int | None, unit: str, is_wanted: bool = True) -> tqdm[Never]:
    """Only on a terminal, and only for work that takes a while."""
    return tqdm(total=total, unit=unit, leave=False, delay=0.5, disable=None if is_wanted else True)


def table(*columns: str, numbers: Sequence[str] = (), compact: bool = False) -> Table:
    """Cells fold onto more lines and are never cut. `numbers` names the right-aligned columns."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="bold")
    if compact:
        result.padding = (0, 1, 0, 0)
    for column in columns:
        result.add_column(column, overflow="fold", justify="right" if column in numbers else "left")
    return result


def facts(rows: Iterable[tuple[str, object]]) -> Table:
    result = Table.grid(padding=(0, 2))
    result.add_column(style="bold", no_wrap=True)
    result.add_column(overflow="fold")
    for name, value in rows:
        result.add_row(name, visible(value))
    return result


def percent(share: float) -> str:
    """Only a perfect score reads as 100%."""
    return f"{min(share, 0.999):.1%}" if share < 1 else "100%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
