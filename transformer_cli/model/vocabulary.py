"""What the model must know of its tokens. The paper's model needs only how many there are."""

from dataclasses import dataclass
from enum import Enum, auto


class CharacterClass(Enum):
    LOWER = auto()  # also a letter of a script without case
    UPPER = auto()
    DIGIT = auto()
    MARK = auto()  # punctuation, a space or a sign
    NONE = auto()  # a reserved symbol, a tag or a whole word

    @property
    def is_letter(self) -> bool:
        return self in (CharacterClass.LOWER, CharacterClass.UPPER)


@dataclass(frozen=True)
class CopyTable:
    """For the pointer. Each list has an entry for every id, and then for every spare id.

    A spare id stands for a token that training never had, in one sentence only.
    """

    source_classes: list[CharacterClass]
    target_classes: list[CharacterClass]
    same: list[int]  # for each source id, the target id of the same token
    other_case: list[int]  # likewise, but `a` for `A` and `A` for `a`


@dataclass(frozen=True)
class Vocabulary:
    source: int
    target: int
    is_shared: bool  # whether an id means the same on both sides
    copy_table: CopyTable | None = None
