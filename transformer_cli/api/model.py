"""A trained torch model, as `train` and `load` give it."""

from collections.abc import Iterable

from transformer_cli.api.arguments import checked_pairs
from transformer_cli.api.calls import Calls
from transformer_cli.api.results import as_html, first_rows
from transformer_cli.decoding.translator import Translator
from transformer_cli.errors import InputError
from transformer_cli.evaluation.likelihood import Likelihood, score_pairs
from transformer_cli.inspection.attention import Attention, read_attention


class Likelihoods(list[Likelihood]):
    def _repr_html_(self) -> str:
        return first_rows("likelihoods", self)


class AttentionWeights(Attention):
    def _repr_html_(self) -> str:
        return as_html("heat_maps", self)


class Model(Calls, Translator):
    def score(self, sources: Iterable[str], references: Iterable[str]) -> Likelihoods:
        """How likely the model finds each reference, given its source."""
        return Likelihoods(score_pairs(self, checked_pairs(sources, references)))

    def attention(self, text: str, target: str | None = None) -> AttentionWeights:
        """The weights while the decoder reads `target`, or else its own greedy output."""
        if not isinstance(text, str) or not isinstance(target, str | None) or not text.strip():
            raise InputError(
                "`text` takes one sentence that is not empty, and `target` one or None."
            )
        return AttentionWeights(**vars(read_attention(self, text, target)))
