"""Scores, overall and by source length."""

from rich.text import Text

from transformer_cli.decoding.evaluation import Evaluation
from transformer_cli.views.console import facts, percent, show, table


def show_evaluation(evaluation: Evaluation, what: str) -> None:
    overall = [
        ("examples", f"{evaluation.examples:,} ({what})"),
        ("exact match", percent(evaluation.exact_match)),
        ("BLEU", f"{evaluation.bleu:.2f}  {evaluation.signature}"),
        ("chrF", f"{evaluation.chrf:.2f}  {evaluation.chrf_signature}"),
    ]
    columns = ["source length", "examples", "exact match", "BLEU", "chrF"]
    by_length = table(*columns, "", numbers=columns)
    for bucket in evaluation.by_length:
        span = sorted({bucket.min_length, bucket.max_length})
        by_length.add_row(
            "–".join(map(str, span)),
            f"{bucket.examples:,}",
            percent(bucket.exact_match),
            f"{bucket.bleu:.1f}",
            f"{bucket.chrf:.1f}",
            Text("trained", "dim") if bucket.trained else Text("outside training", "yellow"),
        )
    show(facts(overall), "", by_length)
