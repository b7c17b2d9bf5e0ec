"""Writing a table back, with three columns beside the rows for each model that answered them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path

from transformer_cli.config.schema import TextConfig
from transformer_cli.data.earlier_rounds import Fingerprint, is_unedited
from transformer_cli.data.examples import answer_in
from transformer_cli.data.headed_table import HeadedTable
from transformer_cli.data.headers import ADDED_NAMES, AddedColumns, folded
from transformer_cli.data.tables.table import Cells, Shown
from transformer_cli.data.tables.writing import NewCell, from_csv_text, writer_for
from transformer_cli.decoding.confidence import UNUSUAL_FACTOR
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
    unedited = [group for group in found.added if is_unedited(found.body(), group.columns)]
    places, names = _layout(tables, unedited)
    found.notes += _notes_on_earlier_columns(found, unedited, places)
    new_names = {column: names[column] for place in places for column in place}
    summary = TableSummary(str(path), list(new_names.values()), notes=found.notes)
    examples = [
        _typical_answer(table) if is_fill or suffix == ".xlsx" else None for table in tables
    ]
    fingerprints = [Fingerprint() for _ in tables]
    # Those that guard a CSV of ours are not wanted in any other format.
    drops_apostrophes = found.table.is_csv and found.added and suffix != ".csv"

    with writing_output(path, summary.notes.append) as stream:
        writer = writer_for(suffix)(stream, found.table, names, first.length)
        if found.table.names:
            writer.add_header(Cells(0, found.table.names), new_names)
        for answers in zip(*map(chain.from_iterable, windows), strict=True):
            row = answers[0].row
            if drops_apostrophes:
                row = row._replace(cells=list(map(from_csv_text, row.cells)))
            if row.line == found.header_line:
                writer.add_header(row, new_names)
                continue
            cells: dict[int, NewCell] = {}
            for table, answer, place, example, fingerprint in zip(
                tables, answers, places, examples, fingerprints, strict=True
            ):
                if is_fill and example:
                    answer = _checked_against(example, answer)
                new_cells = _new_cells(table, answer, example)
                cells.update(zip(place, new_cells, strict=False))
                fingerprint.add(*new_cells)
                summary.count(answer)
                if is_fill and answer.is_to_check:
                    writer.colour(row, place.start)
            writer.add(row, cells)
        writer.finish()
        summary.notes += writer.notes
    for fingerprint in fingerprints:
        fingerprint.remember()
    summary.guarded = writer.guarded
    return summary


def _layout(
    tables: Sequence[InputTable], unedited: Sequence[AddedColumns]
) -> tuple[list[range], list[str]]:
    """Each model's three columns, and the names of all columns."""
    found = tables[0].found
    # A sheet ends at its last filled cell, and `unusual` may have none.
    width = max([tables[0].width, *(group.columns.stop for group in found.added)])
    names = [found.name(column) or str(column + 1) for column in range(width)]
    read = {column for table in tables for column in (*table.columns, table.answer)}
    # Those of an earlier round are used again, unless they are read.
    free = {group.prefix: group.columns for group in unedited if read.isdisjoint(group.columns)}
    places = []
    for table in tables:
        prefix = "" if table.answer is None else found.prefix(table.answer)
        if len(tables) == 1 and prefix not in (group.prefix for group in found.added):
            prefix = ""
        place = free.pop(prefix, range(len(names), len(names) + len(ADDED_NAMES)))
        if not found.name(place.start):
            names[place.start : place.stop] = [prefix + name for name in ADDED_NAMES]
        places.append(place)
    return places, list(_distinct(names, found.table.names or []))


def _notes_on_earlier_columns(
    found: HeadedTable, unedited: Sequence[AddedColumns], places: Sequence[range]
) -> Iterator[str]:
    for group in found.added:
        first, second, third = map(found.describe, group.columns)
        columns = f"columns {first}, {second} and {third}"
        if group.columns in places:
            yield f"The {columns} of an earlier round are replaced."
        elif group not in unedited:
            yield (
                f"The {columns} were edited, or are not this program's, so they are kept beside "
                "the new ones. Nothing in them is learned: move any corrections to your own "
                "answer column."
            )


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
    rows = list(found.body())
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


def _checked_against(example: Shown, answer: Answer) -> Answer:
    """Where the user's answers are numbers or dates, digits that make no such cell are a fault."""
    result = answer.result
    if not result or result.unusual or not any(map(str.isdigit, result.output)):
        return answer
    if isinstance(example.number_format.typed(result.output), Shown):
        return answer
    confidence = result.confidence and result.confidence * UNUSUAL_FACTOR
    unusual = ["the output is no number or date in the format of your answers"]
    return answer._replace(result=replace(result, confidence=confidence, unusual=unusual))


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
