"""Pairs from the columns of a table, or from aligned files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from transformer_cli.config.schema import Layout
from transformer_cli.data.headers import SOURCE_NAMES, TARGET_NAMES, is_header
from transformer_cli.data.tables.opening import open_table
from transformer_cli.data.tables.table import ANSWER_COLUMNS, Cells, Table, Unreadable
from transformer_cli.errors import InputError, excerpt
from transformer_cli.system.files import read_lines
from transformer_cli.text.columns import BETWEEN_TAGS, sorted_tags
from transformer_cli.text.pairs import Row, tidy

ATTRIBUTION = re.compile(r"CC[- ]BY|CC0|attribution|tatoeba|licen[cs]e", re.IGNORECASE)
ID_NAME = re.compile(r"id|#|no\.?|nr\.?|row|index", re.IGNORECASE)
LINE_BREAK = re.compile(r"\r?\n")

Label = str | int  # a column's name, or its number counting from 1


@dataclass
class Pairs:
    """The rows of a split, empty ones too, and how its first file was read."""

    rows: list[Row]
    inputs: list[Label] = field(default_factory=lambda: [1])  # the features come last
    target: Label = 2
    has_features: bool = False
    notes: list[str] = field(default_factory=list)  # what the user should know


def read_aligned(source: Path, targets: Sequence[Path]) -> list[Row]:
    """A row for each line of each target."""
    sources = list(read_lines(source))
    references = [list(read_lines(path)) for path in targets]
    for path, lines in zip(targets, references, strict=True):
        check_aligned(source, len(sources), path, len(lines))
    name = str(source)
    return [
        Row(text, lines[index], index + 1, name, is_aligned=True)
        for index, text in enumerate(sources)
        for lines in references
    ]


def check_aligned(source: Path, sources: int, target: Path, targets: int) -> None:
    if sources != targets:
        raise InputError(
            f"{source} has {sources:,} lines and {target} has {targets:,}. "
            "Each line of one must translate the same line of the other."
        )


def read_columns(path: Path, layout: Layout, key: str, like: Pairs | None = None) -> Pairs:
    """`key` is the split's config key. If the file has the column names of `like`, those count."""
    table = open_table(path, layout, key)
    rows = list(table.rows())
    filled = [row for row in rows if not row.is_blank]
    if not filled:
        return Pairs([])
    header = None if table.names else _find_header(filled, layout, like, path, key)
    names = [cell.strip() for cell in header.cells] if header else table.names
    top = header.line if header else 0
    body = [row for row in filled if row.line > top]
    if not table.names:
        _check_widths([header, *body] if header else body, table)

    columns = _ColumnChooser(table, body or filled, names, key).choose(layout, like)
    labels: list[Label] = [(names[n] if names else "") or n + 1 for n in columns]
    has_features = layout.features is not None
    pairs = Pairs([], labels[:-1], labels[-1], has_features)
    for row in rows:
        if row.line > top:
            *inputs, target = texts_of(row, columns, path)
            source = joined_inputs(inputs, has_features)
            pairs.rows.append(Row(source, target, row.line, str(path)))

    if header and layout.header == "auto" and layout.columns == "auto":
        pairs.notes.append(f"{path.name}, line {top} is taken as the header.")
    if broken := [row.line for row in body if any("\n" in cell for cell in _cells(row, columns))]:
        pairs.notes.append(
            f"{path.name} has line breaks inside a cell in {len(broken):,} of its rows, first on "
            f"line {broken[0]}. They are read as spaces."
        )
    return pairs


def texts_of(row: Cells, columns: Sequence[int], path: Path) -> list[str]:
    """Each of those cells on one line. A row that ends early has empty cells."""
    texts = []
    for cell in _cells(row, columns):
        if isinstance(cell, Unreadable):
            raise InputError(f"{path}: {cell.cause}.")
        texts.append(tidy(LINE_BREAK.sub(" ", cell) if "\n" in cell else cell))
    return texts


def joined_inputs(texts: Sequence[str], has_features: bool) -> str:
    if not any(texts):
        return ""
    if has_features:
        texts = [*texts[:-1], BETWEEN_TAGS.join(sorted_tags(texts[-1]))]
    return "\t".join(texts)


def _cells(row: Cells, columns: Sequence[int]) -> list[str]:
    return [row.cells[column] if column < len(row.cells) else "" for column in columns]


def _find_header(
    rows: Sequence[Cells], layout: Layout, like: Pairs | None, path: Path, key: str
) -> Cells | None:
    if wanted := {label for label in layout.labels if isinstance(label, str)}:
        # It is the first row that has the names, below whatever title.
        return next((row for row in rows if wanted <= set(map(str.strip, row.cells))), rows[0])
    if layout.header is False:
        return None
    if like and {*like.inputs, like.target} <= set(map(str.strip, rows[0].cells)):
        return rows[0]
    # A title fills one cell, where a header fills as many as a pair.
    first = next((n for n, row in enumerate(rows) if sum(map(bool, row.cells)) > 1), 0)
    if layout.header == "auto":
        return rows[first] if is_header(rows[first], rows[first + 1 :]) else None
    if rows[first + 1 :] and is_header(rows[first + 1], []):
        raise InputError(
            f"{path}, line {rows[first].line} looks like a title above the header. Remove it, or "
            f"give {key}.columns by name."
        )
    return rows[first]


