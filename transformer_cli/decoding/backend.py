"""What runs the search for a `Translator`: what it is asked, and what it gives. No torch here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from transformer_cli.decoding.options import Search
from transformer_cli.text.tokenizers import END

if TYPE_CHECKING:
    from transformer_cli.model.transformer import Transformer


class Hypothesis(NamedTuple):
    """One output of a search."""

    ids: list[int]  # without <s> and </s>
    logprob: float
    finished: bool  # False if the length limit came before </s>

    @classmethod
    def of(cls, ids: list[int], logprob: float) -> Hypothesis:
        finished = ids[-1] == END
        return cls(ids[:-1] if finished else ids, logprob, finished)

    @property
    def tokens(self) -> int:
        """</s> included."""
        return max(1, len(self.ids) + self.finished)

    def score(self, length_penalty: float) -> float:
        """What beam search ranks by: the log-probability over a power of the length."""
        return self.logprob / self.tokens**length_penalty


class Verdict(NamedTuple):
    """What one step of beam search did with one prefix."""

    ids: list[int]  # without <s>, and with </s> if that has come
    logprob: float
    fate: Literal["kept", "dropped", "finished"]


Watcher = Callable[[list[Verdict]], None]


class Request(NamedTuple):
    """One source to search for."""

    ids: list[int]
    limit: int  # the most output tokens, </s> included
    seed: str = ""  # of its own random stream, for sampling
    watch: Watcher | None = None  # told of each step, if it is a beam search in torch


class Backend(ABC):
    works_in_background = False  # whether `search` returns before its results are ready

    @abstractmethod
    def search(self, requests: Sequence[Request], search: Search) -> Iterable[list[Hypothesis]]:
        """Each request's outputs, best first."""

    @abstractmethod
    def check(self, search: Search) -> None:
        """An InputError if it cannot search in that way."""

    @abstractmethod
    def models(self, needed_for: str) -> list[Transformer]:
        """Each member of the ensemble, or an InputError if it has no torch models."""

    @abstractmethod
    def of_member(self, index: int) -> Backend:
        """With that member of the ensemble alone."""

    def with_early_exit(self) -> Backend:
        """An ensemble then asks its other members only where the first two are not sure."""
        return self

    def lost_tricks(self) -> list[str]:
        return []
