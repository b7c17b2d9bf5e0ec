"""Everything between a user's text and the model's ids, in both directions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from transformer_cli import limits
from transformer_cli.errors import InputError, excerpt
from transformer_cli.model.vocabulary import Vocabulary
from transformer_cli.text.columns import InputColumns
from transformer_cli.text.copying import copy_table, with_spare_ids
from transformer_cli.text.dates import is_impossible
from transformer_cli.text.pairs import Pair, Row, tidy
from transformer_cli.text.placeholders import Hidden, hide, reveal
from transformer_cli.text.profile import Profile
from transformer_cli.text.rules import Rules
from transformer_cli.text.segmentation import Segments, with_spaces
from transformer_cli.text.strings import kind_of
from transformer_cli.text.tokenizers import START, UNKNOWN, Symbols, Tokenizer, stored_tokenizer

MOST_TOKENS_PER_BYTE = 8  # a quote may be respelled as ` &quot; `
BETWEEN_COLUMNS = START  # the encoder has no other use for this symbol
NONE: Mapping[Any, str] = {}


class Source(NamedTuple):
    """One sentence, ready for the model."""

    ids: list[int]
    text: str = ""  # after the text rules
    hidden: Hidden = NONE  # the strings that placeholders stand for
    unseen: Mapping[int, str] = NONE  # the tokens that only a pointer can write, by their spare id


class Line(NamedTuple):
    """One input, as the sentences that the model takes."""

    segments: Segments
    sources: list[Source]


@dataclass(frozen=True)
class Preprocessor:
    """In its methods, `where` is how an error names the text."""

    source: Tokenizer
    target: Tokenizer  # the same object, where both sides share a vocabulary
    rules: Rules = field(default_factory=Rules)
    columns: InputColumns = field(default_factory=InputColumns)
    copies: bool = False  # whether the model can copy a token that the vocabulary lacks
    profiles: list[Profile] = field(default_factory=list)  # of each column of text
    target_profile: Profile | None = None
    date_formats: list[str] = field(default_factory=list)  # of the targets, if they are dates
    has_rare_words: bool = False  # among its labels, or added in fine-tuning. No export lists them.
    swaps_forms: bool = False  # whether it has room for every month, say, so training may use all

    @property
    def is_shared(self) -> bool:
        return self.source is self.target

    @property
    def is_prose(self) -> bool:
        return "bpe" in (self.source.kind, self.target.kind)

    @property
    def has_labels(self) -> bool:
        return self.target.kind == "label"

    @property
    def vocabulary(self) -> Vocabulary:
        table = copy_table(self.source, self.target) if self.copies else None
        return Vocabulary(len(self.source), len(self.target), self.is_shared, table)

    def split(self, line: str) -> Segments:
        if self.columns.count > 1:
            return with_spaces([line] if line.strip() else [])
        return self.rules.split(line)

    def encode_line(self, line: str, where: str) -> Line:
        segments = self.split(line)
        return Line(segments, [self.encode_source(text, where) for text in segments.texts])

    def check_line(self, line: str, where: str) -> None:
        """Raises now what `encode_line` would raise later. Most lines need only a quick look."""
        is_long = len(line.encode(errors="replace")) * MOST_TOKENS_PER_BYTE > limits.SENTENCE_TOKENS
        if is_long or isinstance(self.source, Symbols):
            self.encode_line(line, where)
        elif self.columns.count > 1 and line.strip():
            self.columns.split(line, where)

    def encode_source(self, text: str, where: str) -> Source:
        fields, tags = self.columns.split(text, where)
        fields = [self.rules.cleaned(field) for field in fields]
        hidden = self.rules.strings_to_hide(fields[0])
        fields = [self.rules.respelled(hide(field, hidden)) for field in fields]
        if self.copies:
            columns, unseen = self._ids_for_a_pointer(fields, where)
        else:
            columns, unseen = [_ids(self.source, field, where) for field in fields], {}
        ids = self._source_ids(columns, tags)
        return Source(_checked(ids, where), self.columns.joined(fields, tags), hidden, unseen)

    def encode_target(self, text: str, source: Source, where: str) -> list[int]:
        text = hide(text, source.hidden)
        ids = _ids(self.target, text, where)
        if source.unseen:
            spares = {token: len(self.target) + n for n, token in source.unseen.items()}
            tokens = self.target.split(text)
            ids = [
                spares.get(t, n) if n == UNKNOWN else n for t, n in zip(tokens, ids, strict=True)
            ]
        return _checked(ids, where)

    def encode_pair(self, source: str, target: str, where: str) -> Pair:
        encoded = self.encode_source(source, where)
        return Pair(encoded.ids, self.encode_target(target, encoded, where))

    def encode_row(self, row: Row) -> Pair:
        """For a training row, to which the rules have already been applied."""
        fields, tags = self.columns.texts_of(row.cells), self.columns.tags_of(row.cells)
        source = self._source_ids([self.source.encode(field) for field in fields], tags)
        return Pair(source, self.target.encode(row.target))

    def decode(self, ids: Iterable[int], source: Source) -> str:
        """What stands for no text, such as <unk>, is left out."""
        written = [index for index in ids if self.can_write(index, source)]
        text = self.target.join(self.target_names(written, source))
        if not (self.rules.placeholders or source.hidden):
            return text
        return tidy(self._with_lost_strings(reveal(text, source.hidden), source.hidden))

    def can_write(self, index: int, source: Source) -> bool:
        spare = index - len(self.target)
        return spare in source.unseen if spare >= 0 else index != UNKNOWN

    def source_names(self, ids: Iterable[int], source: Source) -> list[str]:
        return _names(self.source, ids, source)

    def target_names(self, ids: Iterable[int], source: Source) -> list[str]:
        return _names(self.target, ids, source)

    def as_read(self, source: Source) -> str:
        """What the model got, as text."""
        if UNKNOWN in source.ids and self.columns.count == 1:
            return self.source.join(self.source_names(source.ids[self.copies :], source))
        return source.text

    def unusual(self, line: Line) -> list[str]:
        """The ways in which a line is unlike the training sources."""
        reasons = []
        for typed, source in zip(line.segments.texts, line.sources, strict=True):
            tags = self.columns.unknown_tags(typed)
            reasons += [f"training never had the tag {excerpt(tag)}" for tag in tags]
            columns = zip(
                self.profiles, self._columns(typed), source.text.split("\t"), strict=False
            )
            for profile, text, read in columns:
                unseen = profile.unseen_characters(hide(self.rules.cleaned(text), source.hidden))
                reasons += unseen or profile.odd_shape(read)
            if UNKNOWN in source.ids and not reasons:
                reasons.append("it has a token that training never had")
        return list(dict.fromkeys(reasons))

    def unusual_output(self, output: str) -> list[str]:
        """A model that has copied the wrong part is often sure of it, but the shape shows it."""
        if self.target_profile and self.target_profile.odd_shape(output):
            return ["the output is unlike the training targets"]
        if is_impossible(output, self.date_formats):
            return ["the output is no real date"]
        return []

    def lost_text(self, line: Line, output: str) -> list[str]:
        """A pretrained model's reason for doubt: what it could not read is not in its output."""
        return []

    def stored(self) -> dict[str, Any]:
        parts = {
            "target": None if self.is_shared else self.target.stored(),
            "rules": self.rules.stored(),
            "columns": asdict(self.columns) if self.columns != InputColumns() else None,
            "copies": self.copies,
            "profiles": [asdict(profile) for profile in self.profiles],
            "target_profile": self.target_profile and asdict(self.target_profile),
            "date_formats": self.date_formats,
            "has_rare_words": self.has_rare_words,
            "swaps_forms": self.swaps_forms,
        }
        return self.source.stored() | {name: part for name, part in parts.items() if part}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        source = stored_tokenizer(stored)
        return cls(
            source,
            stored_tokenizer(stored["target"]) if "target" in stored else source,
            Rules.from_stored(stored.get("rules", {})),
            InputColumns(**stored.get("columns", {})),
            stored.get("copies", False),
            [Profile(**fields) for fields in stored.get("profiles", [])],
            Profile(**stored["target_profile"]) if "target_profile" in stored else None,
            stored.get("date_formats", []),
            stored.get("has_rare_words", False),
            stored.get("swaps_forms", False),
        )

    def _columns(self, line: str) -> list[str]:
        return self.columns.split(line, "")[0]

    def _ids_for_a_pointer(
        self, fields: list[str], where: str
    ) -> tuple[list[list[int]], dict[int, str]]:
        columns = [_ids(self.source, field, where) for field in fields]
        if not any(UNKNOWN in ids for ids in columns):
            return columns, {}
        return with_spare_ids(self.source, [self.source.split(field) for field in fields])

    def _source_ids(self, columns: Sequence[list[int]], tags: Sequence[str]) -> list[int]:
        # A pointer needs a place to stand before the first token.
        ids = [START, *columns[0]] if self.copies else columns[0]
        for column in columns[1:]:
            ids = [*ids, BETWEEN_COLUMNS, *column]
        return ids + [self.source.id_of(InputColumns.token_of(tag)) for tag in tags]

    def _with_lost_strings(self, output: str, hidden: Hidden) -> str:
        """A translation must not lose a number or an address. One that did gets it at its end."""
        lost = [string for string in hidden if kind_of(string) != "name" and string not in output]
        if not (lost and self.rules.pass_through):
            return output
        sentence = output.rstrip(".!? ")
        return " ".join([sentence, *lost]) + output[len(sentence) :]


def checked_ids(tokenizer: Tokenizer, text: str, where: str) -> list[int]:
    return _checked(_ids(tokenizer, text, where), where)


def _ids(tokenizer: Tokenizer, text: str, where: str) -> list[int]:
    try:
        text.encode()
        return tokenizer.encode(text)
    except UnicodeEncodeError:
        raise InputError(f"{where}: not UTF-8 text.") from None
    except InputError as error:
        raise InputError(f"{where}: {error.message}") from None


def _names(tokenizer: Tokenizer, ids: Iterable[int], source: Source) -> list[str]:
    if not source.unseen:
        return tokenizer.names(ids)
    return [source.unseen.get(n - len(tokenizer)) or tokenizer.names([n])[0] for n in ids]


def _checked(ids: list[int], where: str) -> list[int]:
    if len(ids) > limits.SENTENCE_TOKENS:
        raise InputError(
            f"{where}: {len(ids):,} tokens, above the limit of {limits.SENTENCE_TOKENS:,}. "
            "Put one sentence on each line."
        )
    return ids
