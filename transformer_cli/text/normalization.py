"""Unicode normalisation: a character that training never showed is read as one that it did."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from transformer_cli.text.evidence import TOLERANCE
from transformer_cli.text.pairs import Row, tidy
from transformer_cli.text.relations import keeps_letters
from transformer_cli.text.strings import EMOJI, PLACEHOLDERS

PLAIN_MARKS = {
    **dict.fromkeys("‘’‚‛ʼ´′", "'"),
    **dict.fromkeys("“”„‟«»″", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
}
ENTITIES = {"'": "&apos;", '"': "&quot;"}  # as the Moses tokeniser writes them
EMOJI_JOINER = "\u200d"


@dataclass(frozen=True)
class Normalizer:
    alphabet: list[str]
    keeps_accents: bool  # where targets copy their sources, a lost accent is a wrong answer
    evidence: str
    keeps_all: bool = False  # a pointer can copy any character, so only spaces are made plain

    def plain(self, text: str) -> str:
        """The same text to a reader, without the typography that training lacks."""
        text = unicodedata.normalize("NFC", text)
        unseen = self._unseen(text)
        if self.keeps_all:
            unseen = {character for character in unseen if not _plain_form(character).strip()}
        changes = {ord(character): _plain_form(character) for character in unseen}
        return tidy(text.translate(changes) if changes else text)

    def nearest(self, text: str) -> str:
        """Gives up case and accents too, where the choice is between that and <unk>."""
        if self.keeps_all:
            return text
        changes = {ord(character): self._nearest(character) for character in self._unseen(text)}
        return text.translate(changes) if changes else text

    def _unseen(self, text: str) -> set[str]:
        return set(text) - self._seen

    def _nearest(self, character: str) -> str:
        decomposed = unicodedata.normalize("NFD", character)
        if self._seen.issuperset(decomposed):
            return character  # a tokenizer that takes syllables apart has all that it needs
        typographic = [mark for mark, plain in PLAIN_MARKS.items() if plain == character]
        candidates = [ENTITIES.get(character, character), *typographic, character.swapcase()]
        base, accents = decomposed[0], decomposed[1:]
        if not self.keeps_accents and all(map(unicodedata.combining, accents)):
            candidates += [base, base.swapcase()]
        return next((other for other in candidates if other in self._seen), character)

    @cached_property
    def _seen(self) -> set[str]:
        return {*self.alphabet, *PLACEHOLDERS}


def learn_normalizer(rows: Sequence[Row], sample: Sequence[Row], copies: bool) -> Normalizer:
    """`copies` says that the model can copy characters that it never saw."""
    text = unicodedata.normalize("NFC", " ".join(row.source for row in rows))
    counts = Counter(text + " ")

    def is_stray(character: str) -> bool:
        """A rare odd space or quote is folded too, unless a target shows that it matters."""
        if not (character.isspace() or character in PLAIN_MARKS):
            return False
        if counts[character] > TOLERANCE * counts[_plain_form(character)]:
            return False
        return not any(character in row.source and character in row.target for row in rows)

    alphabet = [character for character in counts if not is_stray(character)]
    alphabet += [entity for entity in ENTITIES.values() if entity in text]
    evidence = f"the sources have {len(alphabet):,} characters, and only others are changed"
    return Normalizer(sorted(alphabet), keeps_letters(sample), evidence, copies)


def _plain_form(character: str) -> str:
    if character == EMOJI_JOINER or EMOJI.match(character):
        return character
    if character.isspace():
        return " "
    if unicodedata.category(character) == "Cf":  # zero-width marks and soft hyphens
        return ""
    if unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<fraction>")):
        return character  # 10² is not 102
    return PLAIN_MARKS.get(character) or unicodedata.normalize("NFKC", character)
