"""Where a model's inputs stand in a table that it is to decode."""

from collections.abc import Sequence
from typing import NamedTuple

from transformer_cli.data.headers import is_header
from transformer_cli.data.readers import Label
from transformer_cli.data.tables.table import Cells, Table
from transformer_cli.errors import InputError, excerpt
from transformer_cli.system.files import content_suffix


class Inputs(NamedTuple):
    header: Cells | None
    columns: list[int]  # counting from 0


def find_inputs(
    table: Table, top: Sequence[Cells], trained: Sequence[Label], asked: Sequence[Label]
) -> Inputs:
    """By the labels that the user `asked` for, or else by those that it was `trained` with.

    `top` holds the first rows that are not blank.
    """
    if asked and len(asked) != len(trained):
        raise InputError(
            f"The model reads {len(trained)} columns ({', '.join(map(str, trained))}), and "
            f"`columns` names {len(asked)}."
        )
    labels = asked or trained
    header = _find_header(table, top, [*labels], [*trained])
    names = header.cells if header else []
    width = max(len(row.cells) for row in top)
    found = [_column(label, names, width, table) for label in labels]

    # A number from training says nothing about a table that has names.
    is_guess = bool(header) and not asked and any(isinstance(label, int) for label in labels)
    if None not in found and not is_guess:
        return Inputs(header, [column for column in found if column is not None])
    is_like_lines = len(labels) == 1 or (content_suffix(table.path) == ".tsv" and not header)
    if not asked and width == len(labels) and is_like_lines:
        return Inputs(header, list(range(width)))
    raise _not_found(table, header or top[0], labels, bool(header), is_guess)


def _find_header(
    table: Table, top: Sequence[Cells], labels: list[Label], trained: list[Label]
) -> Cells | None:
    if table.names:
        return Cells(0, table.names)
    for own in (labels, trained):
        wanted = {_folded(label) for label in own if isinstance(label, str)}
        for row in top if wanted else ():
            if wanted <= set(map(_folded, row.cells)):
                return row
    return top[0] if is_header(top[0], top[1:]) else None


def _column(label: Label, names: Sequence[str], width: int, table: Table) -> int | None:
    if isinstance(label, int):
        return label - 1 if 1 <= label <= width else None
    exact = [column for column, name in enumerate(names) if name.strip() == label]
    alike = [column for column, name in enumerate(names) if _folded(name) == _folded(label)]
    matches = exact or alike
    if len(matches) > 1:
        raise InputError(
            f"{table.path} has {len(matches)} columns named {excerpt(label)}. Give the number of "
            "one with `columns`."
        )
    return matches[0] if matches else None


def _folded(name: str) -> str:
    return name.strip().casefold()


def _not_found(
    table: Table, first: Cells, labels: Sequence[Label], has_header: bool, is_guess: bool
) -> InputError:
    cells = ", ".join(f"{n}: {excerpt(cell, 24)}" for n, cell in enumerate(first.cells[:12], 1))
    has = f"{table.path} has the columns {cells}" if has_header else f"{table.path} starts {cells}"
    if is_guess:
        wanted = "The training file had no names for its columns"
    else:
        wanted = f"The model is to read {' and '.join(map(excerpt, labels))}"
    return InputError(f"{wanted}, and {has}. Say which to read with `columns`, by name or number.")
