"""A finished run: its summary, the rows that look wrong, and what to try next."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from transformer_cli.data.examples import Example
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import command_line
from transformer_cli.evaluation.baselines import interval
from transformer_cli.results import Baselines, CandidateScore, Result, Scores
from transformer_cli.runs.folder import LENGTH_KEYS, Run
from transformer_cli.views.console import (
    as_columns,
    counted,
    facts,
    note,
    percent,
    show,
    show_commands,
    table,
    visible,
)
from transformer_cli.views.scores import SCORE_NAMES, baselines_text, interval_text, score_text

if TYPE_CHECKING:
    from transformer_cli.evaluation.suspects import Suspect

SUGGESTED_MODEL, SUGGESTED_MEGABYTES = "hf:google/flan-t5-small", 310


def summary_record(
    run: Run, result: Result, warning: str | None, suspects: Sequence[Suspect]
) -> dict[str, object]:
    def scores_record(scores: Scores, examples: int) -> dict[str, object]:
        return scores.model_dump(exclude_none=True) | {
            "interval": interval(scores.exact_match, examples)
        }

    setup, valid = run.record.periods[-1].environment, None
    if split := result.valid:
        valid = split.model_dump(exclude={"scores"}) | scores_record(split.scores, split.examples)
    return {
        "run": str(run.path),
        "device": setup.device,
        "precision": setup.precision,
        "folds": run.config.train.folds,
        "members": run.config.train.ensemble_size,
        **result.model_dump(exclude={"scores", "calibration"}),
        **scores_record(result.scores, result.validation_examples),
        "valid": valid,
        "suspects": suspects,
        "warning": warning,
    }


def show_summary(run: Run, result: Result) -> None:
    setup, train = run.record.periods[-1].environment, run.config.train
    members = f" in each of {train.ensemble_size} members" if train.ensemble_size > 1 else ""
    rows = [
        ("run", str(run.path)),
        ("parameters", f"{result.parameters:,}{members}"),
        ("steps", ", ".join([f"{result.steps:,}", *_remarks_on_steps(run, result)])),
        ("time", f"{result.train_seconds:,.1f} s on {setup.device}, {setup.precision}"),
    ]
    what = "held-out example" if train.folds > 1 else "validation example"
    rows += _exact_match(
        "exact match", result.scores, result.validation_examples, what, result.baselines
    )
    if result.winners_luck:
        luck = f"{100 * result.winners_luck:.1f} points"
        rows.append(("", f"after taking off {luck}, since they also chose the candidate"))
    for name in result.telling_scores:
        if name != "exact_match":
            rows.append((SCORE_NAMES[name], score_text(name, getattr(result.scores, name))))
    if valid := result.valid:
        rows += _exact_match(
            "valid split", valid.scores, valid.examples, "example", valid.baselines
        )
    if not run.config.model.causal_mask:
        lesson = "with no causal mask it may read the answer, which decoding cannot"
        rows.append(("teacher-forced loss", f"{result.scores.loss:.3f}: {lesson}"))
    if result.seen_in_training:
        rows.append(
            ("seen in training", _seen(result.seen_in_training, result.validation_examples))
        )
    show("", facts(rows), "")
    if len(result.candidates) > 1:
        show(candidates_table(result.candidates), "")


def candidates_table(candidates: Sequence[CandidateScore]) -> Table:
    rows = table("candidate", "exact match", "loss", "", numbers=["exact match", "loss"])
    for tried in candidates:
        remark = "kept" if tried.kept else "dropped early" if tried.dropped_early else ""
        score = f"{percent(tried.exact_match)} of {tried.examples:,}"
        rows.add_row(visible(tried.name), score, f"{tried.loss:.2f}", remark)
    return rows


def suggest_trying(*command: object) -> None:
    note(
        "A pretrained model knows words, and may do better. This also tries Flan-T5-small, "
        f"after a download of {SUGGESTED_MEGABYTES} MB:"
    )
    note(f"  {command_line(*command, '--try', SUGGESTED_MODEL)}")


def show_suspects(suspects: Sequence[Suspect], blank: str | None) -> None:
    rows = table("line", "source", "your target", "the model expects", numbers=["line"])
    has_one_file = len({suspect.file for suspect in suspects}) == 1
    for row in suspects:
        place = str(row.line) if has_one_file else f"{visible(Path(row.file).name)}:{row.line}"
        answers = (visible(answer or blank or "") for answer in (row.target, row.output))
        rows.add_row(place, as_columns(row.source), *answers)
    file = f" of {visible(Path(suspects[0].file).name)}" if has_one_file else ""
    show(Text(f"Check these rows{file}. The other rows suggest another target.", "bold"), rows)


def show_next_commands(translator: Translator, examples: Sequence[Example]) -> None:
    assert translator.run
    run, commands = translator.run, []
    inputs = [_as_arguments(translator, example.source) for example in examples]
    if typeable := [words for words in inputs if words and not words[0].startswith("-")]:
        arguments = min(typeable, key=lambda words: abs(len(words[0].split()) - 3))
        for name in ("decode", "inspect-attention"):
            commands.append(command_line(name, run.path, *arguments, *run.plugin_options))
    commands.append(command_line("evaluate", run.path, *run.plugin_options))
    show_commands("\nNext, try:", commands)


def _as_arguments(translator: Translator, source: str) -> list[str]:
    """Empty where it has a tab or the like, which cannot be pasted."""
    columns = translator.preprocessor.columns
    text, _, tags = source.rpartition("\t") if columns.tags is not None else (source, "", "")
    if not text.strip() or not text.isprintable() or columns.unknown_tags(source):
        return []
    return [text] if columns.tags is None else [text, "--features", tags or ";"]


def _remarks_on_steps(run: Run, result: Result) -> list[str]:
    remarks = ["stopped early"] if result.stopped_early else []
    if any(change.key in LENGTH_KEYS for change in run.record.changes):
        remarks.append("extended")
    if run.record.parent:
        remarks.append(f"from {run.record.parent.folder}")
    if result.kept_step < result.steps:
        remarks.append(f"kept step {result.kept_step:,}, best by {run.config.train.best_by}")
    return remarks


def _exact_match(
    name: str, scores: Scores, examples: int, noun: str, baselines: Baselines | None
) -> list[tuple[str, str]]:
    margin = interval_text(interval(scores.exact_match, examples))
    rows = [(name, f"{percent(scores.exact_match)} of {counted(examples, noun)}; {margin}")]
    if baselines and (text := baselines_text(baselines.model_dump())):
        rows.append(("no model", text))
    return rows


def _seen(count: int, examples: int) -> str:
    if count == examples:
        return f"all {count:,} validation sources, so the scores show only what was memorised"
    return f"{count:,} of the validation sources, which flatters the scores"
