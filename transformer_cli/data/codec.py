"""Everything between a user's text and the model's ids, in both directions."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from transformer_cli import limits
from transformer_cli.data.examples import Pair
from transformer_cli.data.habits import Habits
from transformer_cli.data.placeholders import PLACEHOLDERS, Hidden, Placeholders, hide, reveal
from transformer_cli.data.tokenizers import Symbols, Tokenizer, stored_tokenizer, tidy
from transformer_cli.errors import InputError

MOST_TOKENS_PER_BYTE = 8  # a quote may be respelled as ` &quot; `


class Source(NamedTuple):
    ids: list[int]
    hidden: Hidden  # the strings that placeholders stand for


@dataclass(frozen=True)
class Codec:
    """In its methods, `where` is how an error names the text."""

    source: Tokenizer
    target: Tokenizer  # the same object, where both sides share a vocabulary
    habits: Habits | None = None
    placeholders: Placeholders | None = None

    @property
    def is_shared(self) -> bool:
        return self.source is self.target

    @property
    def is_prose(self) -> bool:
        return "bpe" in (self.source.kind, self.target.kind)

    def sentences(self, line: str) -> list[str]:
        """The parts of a line that the model takes one at a time."""
        return self.habits.sentences(self.habits.plainly(line)) if self.habits else [line]

    def might_refuse(self, line: str) -> bool:
        """A quick look at a line from a file, which spares most lines a trial encoding."""
        is_long = len(line.encode()) * MOST_TOKENS_PER_BYTE > limits.SENTENCE_TOKENS
        return is_long or isinstance(self.source, Symbols)

    def encode_source(self, text: str, where: str) -> Source:
        if self.habits:
            text = self.habits.recased(self.habits.plainly(text))
        strings = self.placeholders.strings_in(text) if self.placeholders else []
        hidden = dict(zip(strings, PLACEHOLDERS, strict=False))
        text = hide(text, hidden)
        if self.habits:
            text = self.habits.respelled(text, keep=PLACEHOLDERS)
        return Source(_checked(self.source, text, where), hidden)

    def encode_target(self, text: str, source: Source, where: str) -> list[int]:
        return _checked(self.target, hide(text, source.hidden), where)

    def encode_pair(self, source: str, target: str, where: str) -> Pair:
        encoded = self.encode_source(source, where)
        return Pair(encoded.ids, self.encode_target(target, encoded, where))

    def decode(self, ids: Iterable[int], source: Source) -> str:
        text = self.target.decode(ids)
        return tidy(reveal(text, source.hidden)) if self.placeholders else text

    def stored(self) -> dict[str, Any]:
        parts = {
            "target": None if self.is_shared else self.target.stored(),
            "habits": self.habits and asdict(self.habits),
            "placeholders": self.placeholders and asdict(self.placeholders),
        }
        return self.source.stored() | {name: part for name, part in parts.items() if part}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        source = stored_tokenizer(stored)
        return cls(
            source,
            stored_tokenizer(stored["target"]) if "target" in stored else source,
            Habits(**stored["habits"]) if "habits" in stored else None,
            Placeholders(**stored["placeholders"]) if "placeholders" in stored else None,
        )


def _checked(tokenizer: Tokenizer, text: str, where: str) -> list[int]:
    try:
        text.encode()
        ids = tokenizer.encode(text)
    except UnicodeEncodeError:
        raise InputError(f"{where}: not UTF-8 text.") from None
    except InputError as error:
        raise InputError(f"{where}: {error.message}") from None
    if len(ids) > limits.SENTENCE_TOKENS:
        raise InputError(
            f"{where}: {len(ids):,} tokens, above the limit of {limits.SENTENCE_TOKENS:,}. "
            "Put one sentence on each line."
        )
    return ids
