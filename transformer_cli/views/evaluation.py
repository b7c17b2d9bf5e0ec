"""Scores, overall and by source length; the worst outputs; and the likelihood of given ones."""

import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from transformer_cli.evaluation.mistakes import Mistake, Substitution
from transformer_cli.evaluation.scoring import Bucket, Evaluation
from transformer_cli.views.console import (
    as_columns,
    facts,
    percent,
    show,
    show_json,
    table,
    visible,
)
from transformer_cli.views.decoding import LEGEND, WRONG, marked
from transformer_cli.views.grids import label
from transformer_cli.views.scores import SCORE_NAMES, baselines_text, interval_text, score_text

if TYPE_CHECKING:  # an export is evaluated without torch
    from transformer_cli.evaluation.likelihood import Likelihood

UNLIKELY = 0.05
MOST_MARKED = 3


def show_evaluation(evaluation: Evaluation, what: str) -> None:
    show(facts([*_about_examples(evaluation, what), *_overall(evaluation)]))
    if len(evaluation.coverage) > 1:
        show("", _coverage_table(evaluation))
    show("", _length_table(evaluation))


def _about_examples(evaluation: Evaluation, what: str) -> list[tuple[str, str]]:
    if evaluation.by_fold:
        what = "each decoded by the member that did not learn it"
    examples = f"{evaluation.examples:,} ({what})"
    if evaluation.references > 1:
        examples += f", with up to {evaluation.references} references"
    rows = [("examples", examples)]
    if evaluation.length_penalty is not None:
        rows.append(
            ("search", f"beam {evaluation.beam}, length penalty {evaluation.length_penalty:g}")
        )
    if (seen := evaluation.seen_in_training) is None:
        rows.append(("seen in training", "unknown: the training data has changed or is gone"))
    elif seen:
        rows.append(("seen in training", f"{seen:,} of their sources, which flatters the scores"))
    return rows


def _overall(evaluation: Evaluation) -> list[tuple[str, str]]:
    rows = [
        ("exact match", f"{percent(evaluation.exact_match)}  {interval_text(evaluation.interval)}")
    ]
    if evaluation.winners_luck:
        luck = f"{100 * evaluation.winners_luck:.1f} points"
        rows.append(("", f"about {luck} too high, since these examples chose the candidate"))
    if baselines := baselines_text(evaluation.baselines):
        rows.append(("no model", baselines))
    if evaluation.rows != evaluation.examples:
        each = f"of {evaluation.rows:,} rows, each against its own target"
        rows.append(("row accuracy", f"{percent(evaluation.row_accuracy)}  {each}"))
    remarks = {
        "bleu": evaluation.signature,
        "chrf": evaluation.chrf_signature,
        "wer": "edits for each word or symbol",
        "cer": "edits for each character",
    }
    for name, remark in remarks.items():
        if name in evaluation.telling_scores:
            score = score_text(name, getattr(evaluation, name), 2)
            rows.append((SCORE_NAMES[name], f"{score}  {remark}"))
    return rows


def _coverage_table(evaluation: Evaluation) -> Table:
    columns = ["accept a confidence from", "share of outputs", "exact match"]
    rows, share_before = table(*columns, numbers=columns), None
    for level in evaluation.coverage:
        if level.share != share_before:
            rows.add_row(
                f"{level.confidence:.2f}", percent(level.share), percent(level.exact_match)
            )
        share_before = level.share
    return rows


def _length_table(evaluation: Evaluation) -> Table:
    names = evaluation.telling_scores
    columns = ["source length", "examples", *(SCORE_NAMES[name] for name in names)]
    rows = table(*columns, "", numbers=columns, compact=True)
    for bucket in evaluation.by_length:
        lengths = "–".join(map(str, sorted({bucket.min_length, bucket.max_length})))
        scores = [score_text(name, getattr(bucket, name)) for name in names]
        rows.add_row(lengths, f"{bucket.examples:,}", *scores, _standing(bucket))
    return rows


def _standing(bucket: Bucket) -> Text:
    if bucket.seen_in_training:
        return Text(f"{bucket.seen_in_training:,} seen in training", "yellow")
    return Text("trained", "dim") if bucket.trained else Text("outside training", "yellow")


def show_mistakes(mistakes: Sequence[Mistake], substitutions: Sequence[Substitution]) -> None:
    if not mistakes:
        show("", "Every output is right.")
        return
    worst = table("source", "output", "expected", "edits", numbers=["edits"])
    worst.columns[-1].no_wrap = True
    for mistake in mistakes:
        expected = "\n".join(map(visible, mistake.references))
        output = marked(mistake, mistake.references)
        worst.add_row(as_columns(mistake.source), output, expected, str(mistake.edits))
    show("", Text("The worst outputs", "bold"), worst, LEGEND)
    if substitutions:
        swaps = table("expected", "output", "times", numbers=["times"])
        for swap in substitutions:
            swaps.add_row(label(swap.expected), label(swap.output), f"{swap.count:,}")
        show("", Text("The commonest substitutions", "bold"), swaps)


def show_likelihoods(results: Sequence[Likelihood], first_line: int, format: str) -> None:
    if format == "json":
        for result in results:
            show_json(result)
    else:
        columns = ["line", "source", "reference", "logprob", "per token"]
        rows = table(*columns, numbers=["line", "logprob", "per token"], compact=True)
        for index in (0, 3, 4):
            rows.columns[index].no_wrap = True
        for line, result in enumerate(results, start=first_line):
            mean = result.logprob / max(1, len(result.tokens))
            texts = visible(result.source), _with_unlikely_marked(result)
            rows.add_row(str(line), *texts, f"{result.logprob:.2f}", f"{mean:.2f}")
        legend = f" marks a pair's least likely tokens, if they are below {UNLIKELY:.0%}."
        show(rows, Text.assemble(("«x»", WRONG), legend))
    sys.stdout.flush()


def _with_unlikely_marked(result: Likelihood) -> Text:
    beyond_the_worst = sorted(result.token_logprobs)[MOST_MARKED:]
    threshold = min([math.log(UNLIKELY), *beyond_the_worst])
    return Text(" ").join(
        Text(f"«{label(token)}»", WRONG) if value < threshold else Text(label(token))
        for token, value in zip(result.tokens, result.token_logprobs, strict=True)
    )
