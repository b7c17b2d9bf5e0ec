"""What `fill` learned, what it wrote, and how to go round again."""

from collections.abc import Sequence

from transformer_cli.errors import command_line
from transformer_cli.evaluation.baselines import interval
from transformer_cli.runs.filling import AnswerColumn, FillSummary
from transformer_cli.views.console import counted, facts, percent, show, show_commands, visible
from transformer_cli.views.decoding import show_table_summary
from transformer_cli.views.scores import interval_text
from transformer_cli.views.training import candidates_table, show_suspects


def show_filled(summary: FillSummary, blank: str | None, options: Sequence[str]) -> None:
    """`options` are those that the next round should have too."""
    for column in summary.answers:
        rows = [
            ("column", f"{column.column}, from {' and '.join(map(str, column.inputs))}"),
            ("run", column.run),
            ("exact match", _score(column)),
        ]
        show("", facts(rows))
        if len(column.candidates) > 1:
            show("", candidates_table(column.candidates))
        if column.suspects:
            show("")
            show_suspects(column.suspects, blank)
    show("")
    show_table_summary(summary, "table")
    names = visible(" and ".join(str(column.column) for column in summary.answers))
    show_commands(
        f"\nTo correct an answer, type the right one under {names}, save, and run:",
        [command_line("fill", summary.file, *options)],
    )


def _score(column: AnswerColumn) -> str:
    if column.exact_match is None:
        return "unknown, since no answers are held out"
    margin = interval_text(interval(column.exact_match, column.held_out))
    examples = counted(column.held_out, "held-out example")
    return f"{percent(column.exact_match)} of {examples}; {margin}"
