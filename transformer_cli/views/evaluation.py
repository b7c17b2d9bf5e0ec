"""Scores, overall and by source length."""

from collections.abc import Sequence

from rich.text import Text

from transformer_cli.evaluation.mistakes import Mistake, Substitution
from transformer_cli.evaluation.scoring import Bucket, Evaluation
from transformer_cli.views.console import facts, show, table, visible
from transformer_cli.views.decoding import LEGEND, marked
from transformer_cli.views.grids import label
from transformer_cli.views.scores import SCORE_NAMES, score_text


def show_evaluation(evaluation: Evaluation, what: str) -> None:
    names, seen = evaluation.telling_scores, evaluation.seen_in_training
    remarks = {
        "bleu": evaluation.signature,
        "chrf": evaluation.chrf_signature,
        "wer": "edits for each word or symbol",
        "cer": "edits for each character",
    }
    several = (
        f", with up to {evaluation.references} references" if evaluation.references > 1 else ""
    )
    overall = [("examples", f"{evaluation.examples:,} ({what}){several}")]
    if evaluation.length_penalty is not None:
        search = f"beam {evaluation.beam}, length penalty {evaluation.length_penalty:g}"
        overall.append(("search", search))
    if seen is None:
        overall.append(("seen in training", "unknown: the training data has changed or is gone"))
    elif seen:
        overall.append(
            ("seen in training", f"{seen:,} of their sources, which flatters the scores")
        )
    for name in names:
        score = score_text(name, getattr(evaluation, name), 2)
        overall.append((SCORE_NAMES[name], f"{score}  {remarks.get(name, '')}".rstrip()))
    columns = ["source length", "examples", *(SCORE_NAMES[name] for name in names)]
    by_length = table(*columns, "", numbers=columns)
    by_length.padding = (0, 1, 0, 0)
    for bucket in evaluation.by_length:
        by_length.add_row(
            "–".join(map(str, sorted({bucket.min_length, bucket.max_length}))),
            f"{bucket.examples:,}",
            *(score_text(name, getattr(bucket, name)) for name in names),
            _standing(bucket),
        )
    show(facts(overall), "", by_length)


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
        worst.add_row(
            visible(mistake.source),
            marked(mistake, mistake.references),
            expected,
            str(mistake.edits),
        )
    show("", Text("The worst outputs", "bold"), worst, LEGEND)
    if substitutions:
        swaps = table("expected", "output", "times", numbers=["times"])
        for swap in substitutions:
            swaps.add_row(label(swap.expected), label(swap.output), f"{swap.count:,}")
        show("", Text("The commonest substitutions", "bold"), swaps)
