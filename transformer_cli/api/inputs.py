"""Texts and pairs as Python has them: in lists, or in a frame of pandas or Polars.

Neither library is imported. Both have `frame.columns`, and columns with `to_list` and `to_numpy`.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from numbers import Number
from typing import Any

from transformer_cli.data.headed_table import LINE_BREAK, Label
from transformer_cli.data.readers import SplitRows, input_cells
from transformer_cli.errors import InputError, excerpt
from transformer_cli.text.pairs import Row, as_line, tidy

Labels = Label | Sequence[Label]


def is_frame(data: object) -> bool:
    return hasattr(type(data), "columns")


def lines_from(inputs: Any, name: str, labels: Sequence[Label] = ()) -> list[str]:
    """One for each item or row, with tabs between its cells. `labels` are the columns to read.

    `name` is the argument's, for errors. An open file will do, with or without a byte-order mark.
    """
    if is_frame(inputs):
        frame = _collected(inputs)
        inputs = _rows_of(frame, _columns_to_decode(frame, name, labels), name)
    elif hasattr(inputs, "to_list") and hasattr(inputs, "to_numpy"):
        inputs = _values_of(inputs)
    if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
        raise InputError(f"`{name}` takes a list of sentences, as in [{excerpt(inputs)}].")
    lines = []
    for index, item in enumerate(inputs):
        if isinstance(item, str):
            lines.append(item.removeprefix("\ufeff").rstrip("\r\n"))
        else:
            lines.append(as_line(_cells(item, f"{name}[{index}]")))
    return lines


def pairs_from(
    data: Any, columns: Labels, answer: Label | None, features: Label | None
) -> SplitRows:
    """The rows to train on, numbered from 1. One with no answer is not filled in yet."""
    if is_frame(data):
        frame = _collected(data)
        names = _columns_to_learn(frame, as_labels(columns), answer, features)
        rows = [(cells[:-1], cells[-1]) for cells in _rows_of(frame, names, "frame")]
        pairs = SplitRows([], [*map(str, names[:-1])], str(names[-1]), features is not None)
    else:
        rows = [_as_pair(item, index) for index, item in enumerate(data)]
        count = len(_cells(rows[0][0], "pairs[0]")) if rows else 1
        pairs = SplitRows([], [*range(1, count + 1)], count + 1)

    for index, (source, target) in enumerate(rows):
        where = f"pairs[{index}]"
        cells = _cells(source, where)
        if any(cells) and len(cells) != len(pairs.inputs):
            raise InputError(f"`{where}` has {len(cells)} inputs, unlike the first.")
        inputs = input_cells(cells, pairs.has_features)
        pairs.rows.append(Row(inputs, _text(target, where), index + 1, "pairs"))
    return pairs


def as_labels(columns: Labels) -> list[Label]:
    return [columns] if isinstance(columns, str | int) else list(columns)


def _as_pair(item: object, index: int) -> tuple[Any, Any]:
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise InputError(
            f"`pairs[{index}]` is {excerpt(item)}, but should be (input, answer), or "
            "((one input, another), answer)."
        )
    return item[0], item[1]


def _columns_to_learn(
    frame: Any, inputs: list[Label], answer: Label | None, features: Label | None
) -> list[Label]:
    """The inputs, any features, and the answer. What is not named must be all that is left."""
    others = [name for name in frame.columns if name not in (*inputs, answer, features)]
    if len(others) == (not inputs) + (answer is None):
        inputs = inputs or others[:1]
        answer = others[-1] if answer is None else answer
    if not inputs or answer is None or answer in inputs:
        raise InputError(
            f"The frame has the columns {_listed(frame)}. Say which to read with `columns`, and "
            "which other one to learn with `answer`."
        )
    return [*inputs, *([] if features is None else [features]), answer]


def _columns_to_decode(frame: Any, name: str, labels: Sequence[Label]) -> list[Label]:
    """Those with the right names; or else all, where their order cannot be mistaken."""
    by_name = {str(column): column for column in frame.columns}
    names = [label for label in labels if isinstance(label, str)]
    if names and len(names) == len(labels) and by_name.keys() >= set(names):
        return [by_name[label] for label in names]
    count = len(frame.columns)
    if count == (len(labels) or 1) and (count == 1 or not names):
        return list(frame.columns)
    wanted = ", ".join(map(excerpt, names)) or f"{len(labels) or 1} of them"
    raise InputError(
        f"`{name}` has the columns {_listed(frame)}, and the model reads {wanted}. Select or "
        "rename them, as in frame[['first', 'last']]."
    )


def _rows_of(frame: Any, names: Sequence[Label], argument: str) -> list[tuple[Any, ...]]:
    for name in names:
        if list(frame.columns).count(name) != 1:
            raise InputError(f"`{argument}` needs one column {excerpt(name)}: {_listed(frame)}.")
    return list(zip(*(_values_of(frame[name]) for name in names), strict=True))


def _collected(frame: Any) -> Any:
    """A lazy frame has no rows until it is asked for them."""
    return frame.collect() if hasattr(type(frame), "collect") else frame


def _values_of(column: Any) -> list[Any]:
    """`to_list` would turn a float32 of 19.99 into 19.989999771118164. NumPy's keep their width."""
    array = column.to_numpy()
    is_narrow = array.dtype.name in ("float16", "float32")
    return list(array if is_narrow else column.to_list())


def _listed(frame: Any) -> str:
    return ", ".join(map(excerpt, list(frame.columns)[:12]))


def _cells(item: object, where: str) -> list[str]:
    return [_text(cell, where) for cell in (item if isinstance(item, tuple | list) else [item])]


def _text(value: Any, where: str) -> str:
    """As a cell of a table is read: on one line, and empty if the value is missing."""
    if isinstance(value, str):
        return tidy(LINE_BREAK.sub(" ", value))
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if type(value).__name__ in ("float16", "float32"):
        value = float(str(value))
    if isinstance(value, float):
        # pandas turns a column of whole numbers into floats as soon as one is missing.
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, Number | date | time):
        return str(value)
    raise InputError(f"`{where}` is {excerpt(value)}, but should be a string.")
