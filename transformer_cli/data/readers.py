"""Pairs from the columns of a table, or from aligned files."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from transformer_cli.config.schema import Layout
from transformer_cli.data.headed_table import HeadedTable, Label, open_headed
from transformer_cli.data.headers import FEWEST_ROWS, SOURCE_NAMES, TARGET_NAMES, folded
from transformer_cli.data.tables.table import Cells, Table
from transformer_cli.errors import InputError, excerpt
from transformer_cli.system.files import read_lines
from transformer_cli.text.columns import BETWEEN_TAGS, sorted_tags
from transformer_cli.text.pairs import Row


@dataclass
class SplitRows:
    """The rows of a split, empty ones too, and how its first file was read."""

    rows: list[Row]
    inputs: list[Label] = field(default_factory=lambda: [1])  # the features come last
    target: Label = 2
    has_features: bool = False
    notes: list[str] = field(default_factory=list)  # what the user should know
    sheet: str | None = None  # of a workbook


def read_aligned(source: Path, targets: Sequence[Path]) -> list[Row]:
    """A row for each line of each target."""
    sources = list(read_lines(source))
    references = [list(read_lines(path)) for path in targets]
    for path, lines in zip(targets, references, strict=True):
        check_aligned(source, len(sources), path, len(lines))
    name = str(source)
    return [
        Row((text,), lines[index], index + 1, name, is_aligned=True)
        for index, text in enumerate(sources)
        for lines in references
    ]


def check_aligned(source: Path, sources: int, target: Path, targets: int) -> None:
    if sources != targets:
        raise InputError(
            f"{source} has {sources:,} lines and {target} has {targets:,}. "
            "Each line of one must translate the same line of the other."
        )


def read_columns(path: Path, layout: Layout, key: str, like: SplitRows | None = None) -> SplitRows:
    """`key` is the split's config key. If the file has the column names of `like`, those count."""
    known = [layout.labels]
    if like and layout.header is not False:
        known.append([*like.inputs, like.target])
    found = open_headed(path, layout, key, known, fewest=2)
    rows = list(found.body())
    body = [row for row in rows if not row.is_blank]
    if not body:
        return SplitRows([])
    if found.table.delimiter:
        _check_widths([found.header, *body] if found.header else body, found.table)

    columns = _ColumnChooser(found, body, key).choose(layout, like)
    labels: list[Label] = [found.name(column) or column + 1 for column in columns]
    has_features = layout.features is not None
    pairs = SplitRows([], labels[:-1], labels[-1], has_features, found.notes, found.table.sheet)
    file = str(path)
    for row in rows:
        *inputs, target = found.texts(row, columns)
        pairs.rows.append(Row(input_cells(inputs, has_features), target, row.line, file))

    if broken := [row.line for row in body if "\n" in "".join(map(row.at, columns))]:
        pairs.notes.append(
            f"{path.name} has line breaks inside a cell in {len(broken):,} of its rows, first on "
            f"line {broken[0]}. They are read as spaces."
        )
    return pairs


def input_cells(texts: Sequence[str], has_features: bool) -> tuple[str, ...]:
    """Tags are a set, so they are put in one order."""
    if has_features:
        return (*texts[:-1], BETWEEN_TAGS.join(sorted_tags(texts[-1])))
    return tuple(texts)


def _check_widths(rows: Sequence[Cells], table: Table) -> None:
    """A row with more or fewer delimiters than the rest would put its cells in wrong columns."""
    # Columns at the end that are empty throughout, as from a stray delimiter, do not count.
    used = max(n for row in rows for n, cell in enumerate(row.cells, start=1) if cell.strip())
    widths = [min(len(row.cells), max(used, 2)) for row in rows]
    counts = Counter(widths)
    # In a half-done table, the rows with no answer yet may well end at their source.
    is_half_done = widths[0] > 1 and len(rows) - counts[1] >= FEWEST_ROWS
    if counts[1] > len(rows) / 2 and not is_half_done:
        row = rows[widths.index(1)]
        raise InputError(
            f"{table.path}, line {row.line}: no {table.delimiter} in {excerpt(row.cells[0])}. Each "
            f"line needs a source, a {table.delimiter} and a target. CSV must be named .csv, and "
            "JSON Lines .jsonl."
        )
    del counts[1]  # a lone cell is a source with no answer yet
    [(usual, _)] = counts.most_common(1)
    for row, width in zip(rows, widths, strict=True):
        if width not in (usual, 1):
            raise InputError(
                f"{table.path}, line {row.line}: {width} {table.delimiter}-separated columns, "
                f"where most lines have {usual}."
            )


class _ColumnChooser:
    def __init__(self, found: HeadedTable, rows: Sequence[Cells], key: str) -> None:
        self.found, self.rows, self.key = found, rows, key
        self.width = max(len(found.names), max(len(row.cells) for row in rows))

    def choose(self, layout: Layout, like: SplitRows | None) -> list[int]:
        """The inputs, any features, and the target, each counting from 0."""
        if layout.columns != "auto":
            return self._find(layout.labels)
        known = [*like.inputs, like.target] if like else []
        names = set(map(folded, self.found.names))
        if known and all(isinstance(label, str) and folded(label) in names for label in known):
            return self._find(known)
        features = self._find(layout.labels)
        source, target = self._only_two(besides=features)
        return [source, *features, target]

    def _find(self, labels: Sequence[Label]) -> list[int]:
        columns = [self.found.column(label, self.width) for label in labels]
        if missing := [
            f"column {label}" for label, n in zip(labels, columns, strict=True) if n is None
        ]:
            has = self.found.describe_columns()
            raise InputError(f"{self.key}.columns asks for {' and '.join(missing)}, but {has}.")
        return [column for column in columns if column is not None]

    def _only_two(self, besides: list[int]) -> tuple[int, int]:
        """Where nothing else could be meant."""
        used = [n for n in self.found.columns_with_data(self.rows, self.width) if n not in besides]
        if len(used) == 1 and used[0] + 1 < self.width:
            used.append(used[0] + 1)  # no target is filled in yet
        if len(used) != 2:
            raise self._ambiguous(used)
        first, second = used
        starts_with_target = re.match(TARGET_NAMES, self.found.name(first), re.IGNORECASE)
        ends_with_source = re.match(SOURCE_NAMES, self.found.name(second), re.IGNORECASE)
        return (second, first) if starts_with_target and ends_with_source else (first, second)

    def _ambiguous(self, used: list[int]) -> InputError:
        row = max(self.rows[:100], key=lambda row: row.filled)
        shown = []
        for column in used[:12]:
            name, example = self.found.name(column), excerpt(row.at(column), 30)
            shown.append(
                f"{column + 1}: {name}, as in {example}" if name else f"{column + 1}: {example}"
            )
        table = self.found.table
        where = f"{table.path}, sheet {excerpt(table.sheet)}" if table.sheet else table.path
        message = f"{where}, line {row.line} has these columns: {'; '.join(shown)}."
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
