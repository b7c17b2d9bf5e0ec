"""What a model is scored on: a source with its right outputs."""

from collections.abc import Iterable
from typing import NamedTuple

from transformer_cli.text.pairs import Row, canonical


class Example(NamedTuple):
    source: str
    references: list[str]  # every output that is right
    file: str = ""
    line: int = 0
    rows: tuple[str, ...] = ()  # the target of each table row that it stands for
    member: int | None = None  # in a run with folds, the member that did not train on it

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}" if self.file else "an example"


def answer_in(cell: str, blank: str | None) -> str:
    """An empty cell is not filled in yet, so an empty answer is written as `task.blank`."""
    return "" if blank and cell.strip().casefold() == blank.casefold() else cell


def with_empty_answers(rows: Iterable[Row], blank: str | None) -> list[Row]:
    return [row if answer_in(row.target, blank) else row._replace(target="") for row in rows]


def as_examples(rows: Iterable[Row]) -> list[Example]:
    """In a table, rows that share a source are one example. In aligned files, each line is."""
    groups: dict[object, list[Row]] = {}
    for row in rows:
        if (row.source + row.target).strip():  # a blank row would be a free exact match
            key = (row.file, row.line) if row.is_aligned else canonical(row.source)
            groups.setdefault(key, []).append(row)
    return [_example(group) for group in groups.values()]


def _example(rows: list[Row]) -> Example:
    first, targets = rows[0], tuple(row.target for row in rows)
    references = [target for target in dict.fromkeys(targets) if target.strip()]
    table_rows = () if first.is_aligned else targets
    return Example(first.source, references or [""], first.file, first.line, table_rows)