def _check_widths(rows: Sequence[Cells], table: Table) -> None:
    """A row with more or fewer delimiters than the rest would put its cells in wrong columns."""
    if not table.cells_can_shift:
        return
    # Columns at the end that are empty throughout, as from a stray delimiter, do not count.
    used = max(n for row in rows for n, cell in enumerate(row.cells, start=1) if cell.strip())
    widths = [min(len(row.cells), max(used, 2)) for row in rows]
    counts = Counter(widths)
    if counts[1] > len(rows) / 2:
        row = rows[widths.index(1)]
        raise InputError(
            f"{table.path}, line {row.line}: no {table.delimiter} in {excerpt(row.cells[0])}. Each "
            f"line needs a source, a {table.delimiter} and a target. CSV must be named .csv, and "
            "JSON Lines .jsonl."
        )
    del counts[1]  # a lone cell is a pair with an empty side
    [(usual, _)] = counts.most_common(1)
    for row, width in zip(rows, widths, strict=True):
        if width not in (usual, 1):
            raise InputError(
                f"{table.path}, line {row.line}: {width} {table.delimiter}-separated columns, "
                f"where most lines have {usual}."
            )


@dataclass
class _ColumnChooser:
    table: Table
    rows: Sequence[Cells]
    names: list[str] | None
    key: str

    def choose(self, layout: Layout, like: Pairs | None) -> list[int]:
        """The inputs, any features, and the target, each counting from 0."""
        if layout.columns != "auto":
            return [self._find(label) for label in layout.labels]
        if like and self.names and {*like.inputs, like.target} <= set(self.names):
            return [self._find(label) for label in [*like.inputs, like.target]]
        features = [] if layout.features is None else [self._find(layout.features)]
        source, target = self._only_two(besides=features)
        return [source, *features, target]

    @property
    def _width(self) -> int:
        return max(len(self.names or []), *(len(row.cells) for row in self.rows))

    def _find(self, label: Label) -> int:
        labels = range(1, self._width + 1) if isinstance(label, int) else self.names or []
        matches = [column for column, own in enumerate(labels) if own == label]
        if len(matches) != 1:
            has = f"the columns {', '.join(map(excerpt, self.names[:12]))}" if self.names else ""
            raise InputError(
                f"{self.key}.columns asks for column {label}, but {self.table.path} has "
                f"{has or f'{self._width} columns'}."
            )
        return matches[0]

    def _only_two(self, besides: list[int]) -> tuple[int, int]:
        """Where nothing else could be meant."""
        used = [n for n in range(self._width) if n not in besides and self._holds_text(n)]
        if self.names and tuple(self.names[-3:]) == ANSWER_COLUMNS:  # a table that `decode` wrote
            used = [column for column in used if column < len(self.names) - 3]
        if self.names and self._width > 2:
            used = [column for column in used if not ID_NAME.fullmatch(self._name(column))]
        if len(used) == 1 and used[0] + 1 < self._width:
            used.append(used[0] + 1)  # no target is filled in yet
        if len(used) != 2:
            raise self._ambiguous(used)
        first, second = used
        is_backwards = re.match(TARGET_NAMES, self._name(first), re.IGNORECASE) and re.match(
            SOURCE_NAMES, self._name(second), re.IGNORECASE
        )
        return (second, first) if is_backwards else (first, second)

    def _holds_text(self, column: int) -> bool:
        cells = (cell for row in self.rows for cell in _cells(row, [column]) if cell.strip())
        return any(column < 2 or not ATTRIBUTION.search(cell) for cell in cells)

    def _name(self, column: int) -> str:
        return self.names[column] if self.names and column < len(self.names) else ""

    def _ambiguous(self, used: list[int]) -> InputError:
        row = max(self.rows[:100], key=lambda row: sum(map(bool, row.cells)))
        shown = [
            f"{n + 1}: {f'{self._name(n)}, as in ' if self._name(n) else ''}{excerpt(cell, 30)}"
            for n, cell in zip(used[:12], _cells(row, used), strict=False)
        ]
        message = f"{self.table.path}, line {row.line} has these columns: {'; '.join(shown)}."
        if len(used) < 2:
            return InputError(f"{message} It needs a source and a target.")
        first, second, third = (column + 1 for column in used[:3])
        columns = f"--set '{self.key}.columns="
        return InputError(
            f"{message} Say how to use them, by name or by number:",
            f"{columns}[{first}, {second}]' --set {self.key}.features={third}  # {third} has tags",
            f"{columns}[[{first}, {second}], {third}]'  # two inputs, then the target",
            f"{columns}[{first}, {second}]'  # a source and its target, and no more",
        )
