"""The part of `decode` that takes a table."""

from collections.abc import Iterator
from pathlib import Path

from transformer_cli.decoding.options import Search
from transformer_cli.decoding.table_output import write_table
from transformer_cli.decoding.tables import Answer, InputTable
from transformer_cli.views.console import counted, note, progress_bar
from transformer_cli.views.decoding import Caveats, show_decoded, show_table_summary


def decode_table(table: InputTable, to: Path | None, search: Search, format: str) -> None:
    progress = TableProgress(table.found.notes, mention_reasons=format == "plain" and not to)
    windows = progress.decode(table, search)
    if to:
        show_table_summary(write_table([table], [windows], to), format)
    else:
        for answers in windows:
            results = [answer.result for answer in answers if answer.result]
            show_decoded(results, [[]] * len(results), format)
    progress.report()


class TableProgress:
    """It tells a table's notes so far at once, and the rest when the rows are done."""

    def __init__(self, notes: list[str], mention_reasons: bool = False) -> None:
        self.notes, self.shown, self.mention_reasons = notes, 0, mention_reasons
        self.caveats: list[Caveats] = []  # one for each model
        self.failed_lines: set[int] = set()
        self._show_new_notes()

    def decode(self, table: InputTable, search: Search) -> Iterator[list[Answer]]:
        caveats = Caveats(table.translator, mention_reasons=self.mention_reasons)
        if table.answer is not None:  # `fill` has no option for the length
            caveats.advice_on_cuts = ""
        self.caveats.append(caveats)
        # Several models go through the rows side by side, so one bar does for all.
        with progress_bar(table.length, "row", is_wanted=len(self.caveats) == 1) as bar:
            for answers in table.decode(search):
                bar.clear()
                yield answers
                bar.update(len(answers))
                caveats.add([answer.result for answer in answers if answer.result])
                self.failed_lines.update(answer.row.line for answer in answers if answer.failed)

    def report(self) -> None:
        self._show_new_notes()
        if lines := self.failed_lines:
            rows = counted(len(lines), "row")
            why = "" if self.mention_reasons else " `unusual` says why."
            note(f"{rows} could not be decoded, first on line {min(lines)}.{why}")
        for caveats in self.caveats:
            caveats.report()

    def _show_new_notes(self) -> None:
        for remark in self.notes[self.shown :]:
            note(remark.replace("`header=False`", "--no-header"))
        self.shown = len(self.notes)
