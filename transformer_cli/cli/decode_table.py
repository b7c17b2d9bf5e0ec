"""The part of `decode` that takes a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from transformer_cli.decoding.options import Search
from transformer_cli.decoding.tables import Answer, InputTable
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import excerpt
from transformer_cli.views.console import counted, note, progress_bar
from transformer_cli.views.decoding import Caveats, show_decoded, show_table_summary


def decode_table(
    translator: Translator,
    path: Path,
    columns: Sequence[str],
    to: Path | None,
    search: Search,
    format: str,
) -> None:
    labels = [int(column) if column.isdecimal() else column for column in columns]
    table, caveats = InputTable(path, translator.preprocessor, labels), Caveats(translator)
    names = [excerpt(table.names[n]) if table.header else str(n + 1) for n in table.columns]
    note(f"Reading column{'s' if names[1:] else ''} {', '.join(names)} of {path}.")
    failed_lines: list[int] = []

    def windows() -> Iterator[list[Answer]]:
        with progress_bar(table.length, "row") as bar:
            for answers in table.decode(translator, search):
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
    if failed_lines:
        rows = counted(len(failed_lines), "row")
        note(f"{rows} could not be decoded, first on line {failed_lines[0]}. `unusual` says why.")
    caveats.report()
