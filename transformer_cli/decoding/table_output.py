"""Writing a table back, with three columns beside the rows for each model that answered them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from transformer_cli.config.schema import TextConfig
from transformer_cli.data.examples import answer_in
from transformer_cli.data.headers import ADDED_NAMES, added_columns, folded
from transformer_cli.data.tables.table import Cells, Shown
from transformer_cli.data.tables.writing import NewCell, from_csv_text, writer_for
from transformer_cli.decoding.tables import Answer, InputTable
from transformer_cli.errors import excerpt
from transformer_cli.system.outputs import writing_output

Windows = Iterable[list[Answer]]


@dataclass
class TableSummary:
    file: str
    columns: list[str]  # the names of the new ones
    rows: int = 0  # that a model was asked about, once for each model
    doubtful: int = 0  # of low confidence, or unlike the training data
    failed: int = 0
    guarded: int = 0  # cells of a CSV file that were given an apostrophe
    notes: list[str] = field(default_factory=list)  # what was read, and any file that was kept

    def count(self, answer: Answer) -> None:
        if answer.result:
            self.rows += 1
            self.failed += answer.failed
            self.doubtful += answer.result.is_doubtful and not answer.failed


def write_table(
    tables: Sequence[InputTable], windows: Sequence[Windows], path: Path
) -> TableSummary:
    """`tables` are one table as each model reads it, and `windows` has each model's answers."""
    first, suffix = tables[0], path.suffix.lower()
    found, is_fill = first.found, first.answer is not None
    places, names = _layout(tables)
    new_names = {column: names[column] for place in places for column in place}
    summary = TableSummary(str(path), list(new_names.values()), notes=found.notes)
    examples = [_typical_answer(table) if suffix == ".xlsx" else None for table in tables]
    # Those that guard a CSV of ours are not wanted in any other format.
    drops_apostrophes = found.table.is_csv and min(new_names) < first.width and suffix != ".csv"

    with writing_output(path, summary.notes.append) as stream:
        writer = writer_for(suffix)(stream, found.table, names, first.length)
        if found.table.names:
            writer.add_header(Cells(0, found.table.names), new_names)
        elif is_fill and not found.header:  # the next round must tell these columns from data
            writer.add_header(Cells(0, names), new_names)
        for answers in zip(*map(chain.from_iterable, windows), strict=True):
            row = answers[0].row
            if drops_apostrophes:
                row = row._replace(cells=list(map(from_csv_text, row.cells)))
            if row.line == found.header_line:
                writer.add_header(row, new_names)
                continue
            cells: dict[int, NewCell] = {}
            for table, answer, place, example in zip(
                tables, answers, places, examples, strict=True
            ):
                cells.update(zip(place, _new_cells(table, answer, example), strict=False))
                summary.count(answer)
                if is_fill and answer.is_to_check:
                    writer.colour(row, place.start)
            writer.add(row, cells)
        writer.finish()
        summary.notes += writer.notes
    summary.guarded = writer.guarded
    return summary


def _layout(tables: Sequence[InputTable]) -> tuple[list[range], list[str]]:
    """Each model's three columns, and the names of all columns."""
    found, width = tables[0].found, tables[0].width
    names = [found.name(column) or str(column + 1) for column in range(width)]
    read = {column for table in tables for column in (*table.columns, table.answer)}
    # Those of an earlier round are used again, unless they are read.
    groups = (group for group in added_columns(found.names) if read.isdisjoint(group.columns))
    earlier = {group.prefix: group.columns for group in groups}
    places = []
    for table in tables:
        prefix = "" if table.answer is None else found.prefix(table.answer)
        if len(tables) == 1 and prefix not in earlier:
            prefix = ""
        if prefix in earlier:
            places.append(earlier.pop(prefix))
        else:
            places.append(range(len(names), len(names) + len(ADDED_NAMES)))
            names += [prefix + name for name in ADDED_NAMES]
    return places, list(_distinct(names, found.table.names or []))


def _distinct(names: Sequence[str], json_keys: Sequence[str]) -> Iterator[str]:
    # In JSON, the column `output.text` shows that the key `output` is taken.
    taken = {folded(key.partition(".")[0]) for key in json_keys if "." in key}
    for name in names:
        candidates = (name if copy == 1 else f"{name}_{copy}" for copy in count(1))
        free = next(candidate for candidate in candidates if folded(candidate) not in taken)
        taken.add(folded(free))
        yield free


def _typical_answer(table: InputTable) -> Shown | None:
    """One of the user's answers in this table, if most of them are numbers or dates."""
    found, task = table.found, table.translator.config.task
    if not found.table.sheet:
        return None
    rows = [row for row in found.table.rows() if row.line > found.header_line]
    if table.answer is not None:
        column: int | None = table.answer
    elif isinstance(task, TextConfig) and task.train.columns != "auto":
        column = found.column(task.train.columns[1], table.width)
    else:
        others = set(found.columns_with_data(rows, table.width)) - set(table.columns)
        column = others.pop() if len(others) == 1 else None
    cells = [] if column is None else [row.at(column) for row in rows]
    answers = [cell for cell in cells if answer_in(cell, task.blank)]
    typed = [answer for answer in answers if isinstance(answer, Shown)]
    if len(typed) <= len(answers) / 2:
        return None
    formats = Counter(answer.number_format for answer in typed)
    return max(typed, key=lambda answer: formats[answer.number_format])


def _new_cells(table: InputTable, answer: Answer, example: Shown | None) -> list[NewCell]:
    """The output, the confidence and what is unusual. A blank row has none."""
    if answer.given is not None:
        if answer.expected is None:
            return [answer.given, 1.0, ""]
        expected = answer.expected or table.translator.config.task.blank
        return [answer.given, None, f"the other rows suggest {excerpt(expected, 200)}"]
    if not (result := answer.result):
        return []
    output = example.number_format.typed(result.output) if example else result.output
    confidence = None if result.confidence is None else round(result.confidence, 3)
    cut = [] if result.finished else ["the output was cut at the length limit"]
    return [output, confidence, "; ".join(result.unusual + cut)]
