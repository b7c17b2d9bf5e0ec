"""How each score is named and written."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from transformer_cli.views.console import percent

SCORE_NAMES = {
    "exact_match": "exact match",
    "bleu": "BLEU",
    "chrf": "chrF",
    "wer": "WER",
    "cer": "CER",
}
BASELINE_NAMES = {
    "unchanged": "left unchanged",
    "lookup": "looked up in training",
    "nearest": "as the most similar row",
    "nothing": "left empty",
}


class Column(NamedTuple):
    """A score in a comparison, whose unit stands in the heading."""

    heading: str
    scale: int
    decimals: int


COLUMNS = {
    "exact_match": Column("exact %", 100, 1),
    "bleu": Column("BLEU", 1, 1),
    "chrf": Column("chrF", 1, 1),
    "wer": Column("WER %", 100, 1),
    "cer": Column("CER %", 100, 1),
    "loss": Column("loss", 1, 3),
    "train_seconds": Column("seconds", 1, 1),
}


def score_text(name: str, value: float, decimals: int = 1) -> str:
    if name == "exact_match":
        return percent(value)
    return f"{value:.{decimals}%}" if name in ("wer", "cer") else f"{value:.{decimals}f}"


def interval_text(interval: Sequence[float]) -> str:
    low, high = interval
    return f"95% interval {percent(low)} to {percent(high)}"


def baselines_text(baselines: Mapping[str, float | None]) -> str:
    """Those that get anything right. A lookup that finds nothing is no other than the first."""
    shown = {name: score for name, score in baselines.items() if score}
    if shown.get("lookup") == shown.get("unchanged"):
        shown.pop("lookup", None)
    return ", ".join(f"{percent(score)} {BASELINE_NAMES[name]}" for name, score in shown.items())
