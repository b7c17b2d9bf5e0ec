"""Between a user's text and a pretrained model's ids. It reads text as typed, behind a prefix."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from transformer_cli.errors import excerpt
from transformer_cli.model.vocabulary import Vocabulary
from transformer_cli.text.accents import (
    plain_letter,
    twins,
    with_accents,
    without_accents,
    words_with,
)
from transformer_cli.text.evidence import COMMON, FEWEST_TO_STORE
from transformer_cli.text.pairs import Pair, Row, tidy
from transformer_cli.text.preprocessor import Line, Preprocessor, Source, checked_ids
from transformer_cli.text.pretrained_pieces import PretrainedPieces
from transformer_cli.text.strings import WORD
from transformer_cli.text.tokenizers import UNKNOWN

BETWEEN_COLUMNS = " | "


@dataclass(frozen=True)
class PretrainedPreprocessor(Preprocessor):
    source: PretrainedPieces
    target: PretrainedPieces
    prefix: str = ""
    # What becomes of a letter such as í, if the vocabulary lacks it. An untuned model reads <unk>,
    # as it was trained to. A tuned one reads i, and its targets show whether the accent returns.
    accents: Literal["unknown", "restored", "dropped"] = "unknown"
    has_sentences: bool = True

    @property
    def is_prose(self) -> bool:
        return self.has_sentences

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(len(self.source), len(self.target), is_shared=True)

    def encode_source(self, text: str, where: str) -> Source:
        """Its `hidden` has the text as typed, if the model reads it without some accents."""
        read, typed = self._as_read(text, where)
        hidden = {typed: read} if self._plain_letters(self.source, typed) else {}
        return Source(checked_ids(self.source, read, where), read, hidden)

    def encode_target(self, text: str, source: Source, where: str) -> list[int]:
        return checked_ids(self.target, self._as_written(text), where)

    def encode_row(self, row: Row) -> Pair:
        source, _ = self._as_read(row.source, row.file)
        return Pair(self.source.encode(source), self.target.encode(self._as_written(row.target)))

    def decode(self, ids: Iterable[int], source: Source) -> str:
        written = [index for index in ids if self.can_write(index, source)]
        text = self.target.join(self.target_names(written, source))
        for typed in source.hidden if self.accents == "restored" else ():
            text = with_accents(text, typed, self._plain_letters(self.source, typed))
        return text

    def can_write(self, index: int, source: Source) -> bool:
        return index != UNKNOWN or UNKNOWN in source.ids

    def target_names(self, ids: Iterable[int], source: Source) -> list[str]:
        return self.target.fill_unknowns([*ids], self.source.split(source.text))

    def as_read(self, source: Source) -> str:
        return self.source.decode(source.ids)

    def unusual(self, line: Line) -> list[str]:
        """A model that knows the language is not put out by a sentence unlike its few examples."""
        reasons = []
        for typed in line.segments.texts:
            tags = self.columns.unknown_tags(typed)
            reasons += [f"training never had the tag {excerpt(tag)}" for tag in tags]
            fields, _ = self.columns.split(typed, "")
            for profile, field in zip([] if self.is_prose else self.profiles, fields, strict=False):
                reasons += profile.unseen_characters(field) or profile.odd_shape(tidy(field))
        return list(dict.fromkeys(reasons))

    def lost_text(self, line: Line, output: str) -> list[str]:
        lacking = [part for source in line.sources for part in self.source.lacking(source.text)]
        if self.accents == "restored":
            lacking += self._letters_at_risk(" ".join(line.segments.texts), output)
        counts = Counter(map(str.lower, lacking))
        lost = {part for part, count in counts.items() if output.lower().count(part) < count}
        names = [excerpt(part) for part in dict.fromkeys(lacking) if part.lower() in lost]
        if not names:
            return self._guessed_twins(line, output)
        return [f"the model's vocabulary lacks {', '.join(names[:5])}, which the output leaves out"]

    def tuned_on(self, rows: Sequence[Row]) -> Self:
        """With tokens for the characters that these rows need, and their way with accents."""
        added = self._characters_to_add(rows)
        source = self.source.with_tokens(added)
        target = source if self.is_shared else self.target.with_tokens(added)
        assert isinstance(source, PretrainedPieces) and isinstance(target, PretrainedPieces)
        tuned = replace(self, source=source, target=target, accents="restored")

        kept = dropped = 0
        for row in rows:
            letters = tuned._plain_letters(source, row.source)
            words = words_with(letters, row.source)
            dropped += with_accents(row.target, row.source, letters) != row.target
            kept += any(word.lower() in row.target.lower() for word in words)
        drops_accents = dropped > kept or (dropped == kept and self.accents == "dropped")
        return replace(tuned, accents="dropped") if drops_accents else tuned

    def stored(self) -> dict[str, Any]:
        reading = {name: getattr(self, name) for name in ("prefix", "accents", "has_sentences")}
        return super().stored() | {"pretrained": reading}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return replace(super().from_stored(stored), **stored["pretrained"])

    def _as_read(self, text: str, where: str) -> tuple[str, str]:
        """As the model reads it, and as it was typed."""
        fields, tags = self.columns.split(text, where)
        typed = unicodedata.normalize("NFC", BETWEEN_COLUMNS.join([*map(tidy, fields), *tags]))
        letters = self._plain_letters(self.source, typed)
        return tidy(f"{self.prefix} {without_accents(typed, letters)}"), typed

    def _letters_at_risk(self, typed: str, output: str) -> list[str]:
        """Those new to training, and those that may stand bare in a part of a word, as in `S.`"""
        parts = set(WORD.findall(output.lower())) - set(WORD.findall(typed.lower()))
        bare = "" if self.is_prose else "".join(parts)
        letters = sorted(self._plain_letters(self.source, typed))
        return [
            c for c in letters if self._is_new_to_training(c) or plain_letter(c).lower() in bare
        ]

    def _guessed_twins(self, line: Line, output: str) -> list[str]:
        typed = [text for source in line.sources for text in source.hidden]
        return [
            f"the model reads {' and '.join(map(excerpt, words))} alike"
            for text in (typed if self.accents == "restored" else ())
            for words in twins(text, self._plain_letters(self.source, text))
            if any(word.lower() in output.lower() for word in words)
        ]

    def _as_written(self, target: str) -> str:
        target = unicodedata.normalize("NFC", target)
        return without_accents(target, self._plain_letters(self.target, target))

    def _characters_to_add(self, rows: Sequence[Row]) -> set[str]:
        """Those that cannot be left to copying: the ones that targets have without their sources,
        and the signs that many sources have without their targets."""
        written: Counter[str] = Counter()
        read: Counter[str] = Counter()
        for row in rows:
            in_source = set("".join(self.source.unknown_tokens(row.source)))
            in_target = set("".join(self.target.unknown_tokens(row.target)))
            written.update(c for c in in_target - in_source if c.lower() not in row.source.lower())
            read.update(c for c in in_source - in_target if plain_letter(c) == c)
        fewest = min(FEWEST_TO_STORE, len(rows))
        often_written = {character for character, count in written.items() if count >= fewest}
        return often_written | {character for character, count in read.items() if count >= COMMON}

    def _plain_letters(self, tokenizer: PretrainedPieces, text: str) -> set[str]:
        """The letters of a text that are to be read without their accents."""
        if self.accents == "unknown" or text.isascii():
            return set()
        lacking = "".join(tokenizer.lacking(text.encode(errors="replace").decode()))
        return {letter for letter in lacking if plain_letter(letter) != letter}

    def _is_new_to_training(self, letter: str) -> bool:
        return all(profile.unseen_characters(letter) for profile in self.profiles)
