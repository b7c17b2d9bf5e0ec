"""Decoding a table row by row, and writing it back with the answers beside the rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice, tee
from pathlib import Path
from typing import NamedTuple

from transformer_cli.config.schema import Layout
from transformer_cli.data.input_columns import find_inputs
from transformer_cli.data.readers import Label, joined_inputs, texts_of
from transformer_cli.data.tables.opening import JSON_SUFFIXES, open_table
from transformer_cli.data.tables.table import ANSWER_COLUMNS, Cells
from transformer_cli.data.tables.writing import WRITERS, NewCells
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_stream
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.errors import InputError
from transformer_cli.runs.files import check_can_write
from transformer_cli.system.files import content_suffix, read_lines, replacing
from transformer_cli.text.preprocessor import Preprocessor

TABLE_SUFFIXES = (".csv", ".xlsx", *JSON_SUFFIXES)
TOP_ROWS = 200  # enough to find the header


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
    guarded: int = 0  # new cells of a CSV file that were given an apostrophe


def is_table(path: Path, preprocessor: Preprocessor) -> bool:
    """A .tsv file with just the model's input columns is lines, as the model reads them."""
    if content_suffix(path) != ".tsv" or not path.is_file():
        return content_suffix(path) in TABLE_SUFFIXES
    top = [line.strip() for line in islice(read_lines(path), TOP_ROWS) if line.strip()]
    wider = sum(line.count("\t") >= preprocessor.columns.count for line in top)
    has_names = bool(top) and set(preprocessor.columns.labels) <= set(top[0].split("\t"))
    return has_names or wider > len(top) / 2


def check_destination(path: Path, files_read: Iterable[Path]) -> None:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"`to` takes a name that ends in {', '.join(WRITERS)}, not {path.name!r}.")
    check_can_write(path, "`to`", files_read)


class InputTable:
    """It is read once now, so that a broken file is met before any work, and again to decode."""

    def __init__(self, path: Path, preprocessor: Preprocessor, asked: Sequence[Label] = ()) -> None:
        self.preprocessor = preprocessor
        is_delimited = content_suffix(path) in (".csv", ".tsv")
        layout = Layout() if is_delimited else Layout(delimiter="tab", quoted=False)
        self.table = open_table(path, layout, None)

        top: list[Cells] = []
        self.length = self.width = 0
        for row in self.table.rows():
            self.length += 1
            self.width = max(self.width, len(row.cells))
            if len(top) < TOP_ROWS and not row.is_blank:
                top.append(row)
        if not top:
            raise InputError(f"{path} has no rows.")
        self.header, self.columns = find_inputs(self.table, top, preprocessor.columns.labels, asked)
        self._usual_width = len((self.header or top[0]).cells)

    @property
    def names(self) -> list[str]:
        """Distinct ones for all the columns, and then for the new ones."""
        own = [cell.strip() for cell in self.header.cells] if self.header else []
        own += [""] * (self.width - len(own))
        names: list[str] = []
        # In JSON Lines, the column `output.text` shows that the key `output` is taken.
        taken = {name.partition(".")[0] for name in self.table.names or [] if "." in name}
        for number, name in enumerate([*own, *ANSWER_COLUMNS], start=1):
            name = name or str(number)
            candidates = (name if copy == 1 else f"{name}_{copy}" for copy in count(1))
            names.append(next(candidate for candidate in candidates if candidate not in taken))
            taken.add(names[-1])
        return names

    def decode(self, translator: Translator, search: Search) -> Iterator[list[Answer]]:
        """Every row in order, a window at a time."""
        ahead, behind = tee((row, *self._input_of(row)) for row in self.table.rows())
        lines = (line or "" for _, line, _ in ahead)
        for results in decode_stream(translator, lines, search, f"{self.table.path}, row"):
            answers = []
            for result, (row, line, fault) in zip(results, behind, strict=False):
                if fault:
                    answers.append(Answer(row, _failure(result, fault, translator), failed=True))
                else:
                    answers.append(Answer(row, None if line is None else result))
            yield answers

    def write(self, windows: Iterable[list[Answer]], path: Path) -> TableSummary:
        names = self.names
        summary = TableSummary(str(path), names[self.width :])
        with replacing(path) as stream:
            writer = WRITERS[path.suffix.lower()](stream, self.table, names)
            if self.table.names:
                writer.add_header(Cells(0, self.table.names), summary.columns)
            for answers in windows:
                for row, result, failed in answers:
                    padded = row._replace(cells=row.cells + [""] * (self.width - len(row.cells)))
                    if result:
                        writer.add(padded, _new_cells(result))
                        summary.rows += 1
                        summary.failed += failed
                        summary.doubtful += result.is_doubtful and not failed
                    elif self.header and row.line == self.header.line:
                        writer.add_header(padded, summary.columns)
                    else:
                        writer.add(row, [])
            writer.finish()
        summary.guarded = writer.guarded
        return summary

    def _input_of(self, row: Cells) -> tuple[str | None, str | None]:
        """The row's line for the model, or else why it has none. A header needs neither."""
        if row.is_blank or (self.header and row.line <= self.header.line):
            return None, None
        is_too_wide = "".join(row.cells[self._usual_width :]).strip()
        if is_too_wide and self.table.cells_can_shift:
            return None, f"it has {len(row.cells)} cells, and the first row {self._usual_width}"
        try:
            texts = texts_of(row, self.columns, self.table.path)
            line = joined_inputs(texts, self.preprocessor.columns.tags is not None)
            self.preprocessor.check_line(line, str(self.table.path))
        except InputError as error:
            return None, error.message.removeprefix(f"{self.table.path}: ").rstrip(".")
        return (line, None) if line else (None, "the input is empty")


def _failure(empty: Decoded, fault: str, translator: Translator) -> Decoded:
    confidence = 0.0 if translator.calibration else None
    return replace(empty, confidence=confidence, unusual=[f"not decoded: {fault}"])


def _new_cells(result: Decoded) -> NewCells:
    cut = [] if result.finished else ["the output was cut at the length limit"]
    confidence = None if result.confidence is None else round(result.confidence, 3)
    return [result.output, confidence, "; ".join(result.unusual + cut)]
