"""Exact match; BLEU and chrF through sacrebleu; the error rates through rapidfuzz."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from statistics import mean, median
from typing import Any, Protocol, Self

from transformer_cli.text.pairs import canonical

SCORES = ("exact_match", "bleu", "chrf", "wer", "cer")
LOWER_IS_BETTER = ("loss", "wer", "cer")

HAN = re.compile(r"[\u3400-\u9fff]")
KANA = re.compile(r"[\u3040-\u30ff]")
OTHER_UNSPACED = re.compile(r"[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]")  # Thai to Khmer
BLEU_ORDER = 4
LONGEST_SYMBOL = 2.5  # characters, on average

References = Sequence[Sequence[str]]  # [example][reference]


class Scored(Protocol):
    @property
    def output(self) -> str: ...
    @property
    def finished(self) -> bool: ...


@dataclass
class Metrics:
    bleu_tokenizer: str
    telling: tuple[str, ...]  # the scores that say something about such references

    @classmethod
    def suiting(cls, references: References, is_tokenized: bool) -> Self:
        """BLEU counts runs of four words, so it says nothing about shorter texts."""
        texts = [canonical(text) for choices in references for text in choices]
        tokenizer = "none" if is_tokenized else _tokenizer_for_script("".join(texts))
        words = [word for text in texts for word in text.split()] or [""]
        if tokenizer in ("zh", "char"):
            if median(map(len, texts)) < 2 * BLEU_ORDER:
                return cls(tokenizer, ("exact_match", "chrf", "cer"))
            return cls(tokenizer, ("exact_match", "bleu", "chrf", "cer"))
        length = median(len(text.split()) for text in texts)
        if length > 1 and mean(map(len, words)) <= LONGEST_SYMBOL:
            return cls(tokenizer, ("exact_match", "wer"))  # phonemes or digits, between spaces
        if length < BLEU_ORDER:
            return cls(tokenizer, ("exact_match", "chrf", "cer"))
        return cls(tokenizer, ("exact_match", "bleu", "chrf", "wer"))

    @cached_property
    def sacrebleu(self) -> dict[str, Any]:
        from sacrebleu.metrics.bleu import BLEU
        from sacrebleu.metrics.chrf import CHRF

        # `force` only silences a warning about text that looks tokenised.
        return {"bleu": BLEU(tokenize=self.bleu_tokenizer, force=True), "chrf": CHRF()}

    def scores(
        self, results: Sequence[Scored], references: References, names: Collection[str] = SCORES
    ) -> dict[str, float]:
        outputs = [canonical(result.output) for result in results]
        wanted = [[canonical(text) for text in choices] for choices in references]
        ways: dict[str, Callable[[], float]] = {
            "exact_match": lambda: sum(map(is_exact, results, wanted, strict=True)) / len(results),
            "bleu": lambda: self.sacrebleu["bleu"].corpus_score(outputs, streams(wanted)).score,
            "chrf": lambda: self.sacrebleu["chrf"].corpus_score(outputs, streams(wanted)).score,
            "wer": lambda: _error_rate(outputs, wanted, str.split),
            "cer": lambda: _error_rate(outputs, wanted, str),
        }
        return {name: score() for name, score in ways.items() if name in names}


def is_exact(result: Scored, references: Sequence[str]) -> bool:
    return result.finished and canonical(result.output) in map(canonical, references)


def streams(references: References) -> list[list[str | None]]:
    """As sacrebleu wants them: [reference][example], with None where an example has fewer."""
    return [list(stream) for stream in zip_longest(*references)]


def _error_rate(
    outputs: Sequence[str], references: References, units: Callable[[str], Sequence[str]]
) -> float:
    """The edits that turn each output into its nearest reference, over those references' length."""
    from rapidfuzz.distance import Levenshtein

    all_edits = all_lengths = 0
    for output, choices in zip(outputs, references, strict=True):
        got, wanted = units(output), map(units, choices)
        edits, length = min((Levenshtein.distance(got, text), len(text)) for text in wanted)
        all_edits += edits
        all_lengths += length
    return all_edits / max(1, all_lengths)


def _tokenizer_for_script(text: str) -> str:
    """sacrebleu's default looks for spaces, so scripts without them need another tokeniser."""
    han, kana, other = (len(script.findall(text)) for script in (HAN, KANA, OTHER_UNSPACED))
    if han + kana + other <= 0.2 * len(text):
        return "13a"
    return "zh" if han > 10 * (kana + other) else "char"
