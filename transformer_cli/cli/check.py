"""`check` tests a user's own parts, and shows what it found."""

from typing import TYPE_CHECKING

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from transformer_cli.cli.failures import plugin_traceback
from transformer_cli.cli.options import Format, FormatOption, Plugins
from transformer_cli.errors import InputError, WorkError
from transformer_cli.provenance import registry
from transformer_cli.views.console import counted, show, show_as, visible

if TYPE_CHECKING:
    from transformer_cli.plugins.checks import Verdict


def check(plugins: Plugins = None, format: FormatOption = Format.table) -> None:
    """Test the parts that a plug-in registers, without training."""
    if not plugins:
        raise InputError("Name the file to check: --plugin FILE.")
    parts = [part for part, file in registry.PARTS.items() if file.name in map(str, plugins)]
    if not parts:
        raise InputError(
            "That registers nothing. Put @register_task, @register_attention or "
            "@register_positions above each part."
        )

    from transformer_cli.plugins.checks import check_part

    failed = 0
    for key, name in parts:
        verdict = check_part(key, name, lambda error: "\n".join(plugin_traceback(error)))
        show_as(format, verdict, _show_verdict)
        failed += not verdict.passed
    if failed:
        raise WorkError(f"{counted(failed, 'part')} broke a rule.")


def _show_verdict(verdict: Verdict) -> None:
    rows = Table.grid(padding=(0, 1))
    rows.add_column(no_wrap=True)
    rows.add_column(overflow="fold")
    for check in verdict.checks:
        lines = (check.message or check.name.replace("_", " ")).splitlines()
        mark = Text("✓", "green") if check.passed else Text("✗", "bold red")
        rows.add_row(mark, "\n".join(map(visible, lines)))
    if verdict.passed and verdict.matches_reference is not None:
        sign, words = ("=", "the same as") if verdict.matches_reference else ("≠", "differs from")
        rows.add_row(sign, f"{words} softmax(QKᵀ / √d_k) V")
    heading = f"{verdict.key}={verdict.name}: {'passed' if verdict.passed else 'failed'}"
    show(Text(heading, "bold"), Padding(rows, (0, 0, 1, 2), expand=False))
