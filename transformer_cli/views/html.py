"""The report, and results in a notebook. The templates in pages/ escape every value."""

import base64
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from transformer_cli.config.settings import settings_of, to_yaml, with_paths
from transformer_cli.evaluation.metrics import is_exact
from transformer_cli.evaluation.mistakes import Span, spans
from transformer_cli.provenance.edits import describe_edits
from transformer_cli.results import MetricsRow
from transformer_cli.runs.members import read_metrics
from transformer_cli.views import beam_trace, worked
from transformer_cli.views.comparison import table_cells
from transformer_cli.views.console import as_columns, percent, visible
from transformer_cli.views.grids import label, last_tokens
from transformer_cli.views.scores import SCORE_NAMES, baselines_text, interval_text, score_text

if TYPE_CHECKING:  # a notebook shows an export's results without torch
    from torch import Tensor

    from transformer_cli.inspection.attention import Attention
    from transformer_cli.inspection.report import Moment, Report

LOSSES = {"train_loss": "training", "loss": "validation"}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(visible=visible, label=label, as_columns=as_columns, percent=percent)
    templates.globals.update(
        SCORE_NAMES=SCORE_NAMES,
        score_text=score_text,
        interval_text=interval_text,
        baselines_text=baselines_text,
        is_exact=is_exact,
        table_cells=table_cells,
        last_tokens=last_tokens,
        worked_view=worked,
        beam_view=beam_trace,
        open_cells=lambda mask: [[0.55 if cell else None for cell in row] for row in mask],
        spans=lambda output, references: (
            spans(output, references) if references else [Span(output, False)]
        ),
    )
    return templates


def fragment(macro: str, *arguments: Any) -> str:
    """One of the report's parts, on its own."""
    return str(getattr(_templates().get_template("parts.html").module, macro)(*arguments))


def report_page(report: Report, title: str) -> str:
    translator, run = report.translator, report.translator.run
    config, rows = translator.config, read_metrics(run) if run and not run.is_untuned else []
    result = run.record.result if run else None
    names = result.telling_scores if result else ["exact_match"]
    # Whoever gets the report has no use for the folders of the machine that made it.
    settings = with_paths(settings_of(config), lambda path: Path(path).name)
    charts = [_chart("loss", rows, LOSSES)]
    charts += [_chart(SCORE_NAMES[name], rows, {name: "validation"}) for name in names]
    template = _templates().get_template("report.html")
    return template.render(
        title=title,
        report=report,
        run=run,
        result=result,
        parameters=sum(parameter.numel() for parameter in translator.model.parameters()),
        code=describe_edits(run.record.model_edits) if run else None,
        config=to_yaml(settings),
        charts=[chart for chart in charts if chart],
        attention=_attention_data(report.moments) if report.moments else None,
        version=version("transformer-cli"),
    )


def _chart(title: str, rows: Sequence[MetricsRow], series: dict[str, str]) -> dict[str, Any] | None:
    """`series` names the line of each metric. A point has a place from 0 to 1 on each axis."""
    points = [(key, row["step"], row[key]) for key in series for row in rows if key in row]
    if not points:
        return None
    last = max(step for _, step, _ in points) or 1
    highest = max(value for _, _, value in points) or 1
    metric = next(iter(series))

    def text(value: float) -> str:
        return score_text(metric, value) if metric in SCORE_NAMES else f"{value:.3g}"

    lines: dict[str, list[tuple[float, float, str]]] = {name: [] for name in series.values()}
    for key, step, value in points:
        lines[series[key]].append((step / last, value / highest, f"step {step:,}: {text(value)}"))
    ticks = [(share, text(share * highest)) for share in (0, 0.5, 1)]
    return {"title": title, "last": f"{last:,}", "ticks": ticks, "lines": lines}


def _attention_data(moments: Sequence[Moment]) -> dict[str, Any]:
    """What pages/report.js draws from."""
    sentences = []
    for index, final in enumerate(moments[-1].attention):
        over_time = [moment.attention[index] for moment in moments]
        kinds = {kind: _one_kind(kind, over_time) for kind in final.weights}
        outputs = [visible(moment.outputs[index]) for moment in moments]
        sentences.append({"text": as_columns(final.source), "outputs": outputs, "kinds": kinds})
    return {"moments": [moment.name for moment in moments], "sentences": sentences}


def _one_kind(kind: str, over_time: Sequence[Attention]) -> dict[str, Any]:
    final = over_time[-1]
    queries, keys = final.labels(kind)
    queries = [label(query) for query in queries]
    for index, note in enumerate(final.notes(kind)):
        queries[index] += " (copied)" if note == "copied" else ""
    return {
        "queries": queries,
        "keys": [label(key) for key in keys],
        "layers": final.weights[kind].size(0),
        "heads": final.weights[kind].size(1),
        "mask": ["".join(map(str, row)) for row in final.masks[kind].int().tolist()],
        "weights": [_packed(attention.weights[kind]) for attention in over_time],
    }


def _packed(weights: Tensor) -> str:
    """A byte from 0 to 255 for each weight, in base64, as [layer][head][query][key]."""
    levels = (255 * weights.nan_to_num().clamp(0, 1)).round().byte()
    return base64.b64encode(levels.cpu().numpy().tobytes()).decode()
