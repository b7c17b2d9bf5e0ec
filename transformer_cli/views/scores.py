"""How each score is named and written."""

from transformer_cli.views.console import percent

SCORE_NAMES = {
    "exact_match": "exact match",
    "bleu": "BLEU",
    "chrf": "chrF",
    "wer": "WER",
    "cer": "CER",
}


def score_text(name: str, value: float, decimals: int = 1) -> str:
    if name == "exact_match":
        return percent(value)
    return f"{value:.{decimals}%}" if name in ("wer", "cer") else f"{value:.{decimals}f}"
