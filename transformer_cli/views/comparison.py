"""Groups of runs side by side: with their learning curves, or as a table to paste elsewhere."""

import csv
import io
import re
import sys
from collections.abc import Sequence

from transformer_cli.data.tables.writing import as_csv_text
from transformer_cli.experiments.compare import Comparison, Group
from transformer_cli.experiments.trend import Trend
from transformer_cli.views.console import note, show, show_json, table, visible
from transformer_cli.views.plots import letter_of, show_curves, show_trend
from transformer_cli.views.scores import COLUMNS

LATEX_ESCAPES = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
}
NAMED_KEYS = 2


def show_comparison(
    comparison: Comparison, trend: Trend | None, format: str, with_curves: bool = True
) -> None:
    for folder, first in comparison.repeats.items():
        note(f"{folder} has the settings and seed of {first}, so it is not counted again.")
    for names, cause in comparison.incomparable:
        columns = ", ".join(COLUMNS[name].heading.removesuffix(" %") for name in names)
        note(f"Do not compare these columns between groups: {columns}. {cause}.")
    writers = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}
    if format == "json":
        for group in comparison.finished:
            show_json(_record(group, comparison))
    elif format in writers:
        sys.stdout.write(writers[format](comparison))
    else:
        _show_table(comparison)
        if trend:
            show_trend(trend)
        if with_curves and any(group.curve for group in comparison.groups):
            show_curves(comparison)


def _record(group: Group, comparison: Comparison) -> dict[str, object]:
    record = {
        "settings": group.settings,
        "varied": group.varied,
        "runs": len(group.folders),
        "folders": group.folders,
        "seeds": group.seeds,
        "split": comparison.split or "valid",
        "beam": comparison.beam,
        **group.scores,
    }
    tests = {"p_value": group.p_values, "tested_against": group.tested_against}
    return record | tests if group.p_values else record


def _show_table(comparison: Comparison) -> None:
    groups, names = comparison.groups, comparison.columns
    headings = ["runs", *(COLUMNS[name].heading for name in names)]
    rows = table("", "settings", *headings, numbers=headings, compact=True)
    widest = max(len(label) for group in groups for label in describe_settings(group))
    rows.columns[1].min_width = min(24, widest)
    for index, group in enumerate(groups):
        cells = [letter_of(index), "\n".join(describe_settings(group)), str(len(group.folders))]
        for name in names:
            cells.append(_score_cell(group, name, "\n{}"))
        rows.add_row(*cells)
    whose = f"Scores on the {comparison.split} split" if comparison.split else "Validation scores"
    show(rows, f"{whose}: mean ± standard deviation over seeds.")
    if any(group.p_values for group in groups):
        show("p is from a paired test against the first group with the same examples.")
    if unlabelled := comparison.unlabelled:
        more = f" and {len(unlabelled) - NAMED_KEYS} more" if len(unlabelled) > NAMED_KEYS else ""
        show(f"Also different: {', '.join(unlabelled[:NAMED_KEYS])}{more}. See --format json.")


def describe_settings(group: Group) -> list[str]:
    state = [] if group.scores else [f"{group.folders[0]}, unfinished"]
    return [visible(label) for label in [*group.labels, *state]] or ["(as configured)"]


def _score_cell(group: Group, name: str, around_p: str) -> str:
    """The mean, the spread if there are several seeds, and a p-value if one was tested."""
    if name not in group.scores:
        return ""
    score = group.scores[name]
    text = _number(name, score.mean)
    if score.std is not None:
        text += f" ±{_number(name, score.std)}"
    if (p := group.p_values.get(name)) is not None:
        text += around_p.format("p<0.001" if p < 0.001 else f"p={p:.3f}")
    return text


def as_csv(comparison: Comparison) -> str:
    """For a spreadsheet, so each number has a cell to itself, unscaled as in JSON."""
    rows: list[dict[str, object]] = []
    for group in comparison.finished:
        row: dict[str, object] = {k: as_csv_text(str(value)) for k, value in group.varied.items()}
        row["runs"] = len(group.folders)
        for name in filter(group.scores.get, comparison.columns):
            score = group.scores[name]
            row |= {name: score.mean, f"{name}_std": score.std}
            if name in group.p_values:
                row[f"{name}_p"] = group.p_values[name]
            for seed, value in zip(group.seeds, score.values, strict=True):
                row[f"{name}_seed_{seed}"] = value
        rows.append(row)
    text = io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_markdown(comparison: Comparison) -> str:
    def line(cells: Sequence[str]) -> str:
        escaped = (re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", cell) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    headings, *rows = table_cells(comparison)
    rule = "|---|" + "---:|" * (len(headings) - 1) + "\n"
    return line(headings) + rule + "".join(map(line, rows))


def as_latex(comparison: Comparison) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(LATEX_ESCAPES)) for cell in cells) + r" \\"

    headings, *rows = table_cells(comparison)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}}"
    lines = [begin, r"\hline", line(headings), r"\hline", *map(line, rows), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def table_cells(comparison: Comparison) -> list[list[str]]:
    """The headings, and a row for each group. The first score is also given seed by seed."""
    names, groups = comparison.columns, comparison.finished
    main = "bleu" if "bleu" in names else names[0]
    has_seeds = any(len(group.seeds) > 1 for group in groups)
    rows = [["settings", "runs", *(COLUMNS[name].heading for name in names)]]
    if has_seeds:
        rows[0].append(f"{COLUMNS[main].heading} by seed")
    for group in groups:
        row = [", ".join(describe_settings(group)), str(len(group.folders))]
        for name in names:
            row.append(_score_cell(group, name, " ({})"))
        if has_seeds:
            values = group.scores[main].values if main in group.scores else []
            row.append(", ".join(_number(main, value) for value in values))
        rows.append(row)
    return rows


def _number(name: str, value: float) -> str:
    _, scale, decimals = COLUMNS[name]
    return f"{value * scale:.{decimals}f}"
