"""A finished run's summary, and the report of a dry run."""

from pathlib import Path

from transformer_cli.data.survey import Dropped, Survey
from transformer_cli.errors import excerpt
from transformer_cli.runs.folder import LENGTH_KEYS, Run
from transformer_cli.runs.record import Result
from transformer_cli.views.console import (
    counted,
    facts,
    percent,
    show,
    show_json,
    table,
)
from transformer_cli.views.scores import SCORE_NAMES, score_text

UNKNOWN = "unknown, since the parent's data is not at hand"


def show_summary(run: Run, result: Result, warning: str | None, format: str) -> None:
    setup, scores = run.record.stretches[-1].environment, result.scores
    if format == "json":
        show_json(
            {
                "run": str(run.path),
                "device": setup.device,
                "precision": setup.precision,
                **result.model_dump(exclude={"scores"}),
                "warning": warning,
                **scores.model_dump(exclude_none=True),
            }
        )
        return
    remarks = [", stopped early"] if result.stopped_early else []
    if any(change.key in LENGTH_KEYS for change in run.record.changes):
        remarks.append(", extended")
    if run.record.parent:
        remarks.append(f", from {run.record.parent.folder}")
    if result.kept_step < result.steps:
        remarks.append(f"; kept step {result.kept_step:,}, best by {run.config.train.best_by}")
    examples = counted(result.validation_examples, "validation example")
    rows = [
        ("run", str(run.path)),
        ("parameters", f"{result.parameters:,}"),
        ("steps", f"{result.steps:,}{''.join(remarks)}"),
        ("time", f"{result.train_seconds:,.1f} s on {setup.device}, {setup.precision}"),
        ("exact match", f"{percent(scores.exact_match)} of {examples}"),
    ]
    rows += [
        (SCORE_NAMES[name], f"{score_text(name, getattr(scores, name))} with greedy decoding")
        for name in result.telling_scores
        if name != "exact_match"
    ]
    if result.length_penalty != 1:
        rows.append(("length penalty", f"{result.length_penalty:g} for beam search"))
    if not run.config.model.causal_mask:
        lesson = "with no causal mask it may read the answer, which decoding cannot"
        rows.append(("teacher-forced loss", f"{scores.loss:.3f}: {lesson}"))
    if result.seen_in_training:
        rows.append(
            ("seen in training", _seen(result.seen_in_training, result.validation_examples))
        )
    show("", facts(rows), "")


def _seen(count: int, examples: int) -> str:
    if count == examples:
        return f"all {count:,} validation sources, so the scores show only what was memorised"
    return f"{count:,} of the validation sources, which flatters the scores"


def describe_dropped(dropped: Dropped) -> str:
    lines = ", ".join(map(str, dropped.first_lines))
    more = ", …" if dropped.count > len(dropped.first_lines) else ""
    place = f"{Path(dropped.file).name}, {'line' if dropped.count == 1 else 'lines'} {lines}{more}"
    return f"{counted(dropped.count, 'pair')}: {dropped.reason} ({place})"


def describe_pair(source: str, target: str) -> str:
    return f"{excerpt(source, 60)} → {excerpt(target, 60)}"


def show_survey(survey: Survey) -> None:
    kept = (
        "generated afresh at each step" if survey.pairs_kept is None else f"{survey.pairs_kept:,}"
    )
    kept += f", and {survey.pairs_added:,} made from them" if survey.pairs_added else ""
    spreads = {"source": survey.source_lengths, "target": survey.target_lengths}
    seen = survey.seen_in_training
    rates = (survey.train_unknown_rate, survey.valid_unknown_rate)
    unknown = "{:.2%} in training, {:.2%} in validation".format(*rates)
    per_epoch = f" ({survey.steps_per_epoch:,} an epoch)" if survey.steps_per_epoch else ""
    rows = [
        *((f"{split} file", path) for split, paths in survey.files.items() for path in paths),
        *([("first pair", describe_pair(*survey.first_pair))] if survey.first_pair else []),
        ("training pairs", kept),
        *(("dropped", text) for text in [*map(describe_dropped, survey.pairs_dropped)] or ["none"]),
        ("validation pairs", f"{survey.validation_pairs:,}"),
        (
            "seen in training",
            f"{seen:,} of the validation sources" if seen is not None else UNKNOWN,
        ),
        *(
            (f"{side} tokens", f"{s.min} to {s.max}, median {s.median}")
            for side, s in spreads.items()
        ),
        ("vocabulary", f"{survey.vocabulary:,} ({survey.tokenizer})"),
        ("unknown tokens", unknown),
        ("steps", f"{survey.steps:,}{per_epoch}"),
        ("parameters", f"{survey.parameters:,}"),
    ]
    show(facts(rows))
    if survey.chosen:
        choices = table("auto chose", "because")
        choices.columns[0].no_wrap = True
        for choice in survey.chosen:
            choices.add_row(
                "\n".join(f"{k}={v}" for k, v in choice.settings.items()), choice.reason
            )
        show("", choices)
