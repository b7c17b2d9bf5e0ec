"""What is known of the data before training: in brief as it starts, and in full for a dry run."""

from pathlib import Path

from transformer_cli.errors import excerpt
from transformer_cli.tasks.dry_run import Dropped, DryRun, dropped_pairs
from transformer_cli.tasks.task import TrainingData
from transformer_cli.views.console import counted, facts, note, show, table


def note_data(data: TrainingData) -> None:
    for remark in data.notes:
        note(remark)
    if row := data.first_row:
        note(f"The first pair: {_describe_pair(row.source, row.target)}")
    note_dropped(data)
    if data.pairs and not data.config.task.held_out and data.config.train.folds == 1:
        note("No pairs are held out, so the scores are on the training pairs themselves.")
    if data.config.train.shortlist >= (size := len(data.preprocessor.target)):
        note(f"train.shortlist saves nothing: the vocabulary has {size:,} tokens.")


def note_dropped(data: TrainingData) -> None:
    for dropped in dropped_pairs(data):
        note(f"Dropped {describe_dropped(dropped)}.")


def show_dry_run(report: DryRun) -> None:
    show(facts([*_about_pairs(report), *_about_candidates(report), *_about_tokens(report)]))
    if report.chosen:
        choices = table("auto chose", "because")
        choices.columns[0].no_wrap = True
        for choice in report.chosen:
            settings = (f"{key}={str(value).lower()}" for key, value in choice.settings.items())
            choices.add_row("\n".join(settings), choice.reason)
        show("", choices)
    if report.rules:
        rules = table("text rule that is on", "evidence")
        rules.columns[0].no_wrap = True
        for rule in report.rules:
            rules.add_row(rule.name.replace("_", " "), rule.evidence)
        show("", rules)


def _about_pairs(report: DryRun) -> list[tuple[str, str]]:
    rows = [(f"{split} file", path) for split, paths in report.files.items() for path in paths]
    rows += [("note", remark) for remark in report.notes]
    if report.first_pair:
        rows.append(("first pair", _describe_pair(*report.first_pair)))

    kept = "generated afresh at each step"
    if report.pairs_kept is not None:
        made = f", and {report.pairs_added:,} made from them" if report.pairs_added else ""
        kept = f"{report.pairs_kept:,}{made}"
    rows.append(("training pairs", kept))
    rows += [
        ("dropped", text) for text in [*map(describe_dropped, report.pairs_dropped)] or ["none"]
    ]

    folds = f"; each of {report.folds} members leaves out one fold" if report.folds > 1 else ""
    rows.append(("validation pairs", f"{report.validation_pairs:,}{folds}"))
    if report.seen_in_training is None:
        return [*rows, ("seen in training", "unknown, since the parent's data is not at hand")]
    return [*rows, ("seen in training", f"{report.seen_in_training:,} of the validation sources")]


def _about_candidates(report: DryRun) -> list[tuple[str, str]]:
    if len(report.candidates) < 2:
        return []
    first, *rivals = report.candidates
    return [("candidates", f"{first}, as below; if that falls short, {', '.join(rivals)}")]


def _about_tokens(report: DryRun) -> list[tuple[str, str]]:
    source, target = report.source_lengths, report.target_lengths
    in_training, in_validation = report.train_unknown_rate, report.valid_unknown_rate
    per_epoch = f" ({report.steps_per_epoch:,} an epoch)" if report.steps_per_epoch else ""
    return [
        ("source tokens", f"{source.min} to {source.max}, median {source.median}"),
        ("target tokens", f"{target.min} to {target.max}, median {target.median}"),
        ("vocabulary", f"{report.vocabulary:,} ({report.tokenizer})"),
        ("unknown tokens", f"{in_training:.2%} in training, {in_validation:.2%} in validation"),
        ("steps", f"{report.steps:,}{per_epoch}"),
        ("parameters", f"{report.parameters:,}"),
    ]


def describe_dropped(dropped: Dropped) -> str:
    lines = ", ".join(map(str, dropped.first_lines))
    more = ", …" if dropped.count > len(dropped.first_lines) else ""
    place = f"{Path(dropped.file).name}, {'line' if dropped.count == 1 else 'lines'} {lines}{more}"
    return f"{counted(dropped.count, 'pair')}: {dropped.reason} ({place})"


def _describe_pair(source: str, target: str) -> str:
    inputs = " and ".join(excerpt(column, 60) for column in source.split("\t"))
    return f"{inputs} → {excerpt(target, 60)}"
