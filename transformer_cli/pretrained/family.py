"""What a family of checkpoints must say about itself, to be read into our model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from transformer_cli.errors import InputError
from transformer_cli.pretrained.hub import CONFIG, Files

if TYPE_CHECKING:
    from torch import Tensor

Tensors = Mapping[str, "Tensor"]


class Side(NamedTuple):
    """The source's or the target's vocabulary, as the checkpoint numbers it."""

    sentencepiece: bytes
    tokens: list[str]  # one for each row of its table
    reserved: list[int]  # the rows that serve as our <pad>, <s>, </s> and <unk>

    @property
    def rows(self) -> list[int]:
        """For each of our ids, its row in the checkpoint's table."""
        return self.reserved + [row for row in range(len(self.tokens)) if row not in self.reserved]


class Family(ABC):
    # The tokenizer's files. A model needs those of one of these lists.
    TOKENIZER_FILES: ClassVar[list[list[str]]]
    OPTIONAL_FILES: ClassVar[list[str]] = []  # fetched along with those
    DEFAULTS: ClassVar[dict[str, Any]]  # for what config.json leaves out

    def __init__(self, files: Files) -> None:
        self.files = files
        stated = files.read_json(CONFIG)
        self.stated = self.DEFAULTS | {key: v for key, v in stated.items() if v is not None}

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The keys of a config's `model` section."""

    @abstractmethod
    def sides(self) -> tuple[Side, Side]:
        """The source's and the target's."""

    @abstractmethod
    def renamed(self, theirs: Tensors) -> dict[str, Tensor]:
        """Their tensors as ours, by our names. The tables' rows are still in their order."""

    def one_of(self, key: str, choices: Mapping[Any, Any]) -> Any:
        """Our word for the value of a key in config.json."""
        if self.stated[key] not in choices:
            raise InputError(
                f"{self.files.name} has {key} {self.stated[key]!r}, and only "
                f"{' or '.join(map(repr, choices))} can be read."
            )
        return choices[self.stated[key]]

    def require(self, key: str, value: Any) -> None:
        self.one_of(key, {value: value})
