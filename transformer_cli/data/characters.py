"""Characters that training never showed, and the nearest ones that it did."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

PLAIN = {
    **dict.fromkeys("‘’‚‛ʼ´′", "'"),
    **dict.fromkeys("“”„‟«»″", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
}
ENTITIES = {"'": "&apos;", '"': "&quot;"}  # as the Moses tokeniser writes them
STRAY = 100  # a space or a quote is a stray if its plain form is this many times as common


def learn_alphabet(sources: Sequence[str]) -> list[str]:
    """The characters of `sources`, commonest first, and any entities that stand for others."""
    text = unicodedata.normalize("NFC", " ".join(sources))
    counts = Counter(text + " ")
    return [
        character
        for character, count in counts.most_common()
        if not (character.isspace() or character in PLAIN)
        or count * STRAY > counts[_plain(character)]
    ] + [entity for entity in ENTITIES.values() if entity in text]


def plainly(text: str, alphabet: Collection[str]) -> str:
    """The same text to a reader, without the typography that training lacks."""
    text = unicodedata.normalize("NFC", text)
    changes = {ord(c): _plain(c) for c in set(text) if c not in alphabet}
    return text.translate(changes) if changes else text


def nearest(text: str, alphabet: Collection[str], keep: str = "") -> str:
    """Gives up case and accents too, where the choice is between that and <unk>."""
    changes = {
        ord(c): _nearest(c, alphabet) for c in set(text) if c not in alphabet and c not in keep
    }
    return text.translate(changes) if changes else text


def _plain(character: str) -> str:
    if character.isspace():
        return " "
    if unicodedata.category(character) == "Cf":  # zero-width marks and soft hyphens
        return ""
    if unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<fraction>")):
        return character  # 10² is not 102
    return PLAIN.get(character) or unicodedata.normalize("NFKC", character)


def _nearest(character: str, alphabet: Collection[str]) -> str:
    decomposed = unicodedata.normalize("NFD", character)
    if all(part in alphabet for part in decomposed):
        return character  # a tokenizer that takes syllables apart has all that it needs
    base = decomposed[0] if all(map(unicodedata.combining, decomposed[1:])) else character
    typographic = [other for other in alphabet if PLAIN.get(other) == character]
    candidates = [
        ENTITIES.get(character),
        *typographic,
        character.swapcase(),
        base,
        base.swapcase(),
    ]
    return next((other for other in candidates if other and other in alphabet), character)
