"""Exact match, and BLEU and chrF through sacrebleu."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from transformer_cli.config.schema import Config, TextConfig
from transformer_cli.decoding.translator import Output
from transformer_cli.tasks.vocabulary import tidy

HAN = re.compile(r"[\u3400-\u9fff]")
KANA = re.compile(r"[\u3040-\u30ff]")
OTHER_UNSPACED = re.compile(r"[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]")  # Thai to Khmer


class TextScores(NamedTuple):
    bleu: float
    chrf: float
    signature: str  # BLEU's
    chrf_signature: str


def exact_match(outputs: Sequence[Output], references: Sequence[str]) -> float:
    return sum(map(is_exact, outputs, references)) / len(outputs)


def is_exact(output: Output, reference: str) -> bool:
    return output.finished and tidy(output.output) == tidy(reference)


def text_scores(results: Sequence[Output], references: Sequence[str], tokenizer: str) -> TextScores:
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    outputs = [result.output for result in results]
    # `force` only silences a warning about text that looks tokenised.
    bleu, chrf = BLEU(tokenize=tokenizer, force=True), CHRF()
    return TextScores(
        bleu.corpus_score(outputs, [references]).score,
        chrf.corpus_score(outputs, [references]).score,
        str(bleu.get_signature()),
        str(chrf.get_signature()),
    )


def bleu_tokenizer(config: Config, references: Sequence[str]) -> str:
    """sacrebleu's default looks for spaces, so scripts without them need another tokeniser."""
    if not isinstance(config.task, TextConfig) or config.task.tokenized:
        return "none"
    text = "".join(references)
    han, kana, other = (len(script.findall(text)) for script in (HAN, KANA, OTHER_UNSPACED))
    if han + kana + other < 0.2 * len(text):
        return "13a"
    return "zh" if han > 10 * (kana + other) else "char"
