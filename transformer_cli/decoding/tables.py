"""Decoding a table row by row. table_output.py writes it back with the answers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, tee
from pathlib import Path
from typing import NamedTuple, Self

from transformer_cli.config.schema import Layout
from transformer_cli.data.examples import answer_in
from transformer_cli.data.headed_table import TOP_ROWS, HeadedTable, Label, open_headed
from transformer_cli.data.headers import folded
from transformer_cli.data.readers import input_cells
from transformer_cli.data.tables.opening import JSON_SUFFIXES
from transformer_cli.data.tables.table import Cells, Shown
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_stream
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.errors import InputError, excerpt
from transformer_cli.system.files import WORKBOOK_SUFFIXES, content_suffix, read_lines
from transformer_cli.text.pairs import as_line
from transformer_cli.text.preprocessor import Preprocessor

TABLE_SUFFIXES = (".csv", *WORKBOOK_SUFFIXES, *JSON_SUFFIXES)
MOST_REMEMBERED, LONGEST_REMEMBERED = 50_000, 200  # lines; characters


class Answer(NamedTuple):
    row: Cells
    result: Decoded | None  # None for the header, what is above it, a blank row and a `given` one
    failed: bool = False  # if so, the result is empty and its `unusual` says why
    given: str | None = None  # the user's answer, where the row has one
    expected: str | None = None  # what the other rows suggest instead, if that looks like a slip

    @property
    def is_to_check(self) -> bool:
        return self.result.is_doubtful if self.result else self.expected is not None


class RepeatedLines:
    """Real columns repeat themselves, so each of the first lines is decoded only once."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._results: dict[str, Decoded | None] = {}  # None while it is being decoded

    def to_decode(self, line: str) -> str:
        """Empty, which takes no work, for one that has come before."""
        if line in self._results:
            return ""
        if len(self._results) < self._most and len(line) <= LONGEST_REMEMBERED:
            self._results[line] = None
        return line

    def result_of(self, line: str, decoded: Decoded) -> Decoded:
        """Lines come here in the same order, each with what `to_decode` made of it."""
        if line not in self._results:
            return decoded
        first = self._results[line] = self._results[line] or decoded
        return first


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


@dataclass
class InputTable:
    """It is read once now, so that a broken file is met before any work, and again to decode."""

    found: HeadedTable
    translator: Translator
    columns: list[int]  # those that the model reads, counting from 0
    answer: int | None = None  # a row that has an answer in this column is not decoded
    expected: Mapping[int, str] = field(default_factory=dict)  # by line, for doubted answers

    def __post_init__(self) -> None:
        found = self.found
        self.length, self.width = 0, len(found.names)
        for row in found.table.rows():
            self.length += 1
            if len(row.cells) > self.width and row.line > found.header_line:
                self.width = len(row.cells)
        self._usual_width = len((found.header or found.top[0]).cells)

    @classmethod
    def open(
        cls,
        path: Path,
        translator: Translator,
        columns: Sequence[Label] = (),
        sheet: str | int | None = None,
        header: bool | None = None,
    ) -> Self:
        """It reads the `columns` that the user asks for, or else those of training."""
        trained = translator.preprocessor.columns.labels
        if columns and len(columns) != len(trained):
            raise InputError(
                f"The model reads {len(trained)} columns ({', '.join(map(str, trained))}), and "
                f"`columns` names {len(columns)}."
            )
        layout = Layout(
            sheet=str(sheet) if sheet else None,
            header="auto" if header is None else bool(header),
            delimiter="tab" if _is_lines(path) else "auto",
            quoted=False if _is_lines(path) else "auto",
        )
        known = [] if header is False else [columns, trained]
        found = open_headed(path, layout, None, known, fewest=len(trained))
        if not found.top:
            raise InputError(f"{path} has no rows.")

        read = _input_columns(found, columns or trained, is_asked=bool(columns))
        names = ", ".join(map(found.describe, read))
        found.notes.append(f"Reading column{'s' if trained[1:] else ''} {names} of {path}.")
        return cls(found, translator, read)

    def decode(self, search: Search) -> Iterator[list[Answer]]:
        """Every row in order, a window at a time."""
        table, translator = self.found.table, self.translator.for_many_rows()
        ahead, behind = tee((row, *self._input_of(row)) for row in table.rows())
        repeats = RepeatedLines(0 if search.temperature else MOST_REMEMBERED)
        lines = (repeats.to_decode(line or "") for _, line, _ in ahead)
        for results in decode_stream(translator, lines, search, f"{table.path}, row"):
            answers = []
            for result, (row, line, fault) in zip(results, behind, strict=False):
                if fault:
                    answers.append(Answer(row, _failure(result, fault, translator), failed=True))
                elif line:
                    answers.append(Answer(row, repeats.result_of(line, result)))
                else:
                    given, expected = self._given(row), self.expected.get(row.line)
                    answers.append(Answer(row, None, given=given, expected=expected))
            yield answers

    def _given(self, row: Cells) -> str | None:
        if self.answer is None or row.line <= self.found.header_line:
            return None
        if isinstance(cell := row.at(self.answer), Shown):
            return cell  # so that it stays a number or a date
        [text] = self.found.texts(row, [self.answer])
        return answer_in(text, self.translator.config.task.blank) if text.strip() else None

    def _input_of(self, row: Cells) -> tuple[str | None, str | None]:
        """The row's line for the model, or else why it has none. Some rows need neither."""
        found, preprocessor = self.found, self.translator.preprocessor
        if row.is_blank or row.line <= found.header_line or self._given(row) is not None:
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


def _is_lines(path: Path) -> bool:
    return content_suffix(path) not in (".tsv", *TABLE_SUFFIXES)


def _input_columns(found: HeadedTable, labels: Sequence[Label], is_asked: bool) -> list[int]:
    width = max(len(row.cells) for row in found.top)
    has_only_inputs = not is_asked and width == len(labels)
    if has_only_inputs and _is_lines(found.table.path) and not found.header:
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
