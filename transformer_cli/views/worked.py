"""One head's arithmetic as tables of numbers, for the terminal, the report and a notebook."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from transformer_cli.views.console import facts, show, visible
from transformer_cli.views.grids import Grids, Numbers, label

if TYPE_CHECKING:
    from transformer_cli.inspection.attention import Attention
    from transformer_cli.inspection.worked import Rows, Worked

WIDEST_WHOLE_HEAD = 8
FIRST_DIMENSIONS = 4  # shown of a wider one


def show_worked(attention: Attention, worked: Worked) -> None:
    heading = [
        ("source", " ".join(map(label, attention.source_tokens))),
        ("output", attention.output + ("" if attention.finished else " (cut)")),
        ("head", f"{worked.kind} attention, layer {worked.layer}, head {worked.head}"),
    ]
    show(facts(heading), "", Grids(list(head_tables(worked))))
    if worked.follows_formula:
        show("", *map(visible, row_lines(worked)), "", Grids(row_tables(worked)))
    show("", *remarks(worked))


def head_tables(worked: Worked) -> Iterator[Numbers]:
    """Each follows from those before it."""
    queries, keys = worked.query_tokens, worked.key_tokens

    def by_key(title: str, rows: Rows, decimals: int = 2) -> Numbers:
        return Numbers(title, queries, keys, _written(rows, decimals))

    if worked.unturned_queries and worked.unturned_keys:
        yield _vectors("queries, before turning", queries, worked.unturned_queries)
        yield _vectors("keys, before turning", keys, worked.unturned_keys)
    yield _vectors("queries Q", queries, worked.queries)
    yield _vectors("keys K", keys, worked.keys)
    yield by_key("products: query · key", worked.products)
    root = f"√{len(worked.queries[0])} = " if worked.divisor != 1 else ""
    yield by_key(f"scaled: divided by {root}{worked.divisor:.4g}", worked.scaled)
    if worked.bias:
        yield by_key("bias, from the positions", worked.bias)
    if worked.scores:
        added = "plus bias, " if worked.bias else ""
        masking = "masked" if any(0 in row for row in worked.mask) else "no key is masked"
        yield by_key(f"scores: {added}{masking}", _masked_scores(worked))
    yield by_key("weights: softmax of each row", worked.weights, decimals=3)
    yield _vectors("values V", keys, worked.values)
    yield _vectors("outputs: weights · V", queries, worked.outputs)


def row_lines(worked: Worked) -> list[str]:
    """They name the row that `row_tables` works, and multiply out its first product."""
    row = _mixed_row(worked)
    key = worked.mask[row].index(1)
    pairs = zip(_shown(worked.queries[row]), worked.keys[key], strict=False)
    terms = [f"{_factor(one)}×{_factor(other)}" for one, other in pairs]
    terms += ["…"] if _is_cut(worked.queries[row]) else []
    query_name, key_name = label(worked.query_tokens[row]), label(worked.key_tokens[key])
    return [
        f"The row “{query_name}”, step by step. Its product with the key “{key_name}” is",
        f"{' + '.join(terms)} = {worked.products[row][key]:z.2f}",
    ]


def row_tables(worked: Worked) -> list[Numbers]:
    """The softmax and the weighted values of one query, with a line for each key."""
    row = _mixed_row(worked)
    scores, weights = _masked_scores(worked)[row], worked.weights[row]
    # Taking the same number from every score changes no weight, and keeps the powers small.
    lowered = [score - max(scores) for score in scores]
    powers = [math.exp(score) for score in lowered]
    softmax = [
        [f"{score:z.2f}", f"{less:z.2f}", f"{power:.3f}", f"{weight:.3f}"]
        for score, less, power, weight in zip(scores, lowered, powers, weights, strict=True)
    ]
    softmax.append(["", "", f"{sum(powers):.3f}", f"{sum(weights):.3f}"])
    weighted = [
        [weight * number for number in value]
        for weight, value in zip(weights, worked.values, strict=True)
    ]
    lines = [*worked.key_tokens, "sum"]
    return [
        Numbers("softmax: weight = exp / sum", lines, ["score", "- max", "exp", "weight"], softmax),
        _vectors("weight × value", lines, [*weighted, worked.outputs[row]]),
    ]


def remarks(worked: Worked) -> list[str]:
    width, lines = len(worked.queries[0]), []
    if worked.kind != "encoder":
        lines.append("A query is named “token read → next token”.")
    lines.append("The numbers are rounded, so a result by hand may be off by a few hundredths.")
    if _is_cut(worked.queries[0]):
        lines.append(
            f"Only the first {FIRST_DIMENSIONS} of {width} dimensions are shown. "
            f"The products use all {width}."
        )
    if worked.unturned_queries:
        lines.append("The position scheme turns each query and key by where its token stands.")
    if not worked.follows_formula:
        lines.append(
            "This attention is not the paper's. The products and their scaling are the paper's "
            "steps, and the other tables are what it really computed."
        )
    return lines


def _mixed_row(worked: Worked) -> int:
    """The query whose weights are the most spread, since a 1 among 0s would show little."""
    return min(range(len(worked.weights)), key=lambda row: max(worked.weights[row]))


def _masked_scores(worked: Worked) -> Rows:
    """The model gives a hidden key the lowest float, which the board writes as minus infinity."""
    return [
        [score if is_open else -math.inf for score, is_open in zip(scores, mask, strict=True)]
        for scores, mask in zip(worked.scores or [], worked.mask, strict=True)
    ]


def _vectors(title: str, tokens: Sequence[str], vectors: Rows) -> Numbers:
    """A column for each dimension."""
    cells = _written([_shown(vector) for vector in vectors])
    columns = [f"d{dimension}" for dimension in range(len(cells[0]))]
    if _is_cut(vectors[0]):
        return Numbers(title, tokens, [*columns, "…"], [[*row, "…"] for row in cells])
    return Numbers(title, tokens, columns, cells)


def _is_cut(vector: list[float]) -> bool:
    return len(vector) > WIDEST_WHOLE_HEAD


def _shown(vector: list[float]) -> list[float]:
    return vector[:FIRST_DIMENSIONS] if _is_cut(vector) else vector


def _written(rows: Rows, decimals: int = 2) -> list[list[str]]:
    return [[f"{number:z.{decimals}f}" for number in row] for row in rows]


def _factor(number: float) -> str:
    text = f"{number:z.2f}"
    return f"({text})" if text.startswith("-") else text
