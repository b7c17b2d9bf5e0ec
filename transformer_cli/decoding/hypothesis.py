"""One output of a search, as ids."""

from typing import NamedTuple

from transformer_cli.text.tokenizers import END


class Hypothesis(NamedTuple):
    ids: list[int]  # without <s> and </s>
    logprob: float
    finished: bool  # False if the length limit came before </s>

    @classmethod
    def of(cls, ids: list[int], logprob: float) -> "Hypothesis":
        finished = ids[-1] == END
        return cls(ids[:-1] if finished else ids, logprob, finished)

    @property
    def tokens(self) -> int:
        """</s> included."""
        return max(1, len(self.ids) + self.finished)

    def score(self, length_penalty: float) -> float:
        """What beam search ranks by: the log-probability over a power of the length."""
        return self.logprob / self.tokens**length_penalty
