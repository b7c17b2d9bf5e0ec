"""Which columns of a half-done table are answers, and which inputs each of them draws on."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from transformer_cli.config.recipe import Recipe
from transformer_cli.config.schema import Split
from transformer_cli.data.examples import answer_in
from transformer_cli.data.headed_table import HeadedTable, Label, open_headed
from transformer_cli.data.splits import paths_of
from transformer_cli.data.tables.table import Cells
from transformer_cli.errors import InputError, excerpt
from transformer_cli.text.pairs import Row, evenly_spaced
from transformer_cli.text.relations import copying_gain

FEWEST_ANSWERS = 4  # a column with fewer holds a remark or two
SAMPLE, LONGEST_CELL = 50, 300  # rows and characters, enough to tell what is copied
SOME_COPYING, MUCH_COPYING, ALL_COPYING = 0.25, 0.6, 0.95  # as `copying_gain` measures it


class Roles(NamedTuple):
    """What one model reads and writes. Columns count from 0."""

    inputs: list[int]
    answer: int
    features: list[int]  # the column of tags, if there is one


def choose_roles(
    split: Split, blank: str | None, inputs: Sequence[Label], answers: Sequence[Label]
) -> tuple[HeadedTable, list[Roles]]:
    """One for each answer column. What the user did not name is worked out from the rows."""
    if not split.file:
        raise InputError("Columns can be worked out only for one table. Name them all.")
    features = [] if split.features is None else [split.features]
    if split.columns != "auto" and not (inputs or answers):
        source, target = split.columns
        inputs, answers = source if isinstance(source, tuple) else [source], [target]
    [path] = paths_of(split)
    known = [[*inputs, *features, *answers]]
    found = open_headed(path, split, "task.train", known, fewest=2, expects_header=True)
    table = _HalfDoneTable(found, blank)

    named_inputs, named_answers, tags = map(table.find, (inputs, answers, features))
    if set(named_inputs) & set(named_answers):
        raise InputError("A column cannot be both in `columns` and the `answer`.")
    chosen = named_answers or table.answer_columns(named_inputs, besides=tags)
    for answer in chosen:
        if not table.filled[answer]:
            raise InputError(
                f"Column {found.describe(answer)} of {path} has no answers yet. Type some in; "
                "twenty is a good start."
            )
    return found, [
        Roles(named_inputs or table.input_columns(answer, [*chosen, *tags]), answer, tags)
        for answer in chosen
    ]


def describe_roles(found: HeadedTable, roles: Roles) -> str:
    inputs = " and ".join(map(found.describe, [*roles.inputs, *roles.features]))
    return f"Learning column {found.describe(roles.answer)} from {inputs}."


def columns_setting(inputs: Sequence[Label], answer: Label) -> str:
    """As --set takes it."""
    labels = [list(inputs) if len(inputs) > 1 else inputs[0], answer]
    return f"task.train.columns={json.dumps(labels, ensure_ascii=False)}"


def with_roles(recipe: Recipe, found: HeadedTable, roles: Roles) -> Recipe:
    """So that training reads just those cells."""
    # As a mapping, a sheet's name keeps the spaces at its ends. Later settings then add to it.
    sheet = json.dumps({"sheet": found.table.sheet}, ensure_ascii=False)
    first = [f"task.train={sheet}"] if found.table.sheet else []
    inputs, answer = [*map(found.label, roles.inputs)], found.label(roles.answer)
    last = [columns_setting(inputs, answer)]
    if found.header and all(isinstance(label, int) for label in [*inputs, answer]):
        last.append("task.train.header=true")  # no name would show where it is
    return replace(recipe, overrides=[*first, *recipe.overrides, *last])


class _HalfDoneTable:
    def __init__(self, found: HeadedTable, blank: str | None) -> None:
        self.found, self.blank = found, blank
        self.rows = [row for row in found.body() if not row.is_blank]
        if not self.rows:
            raise InputError(f"{found.table.path} has no rows.")
        self.width = max(len(found.names), *(len(row.cells) for row in self.rows))
        self.with_data = found.columns_with_data(self.rows, self.width)
        self.filled = [_count_filled(self.rows, column) for column in range(self.width)]

    def find(self, labels: Sequence[Label]) -> list[int]:
        columns = []
        for label in labels:
            if (column := self.found.column(label, self.width)) is None:
                has = self.found.describe_columns()
                raise InputError(f"There is no column {excerpt(label)}: {has}.")
            columns.append(column)
        return list(dict.fromkeys(columns))

    def answer_columns(self, inputs: list[int], besides: list[int]) -> list[int]:
        """Those that are only partly filled, or that an earlier round has answered."""
        found, filled = self.found, self.filled
        others = [column for column in self.with_data if column not in (*inputs, *besides)]
        fullest = max((filled[column] for column in inputs or others), default=0)
        partly = [column for column in others if filled[column] < fullest]
        partly = [column for column in partly if filled[column] >= FEWEST_ANSWERS] or partly
        emptiest = min((filled[column] for column in partly), default=0)
        answers = {n for n in partly if filled[n] == emptiest or not self._is_data_with_gaps(n)}

        prefixes = {group.prefix for group in found.added}
        answers |= {column for column in others if found.prefix(column) in prefixes}
        if inputs and len(others) == 1:
            return others
        if not answers:
            raise InputError(
                f"No column is partly filled: {found.describe_columns()}. Type the answers for "
                "some rows, or say which column has them with `answer`."
            )
        if with_gaps := [found.describe(column) for column in partly if column not in answers]:
            found.notes.append(
                f"The gaps in {' and '.join(with_gaps)} are left. To fill them, name the answer "
                "columns."
            )
        return sorted(answers)

    def input_columns(self, answer: int, besides: list[int]) -> list[int]:
        """The fewest that the answers can be copied from; or all, where they are not copied."""
        answered = [row for row in self.rows if row.at(answer).strip()]
        waiting = [row for row in self.rows if not row.at(answer).strip()]

        def is_at_hand(column: int) -> bool:
            """Another answer column may be filled in the examples, but not in the rows to do."""
            share = _count_filled(answered, column) / len(answered)
            return share > 0 and _count_filled(waiting, column) >= len(waiting) * share / 2

        added = {column for group in self.found.added for column in group.columns}
        unused = added.union(besides)
        candidates = [n for n in range(self.width) if n not in unused and is_at_hand(n)]
        with_data = [column for column in candidates if column in self.with_data]
        if not with_data:
            raise InputError(
                f"No column could be the input for {self.found.describe(answer)}: "
                f"{self.found.describe_columns()}. Say which to read with `columns`."
            )

        sample = self._sample(answer)
        copied = _copied_columns(sample, candidates, answer)
        gain = _gain(sample, copied, answer)
        if len(sample) < FEWEST_ANSWERS or gain < SOME_COPYING:
            return with_data
        if gain < ALL_COPYING:  # a column of a few values, such as a country, may decide the rest
            copied += [column for column in with_data if _has_few_values(answered, column)]
        return sorted(set(copied))

    def _is_data_with_gaps(self, column: int) -> bool:
        """Most rows have it, and it is not made from a fuller column."""
        if self.filled[column] <= len(self.rows) / 2:
            return False
        fuller = [other for other in self.with_data if self.filled[other] > self.filled[column]]
        return _gain(self._sample(column), fuller, column) < MUCH_COPYING

    def _sample(self, answer: int) -> list[Cells]:
        rows = [row for row in self.rows if answer_in(row.at(answer), self.blank).strip()]
        return evenly_spaced(rows, SAMPLE)


def _copied_columns(rows: Sequence[Cells], candidates: list[int], answer: int) -> list[int]:
    """Each is left out in turn, the least promising first, and stays out if it is not missed."""

    def promise(column: int) -> tuple[float, int]:
        length = sum(len(row.at(column)) for row in rows)
        return _gain(rows, [column], answer), -length

    kept, gain = candidates, _gain(rows, candidates, answer)
    for column in sorted(candidates, key=promise):
        others = [other for other in kept if other != column]
        without = _gain(rows, others, answer)
        noise = 0.01 + 0.1 * (1 - gain)  # what is not copied turns up anywhere by chance
        if without >= gain - noise:
            kept, gain = others, without
    return kept


def _gain(rows: Sequence[Cells], inputs: Sequence[int], answer: int) -> float:
    pairs = [
        Row(tuple(row.at(n)[:LONGEST_CELL] for n in inputs), row.at(answer)[:LONGEST_CELL])
        for row in rows
    ]
    return copying_gain(pairs) if pairs and inputs else 0


def _has_few_values(rows: Sequence[Cells], column: int) -> bool:
    return 1 < len({row.at(column) for row in rows}) <= len(rows) / 2


def _count_filled(rows: Sequence[Cells], column: int) -> int:
    return sum(bool(row.at(column).strip()) for row in rows)
