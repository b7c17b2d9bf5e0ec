"""Decoding a table row by row, and writing it back with the answers beside the rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice, tee
from pathlib import Path
from typing import NamedTuple

from transformer_cli.config.schema import Layout, TextConfig
from transformer_cli.data.headed_table import TOP_ROWS, Label, open_headed
from transformer_cli.data.headers import ADDED_NAMES, added_columns, folded
from transformer_cli.data.readers import input_cells
from transformer_cli.data.tables.opening import JSON_SUFFIXES
from transformer_cli.data.tables.table import Cells, Shown
from transformer_cli.data.tables.writing import NewCell, from_csv_text, writer_for
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_stream
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.errors import InputError, excerpt
from transformer_cli.system.files import WORKBOOK_SUFFIXES, content_suffix, read_lines
from transformer_cli.system.outputs import writing_output
from transformer_cli.text.pairs import as_line
from transformer_cli.text.preprocessor import Preprocessor

TABLE_SUFFIXES = (".csv", *WORKBOOK_SUFFIXES, *JSON_SUFFIXES)


class Answer(NamedTuple):
    row: Cells
    result: Decoded | None  # None for the header, what is above it, and a blank row
    failed: bool = False  # if so, the result is empty and its `unusual` says why


@dataclass
class TableSummary:
    file: str
    columns: list[str]  # the names of the new ones
    rows: int = 0
    doubtful: int = 0  # of low confidence, or unlike the training data
    failed: int = 0
    guarded: int = 0  # cells of a CSV file that were given an apostrophe
    notes: list[str] = field(default_factory=list)  # what was read, and any file that was kept


def is_table(path: Path, preprocessor: Preprocessor) -> bool:
    """A .tsv file with just the model's input columns, in the model's order, is lines."""
    if content_suffix(path) != ".tsv" or not path.is_file():
        return content_suffix(path) in TABLE_SUFFIXES
    labels = preprocessor.columns.labels
    top = [line.strip() for line in islice(read_lines(path), TOP_ROWS) if line.strip()]
    wider = sum(line.count("\t") >= len(labels) for line in top)
    first_cells = set(map(folded, top[0].split("\t"))) if top else set()
    has_names = all(isinstance(label, str) and folded(label) in first_cells for label in labels)
    in_order = list(range(1, len(labels) + 1))
    is_reordered = set(labels) == set(in_order) and labels != in_order
    return has_names or is_reordered or wider > len(top) / 2


class InputTable:
    """It is read once now, so that a broken file is met before any work, and again to decode."""

    def __init__(
        self,
        path: Path,
        translator: Translator,
        columns: Sequence[Label] = (),
        sheet: str | int | None = None,
        header: bool | None = None,
    ) -> None:
        """It reads the `columns` that the user asks for, or else those of training."""
        self.translator = translator
        trained = translator.preprocessor.columns.labels
        if columns and len(columns) != len(trained):
            raise InputError(
                f"The model reads {len(trained)} columns ({', '.join(map(str, trained))}), and "
                f"`columns` names {len(columns)}."
            )
        self._is_lines = content_suffix(path) not in (".tsv", *TABLE_SUFFIXES)
        layout = Layout(
            sheet=str(sheet) if sheet else None,
            header="auto" if header is None else bool(header),
            delimiter="tab" if self._is_lines else "auto",
            quoted=False if self._is_lines else "auto",
        )
        known = [] if header is False else [columns, trained]
        self.found = found = open_headed(path, layout, None, known, fewest=len(trained))
        if not found.top:
            raise InputError(f"{path} has no rows.")

        self.length, self.width = 0, len(found.names)
        for row in found.table.rows():
            self.length += 1
            if len(row.cells) > self.width and row.line > found.header_line:
                self.width = len(row.cells)
        self._usual_width = len((found.header or found.top[0]).cells)
        self.columns = self._input_columns(columns or trained, is_asked=bool(columns))
        names = ", ".join(
            excerpt(found.name(n)) if found.name(n) else str(n + 1) for n in self.columns
        )
        found.notes.append(f"Reading column{'s' if trained[1:] else ''} {names} of {path}.")

    def decode(self, search: Search) -> Iterator[list[Answer]]:
        """Every row in order, a window at a time."""
        table, translator = self.found.table, self.translator
        ahead, behind = tee((row, *self._input_of(row)) for row in table.rows())
        lines = (line or "" for _, line, _ in ahead)
        for results in decode_stream(translator, lines, search, f"{table.path}, row"):
            answers = []
            for result, (row, line, fault) in zip(results, behind, strict=False):
                if fault:
                    answers.append(Answer(row, _failure(result, fault, translator), failed=True))
                else:
                    answers.append(Answer(row, None if line is None else result))
            yield answers

    def write(self, windows: Iterable[list[Answer]], path: Path) -> TableSummary:
        found, added = self.found, self._added_columns()
        names = self._distinct_names(added)
        new_names = {column: names[column] for column in added}
        summary = TableSummary(str(path), list(new_names.values()), notes=found.notes)
        suffix = path.suffix.lower()
        example = self._typical_answer() if suffix == ".xlsx" else None
        # Those that guard a CSV of ours are not wanted in any other format.
        drops_apostrophes = found.table.is_csv and added.start < self.width and suffix != ".csv"
        with writing_output(path, summary.notes.append) as stream:
            writer = writer_for(suffix)(stream, found.table, names, self.length)
            if found.table.names:
                writer.add_header(Cells(0, found.table.names), new_names)
            for answers in windows:
                for row, result, failed in answers:
                    if drops_apostrophes:
                        row = row._replace(cells=list(map(from_csv_text, row.cells)))
                    if result:
                        cells = _new_cells(result)
                        if example:
                            cells[0] = example.number_format.typed(result.output)
                        writer.add(row, dict(enumerate(cells, start=added.start)))
                        summary.rows += 1
                        summary.failed += failed
                        summary.doubtful += result.is_doubtful and not failed
                    elif row.line == found.header_line:
                        writer.add_header(row, new_names)
                    else:
                        writer.add(row, {})
            writer.finish()
            summary.notes += writer.notes
        summary.guarded = writer.guarded
        return summary

    def _input_columns(self, labels: Sequence[Label], is_asked: bool) -> list[int]:
        found = self.found
        width = max(len(row.cells) for row in found.top)
        has_only_inputs = not is_asked and width == len(labels)
        if has_only_inputs and self._is_lines and not found.header:
            return list(range(width))
        columns = [found.column(label, width) for label in labels]
        # A number from training says nothing about a table that has names.
        is_guess = found.header and not is_asked and any(isinstance(label, int) for label in labels)
        if None not in columns and not is_guess:
            return [column for column in columns if column is not None]
        is_bare_tsv = content_suffix(found.table.path) == ".tsv" and not found.header
        # With the wrong delimiter, a whole table looks like one column.
        pieces = re.split("[,;]", folded(found.top[0].cells[0]))
        is_uncut = isinstance(labels[0], str) and folded(labels[0]) in pieces and pieces[1:]
        if has_only_inputs and is_uncut:
            raise InputError(
                f"{found.describe_columns()}, which is one cell. Only a file named .csv is divided "
                "at commas or semicolons."
            )
        if has_only_inputs and (width == 1 or is_bare_tsv):
            return list(range(width))
        if is_guess:
            wanted = "The training file had no names for its columns"
        else:
            wanted = f"The model is to read {' and '.join(map(excerpt, labels))}"
        raise InputError(
            f"{wanted}, and {found.describe_columns()}. Say which to read with `columns`, by name "
            "or number."
        )

    def _added_columns(self) -> range:
        """Those of an earlier round are used again, unless they are the input."""
        for group in reversed(added_columns(self.found.names)):
            if not set(group) & set(self.columns):
                return group
        return range(self.width, self.width + len(ADDED_NAMES))

    def _distinct_names(self, added: range) -> list[str]:
        wanted = [self.found.name(column) or str(column + 1) for column in range(self.width)]
        if added.start == self.width:
            wanted += ADDED_NAMES
        # In JSON, the column `output.text` shows that the key `output` is taken.
        nested = {name.partition(".")[0] for name in self.found.table.names or [] if "." in name}
        taken = set(map(folded, nested))
        names: list[str] = []
        for name in wanted:
            candidates = (name if copy == 1 else f"{name}_{copy}" for copy in count(1))
            names.append(next(free for free in candidates if folded(free) not in taken))
            taken.add(folded(names[-1]))
        return names

    def _typical_answer(self) -> Shown | None:
        """One of the user's answers in this table, if most of them are numbers or dates."""
        found, task = self.found, self.translator.config.task
        if not found.table.sheet:
            return None
        rows = [row for row in found.table.rows() if row.line > found.header_line]
        if isinstance(task, TextConfig) and task.train.columns != "auto":
            column = found.column(task.train.columns[1], self.width)
        else:
            others = set(found.columns_with_data(rows, self.width)) - set(self.columns)
            column = others.pop() if len(others) == 1 else None
        answers = [] if column is None else [row.at(column) for row in rows if row.at(column)]
        typed = [answer for answer in answers if isinstance(answer, Shown)]
        if len(typed) <= len(answers) / 2:
            return None
        formats = Counter(answer.number_format for answer in typed)
        return max(typed, key=lambda answer: formats[answer.number_format])

    def _input_of(self, row: Cells) -> tuple[str | None, str | None]:
        """The row's line for the model, or else why it has none. A header needs neither."""
        found, preprocessor = self.found, self.translator.preprocessor
        if row.is_blank or row.line <= found.header_line:
            return None, None
        surplus = row.cells[self._usual_width :]
        if surplus and "".join(surplus).strip() and found.table.delimiter:
            return None, f"it has {len(row.cells)} cells, and the first row {self._usual_width}"
        try:
            texts = found.texts(row, self.columns)
            line = as_line(input_cells(texts, preprocessor.columns.tags is not None))
            preprocessor.check_line(line, str(found.table.path))
        except InputError as error:
            return None, error.message.removeprefix(f"{found.table.path}: ").rstrip(".")
        return (line, None) if line else (None, "the input is empty")


def _failure(empty: Decoded, fault: str, translator: Translator) -> Decoded:
    confidence = 0.0 if translator.calibration else None
    return replace(empty, confidence=confidence, unusual=[f"not decoded: {fault}"])


def _new_cells(result: Decoded) -> list[NewCell]:
    cut = [] if result.finished else ["the output was cut at the length limit"]
    confidence = None if result.confidence is None else round(result.confidence, 3)
    return [result.output, confidence, "; ".join(result.unusual + cut)]
