"""The tokenizer of a pretrained model, and what becomes of text that its vocabulary lacks.

T5 has no `í`, `{` or emoji. It reads each as <unk>, and where it copies one it writes <unk>.
`fill_unknowns` then puts the source's own characters back.
"""

import base64
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, Self

import regex

from transformer_cli.text.pairs import tidy
from transformer_cli.text.tokenizers import RESERVED, UNKNOWN, Tokenizer

SPACE = "▁"
REUSE_COST = 2  # in matching characters: a source's token is seldom copied twice

# Typed as they are: T5's <extra_id_0>, Marian's >>de<<, and such tokens as a model's maker added.
_WHOLE_TOKEN = regex.compile(r"</?\w+>|>>\w+<<|\[\w+\]")
# SentencePiece would turn 10² into 102, and take a joined emoji apart. So it is shown these as
# characters of a private plane, which it leaves alone and does not know.
_FRAGILE = regex.compile(
    r"(?=[\0-\uffff])[\p{dt=super}\p{dt=sub}\p{dt=fraction}\p{dt=circle}▁\ufffd]"
    r"|(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}\ufe0f])\u200d"
    r"|[\0-\x08\x0e-\x1f\x7f]"
)
_PRIVATE_PLANE = 0x100000
_SHIFTED = regex.compile("[\U00100000-\U0010ffff]")


class PretrainedPieces(Tokenizer):
    """SentencePiece cuts the text, and `tokens` numbers the pieces as the model's table does."""

    kind = "pretrained"

    def __init__(self, model: bytes, tokens: Sequence[str]) -> None:
        from sentencepiece import SentencePieceProcessor

        super().__init__(tokens)
        self._model = model
        self._processor = SentencePieceProcessor(model_proto=model)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(base64.b64decode(stored["sentencepiece"]), stored["tokens"][len(RESERVED) :])

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"sentencepiece": base64.b64encode(self._model).decode()}

    def split(self, text: str) -> list[str]:
        """A run of characters that the vocabulary lacks is one token, with its own spelling."""
        tokens: list[str] = []
        text, start = unicodedata.normalize("NFC", text), 0
        for match in _WHOLE_TOKEN.finditer(text):
            if match[0] in self._ids:
                tokens += [*self._pieces(text[start : match.start()]), match[0]]
                start = match.end()
        return tokens + self._pieces(text[start:])

    def join(self, tokens: Iterable[str]) -> str:
        spaced = (f" {token}" if _WHOLE_TOKEN.fullmatch(token) else token for token in tokens)
        return _unshifted(tidy("".join(spaced).replace(SPACE, " ")))

    def lacking(self, text: str) -> list[str]:
        """The parts of a text that the model reads as <unk>."""
        return [_unshifted(token) for token in self.unknown_tokens(text)]

    def fill_unknowns(self, ids: Sequence[int], source: Sequence[str]) -> list[str]:
        """The output's tokens. Each <unk> becomes the unknown token of the source whose
        surroundings are most like its own, or else the first."""
        tokens = self.names(ids)
        uses = {place: 0 for place, token in enumerate(source) if token not in self._ids}
        if not uses:
            return tokens
        surroundings = {place: _surroundings(source, place, uses) for place in uses}
        gaps = [place for place, token_id in enumerate(ids) if token_id == UNKNOWN]
        filled = list(tokens)
        for gap in gaps:
            around = _surroundings(tokens, gap, gaps)
            fits = {p: _likeness(around, surroundings[p]) - REUSE_COST * uses[p] for p in uses}
            place = max(fits, key=fits.__getitem__)
            filled[gap] = source[place]
            uses[place] += 1
        return filled

    def unknown_tokens(self, text: str) -> list[str]:
        return [token for token in self.split(text) if token not in self._ids]

    def _pieces(self, text: str) -> list[str]:
        shifted = _FRAGILE.sub(lambda match: chr(_PRIVATE_PLANE + ord(match[0])), text)
        tokens: list[str] = []
        for piece in self._processor.encode(shifted, out_type=str):
            if piece in self._ids:
                tokens.append(piece)
                continue
            for character in piece:  # tuning may have added some of them
                is_still_unknown = tokens and tokens[-1] not in self._ids
                if is_still_unknown and character not in self._ids:
                    tokens[-1] += character
                else:
                    tokens.append(character)
        return tokens


def _unshifted(text: str) -> str:
    return _SHIFTED.sub(lambda match: chr(ord(match[0]) - _PRIVATE_PLANE), text)


def _surroundings(tokens: Sequence[str], place: int, unknown: Iterable[int]) -> tuple[str, str]:
    """The text before a token, read backwards, and the text after it. All unknowns look alike."""
    near = range(max(0, place - 4), min(len(tokens), place + 5))
    spelled = {n: "\0" if n in unknown else tokens[n].lower() for n in near}
    before = "".join(text for n, text in spelled.items() if n < place)
    after = "".join(text for n, text in spelled.items() if n > place)
    return before[::-1] + SPACE, after + SPACE


def _likeness(one: tuple[str, str], other: tuple[str, str]) -> int:
    """How many characters match, going outwards on each side."""
    sides = (zip(mine, theirs, strict=False) for mine, theirs in zip(one, other, strict=True))
    return sum(len([*takewhile(lambda pair: pair[0] == pair[1], side)]) for side in sides)
