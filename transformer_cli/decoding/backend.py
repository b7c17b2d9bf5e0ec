"""What runs the search for a `Translator`, and what it can do. It needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from transformer_cli.decoding.hypothesis import Hypothesis
from transformer_cli.decoding.options import Search

if TYPE_CHECKING:
    from transformer_cli.model.transformer import Transformer


class Request(NamedTuple):
    """One source to search for."""

    ids: list[int]
    limit: int  # the most output tokens, </s> included
    seed: str = ""  # of its own random stream, for sampling


class Backend(ABC):
    works_in_background = False  # whether `search` returns before its results are ready

    @abstractmethod
    def search(self, requests: Sequence[Request], search: Search) -> Iterable[list[Hypothesis]]:
        """Each request's outputs, best first."""

    @abstractmethod
    def check(self, search: Search) -> None:
        """An InputError if it cannot search in that way."""

    @abstractmethod
    def models(self, needed_for: str) -> "list[Transformer]":
        """Each member of the ensemble, or an InputError if it has no torch models."""

    @abstractmethod
    def of_member(self, index: int) -> "Backend":
        """With that member of the ensemble alone."""

    def lost_tricks(self) -> list[str]:
        return []
