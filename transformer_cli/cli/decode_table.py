"""The part of `decode` that takes a table."""

from collections.abc import Iterator
from pathlib import Path

from transformer_cli.decoding.options import Search
from transformer_cli.decoding.tables import Answer, InputTable
from transformer_cli.views.console import counted, note, progress_bar
from transformer_cli.views.decoding import Caveats, show_decoded, show_table_summary


def decode_table(table: InputTable, to: Path | None, search: Search, format: str) -> None:
    notes, caveats = table.found.notes, Caveats(table.translator)
    _show_notes(notes)
    shown = len(notes)
    failed_lines: list[int] = []

    def windows() -> Iterator[list[Answer]]:
        with progress_bar(table.length, "row") as bar:
            for answers in table.decode(search):
                bar.clear()
                yield answers
                bar.update(len(answers))
                caveats.add([answer.result for answer in answers if answer.result])
                failed_lines.extend(answer.row.line for answer in answers if answer.failed)

    if to:
        show_table_summary(table.write(windows(), to), format)
    else:
        for answers in windows():
            results = [answer.result for answer in answers if answer.result]
            show_decoded(results, [[]] * len(results), format)
    _show_notes(notes[shown:])
    if failed_lines:
        rows = counted(len(failed_lines), "row")
        note(f"{rows} could not be decoded, first on line {failed_lines[0]}. `unusual` says why.")
    caveats.report()


def _show_notes(notes: list[str]) -> None:
    for remark in notes:
        note(remark.replace("`header=False`", "--no-header"))
