"""Vocabularies, which turn a sentence into ids and back. Source and target share one."""

import base64
import hashlib
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from transformer_cli.errors import InputError, excerpt

RESERVED = ("<pad>", "<s>", "</s>", "<unk>")
PAD, START, END, UNKNOWN = range(len(RESERVED))

AUTO_WORDS = 20_000
AUTO_PIECES = 4_000


def tidy(text: str) -> str:
    """Runs of spaces and tabs become one space, and none at the ends. Nothing else changes."""
    return " ".join(filter(None, text.replace("\t", " ").split(" ")))


class Vocabulary:
    """Words between spaces. Reserved ids are never looked up by name, so no text makes one."""

    kind: ClassVar[str] = "word"
    separator: ClassVar[str] = " "

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = [*RESERVED, *tokens]
        self._ids = {token: index for index, token in enumerate(tokens, start=len(RESERVED))}

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.tokens).encode()).hexdigest()

    @classmethod
    def learn(cls, sentences: Sequence[str], ceiling: int | None) -> Self:
        counts = Counter(token for sentence in sentences for token in cls.split(sentence))
        commonest = counts.most_common((ceiling or AUTO_WORDS) - len(RESERVED))
        return cls([token for token, _ in commonest])

    @staticmethod
    def split(text: str) -> list[str]:
        return tidy(text).split(" ") if text.strip(" \t") else []

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(token, UNKNOWN) for token in self.split(text)]

    def decode(self, ids: Iterable[int]) -> str:
        return self.separator.join(self.names(ids))

    def names(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[index] for index in ids]

    def to_bytes(self) -> bytes:
        return json.dumps(self._stored(), indent=0).encode() + b"\n"

    def _stored(self) -> dict[str, object]:
        return {"kind": self.kind, "tokens": self.tokens}


class Symbols(Vocabulary):
    """A synthetic task's tokens. Any other token is a mistake, not an unknown word."""

    kind = "symbols"

    def encode(self, text: str) -> list[int]:
        try:
            return [self._ids[token] for token in text.split()]
        except KeyError as error:
            own = self.tokens[len(RESERVED) :]
            valid = " ".join(own) if len(own) <= 20 else f"{own[0]} to {own[-1]}"
            raise InputError(
                f"{excerpt(error.args[0])} is not a token of this task. "
                f"The tokens are {valid}, separated by spaces."
            ) from None


class Characters(Vocabulary):
    kind = "char"
    separator = ""

    @staticmethod
    def split(text: str) -> list[str]:
        return list(tidy(text))


# SentencePiece gives these characters meanings of its own, so it sees stand-ins for them.
_ESCAPE = "\ufdd0"
_SPECIAL = _ESCAPE + "▁▅\0\r\n\x1f"
_ESCAPES = {ord(special): f"{_ESCAPE}{index}" for index, special in enumerate(_SPECIAL)}


def _unescaped(text: str) -> str:
    return re.sub(f"{_ESCAPE}([0-6])", lambda match: _SPECIAL[int(match[1])], text)


class Pieces(Vocabulary):
    """SentencePiece's byte-pair encoding, set up to give back exactly the text it was given."""

    kind = "bpe"

    def __init__(self, model: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self._model = model
        self._processor = SentencePieceProcessor(model_proto=model)
        ids = range(len(RESERVED), self._processor.get_piece_size())
        super().__init__(self._processor.id_to_piece(list(ids)))

    @classmethod
    def learn(cls, sentences: Sequence[str], ceiling: int | None) -> Self:
        from sentencepiece import SentencePieceTrainer

        lines = [tidy(sentence).translate(_ESCAPES) for sentence in sentences]
        alphabet = sorted(set().union(*lines) - {" "})
        needed = len(RESERVED) + len(alphabet) + 1
        if ceiling is not None and ceiling < needed:
            raise InputError(
                f"task.vocab_size is {ceiling}, but the training text's characters alone need "
                f"{needed}. Raise it."
            )
        # Coverage is summed in float32, which loses a large corpus's rarest characters.
        lines += alphabet * (sum(map(len, lines)) // 1_000_000)
        reserved: dict[str, Any] = {}
        for index, role in enumerate(["pad", "bos", "eos", "unk"]):
            reserved |= {f"{role}_id": index, f"{role}_piece": _ESCAPE + role}
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            model_type="bpe",
            vocab_size=ceiling or max(AUTO_PIECES, 2 * needed),
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=2**30,
            minloglevel=2,
            **reserved,
        )
        return cls(model.getvalue())

    def encode(self, text: str) -> list[int]:
        return self._processor.encode(tidy(text).translate(_ESCAPES))

    def decode(self, ids: Iterable[int]) -> str:
        return _unescaped(tidy("".join(self.names(ids)).replace("▁", " ")))

    def _stored(self) -> dict[str, object]:
        return super()._stored() | {"sentencepiece": base64.b64encode(self._model).decode()}


KINDS: dict[str, type[Vocabulary]] = {
    vocabulary.kind: vocabulary for vocabulary in (Vocabulary, Symbols, Characters, Pieces)
}


def vocabulary_from_bytes(content: bytes) -> Vocabulary:
    stored = json.loads(content)
    if stored["kind"] == Pieces.kind:
        return Pieces(base64.b64decode(stored["sentencepiece"]))
    return KINDS[stored["kind"]](stored["tokens"][len(RESERVED) :])
