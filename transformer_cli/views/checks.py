"""What `check` found."""

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from transformer_cli.plugins.checks import Verdict
from transformer_cli.views.console import show, visible


def show_verdict(verdict: Verdict) -> None:
    rows = Table.grid(padding=(0, 1))
    rows.add_column(no_wrap=True)
    rows.add_column(overflow="fold")
    for check in verdict.checks:
        lines = (check.message or check.name.replace("_", " ")).splitlines()
        mark = Text("✓", "green") if check.passed else Text("✗", "bold red")
        rows.add_row(mark, "\n".join(map(visible, lines)))
    if verdict.passed and verdict.matches_reference is not None:
        same = verdict.matches_reference
        rows.add_row(
            "=" if same else "≠",
            f"{'the same as' if same else 'differs from'} softmax(QKᵀ / √d_k) V",
        )
    heading = f"{verdict.key}={verdict.name}: {'passed' if verdict.passed else 'failed'}"
    show(Text(heading, "bold"), Padding(rows, (0, 0, 1, 2), expand=False))
