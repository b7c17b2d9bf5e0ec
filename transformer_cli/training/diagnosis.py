"""Whether a finished run has learned anything of use, and if not, the likely cause."""

from collections import Counter

from transformer_cli.data.task import TrainingData
from transformer_cli.data.tokenizers import UNKNOWN
from transformer_cli.runs.record import Result

# Outputs that ignore their source still get about this much right.
USELESS_EXACT_MATCH = 0.05
USELESS_CHRF = 25
USELESS_ERROR_RATE = 0.5
FEW_STEPS = 100
FEW_SENTENCES = 2000


def diagnose(result: Result, data: TrainingData) -> str | None:
    if not _is_useless(result):
        return None
    return f"This model has learned nothing useful. The likely cause: {_cause(result, data)}."


def _is_useless(result: Result) -> bool:
    scores = result.scores
    if scores.exact_match >= USELESS_EXACT_MATCH:
        return False
    if "bleu" in result.telling_scores:
        return (scores.chrf or 0) < USELESS_CHRF
    rate = scores.cer if "cer" in result.telling_scores else scores.wer
    return rate is None or rate > USELESS_ERROR_RATE


def _cause(result: Result, data: TrainingData) -> str:
    if not data.config.model.causal_mask:
        return (
            "without the causal mask it learned to read the answer, which decoding cannot show it"
        )
    counts = Counter(token for pair in data.pairs for token in pair.source)
    tokens = [token for pair in data.validation_pairs() for token in pair.source]
    unlearned = sum(token == UNKNOWN or counts[token] < 3 for token in tokens) / max(1, len(tokens))
    if data.pairs and unlearned > 0.3:
        advice = "Leave task.tokenizer and task.vocab_size at auto, or add pairs"
        if data.codec.source.kind not in ("word", "bpe"):
            advice = "Check that both sets are the same kind of text, with the columns in one order"
        return f"training hardly showed {unlearned:.0%} of the validation sources' tokens. {advice}"
    if result.steps < FEW_STEPS:
        return f"{result.steps} steps are too few. Train for longer"
    if not data.pairs:
        return "the model lacks a part that the task needs, or it needs more steps or other rates"
    if "bleu" in result.telling_scores and data.own_pairs < FEW_SENTENCES:
        return f"{data.own_pairs:,} pairs are too few to learn sentences from. It takes thousands"
    return (
        "the targets do not follow from their sources. Check that the lines are aligned and the "
        "columns right. If they are, it needs more pairs or more steps"
    )
