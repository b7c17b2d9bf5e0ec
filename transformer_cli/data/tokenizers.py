"""Tokenizers, which turn a sentence into ids and back."""

import base64
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

from transformer_cli.errors import InputError, excerpt
from transformer_cli.stopping import interruptibly

RESERVED = ("<pad>", "<s>", "</s>", "<unk>")
PAD, START, END, UNKNOWN = range(len(RESERVED))


def tidy(text: str) -> str:
    """Runs of spaces and tabs become one space, and none at the ends. Nothing else changes."""
    text = text.replace("\t", " ").strip(" ")
    return " ".join(filter(None, text.split(" "))) if "  " in text else text


class Tokenizer:
    """Words between spaces. Reserved ids are never looked up by name, so no text makes one."""

    kind: ClassVar[str] = "word"
    separator: ClassVar[str] = " "

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = [*RESERVED, *tokens]
        self._ids = {token: index for index, token in enumerate(tokens, start=len(RESERVED))}

    def __len__(self) -> int:
        return len(self.tokens)

    @classmethod
    def learn(cls, sentences: Sequence[str], ceiling: int) -> Self:
        counts = Counter(token for sentence in sentences for token in cls.split(sentence))
        commonest = counts.most_common(ceiling - len(RESERVED))
        return cls([token for token, _ in commonest])

    def extended(self, sentences: Sequence[str]) -> "Tokenizer":
        """With the tokens that `sentences` need and it lacks, after its own."""
        wanted = dict.fromkeys(token for sentence in sentences for token in self._units(sentence))
        added = [token for token in wanted if token not in self._ids]
        return stored_tokenizer(self.stored() | {"tokens": self.tokens + added})

    def _units(self, text: str) -> Iterable[str]:
        return self.split(text)

    @staticmethod
    def split(text: str) -> list[str]:
        return tidy(text).split(" ") if text.strip(" \t") else []

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(token, UNKNOWN) for token in self.split(text)]

    def decode(self, ids: Iterable[int]) -> str:
        return self.separator.join(self.names(ids))

    def names(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[index] for index in ids]

    def stored(self) -> dict[str, Any]:
        return {"kind": self.kind, "tokens": self.tokens}


class Symbols(Tokenizer):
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


class Characters(Tokenizer):
    kind = "char"
    separator = ""

    @staticmethod
    def split(text: str) -> list[str]:
        return list(tidy(text))


class Letters(Characters):
    """Characters taken apart: a Hangul syllable into its letters, or é into e and its accent."""

    kind = "nfd"

    @staticmethod
    def split(text: str) -> list[str]:
        return list(unicodedata.normalize("NFD", tidy(text)))

    def decode(self, ids: Iterable[int]) -> str:
        return unicodedata.normalize("NFC", super().decode(ids))


# SentencePiece gives these characters meanings of its own, so it sees stand-ins for them.
_ESCAPE = "\ufdd0"
_SPECIAL = _ESCAPE + "▁▅\0\r\n\x1f"
_ESCAPES = {ord(special): f"{_ESCAPE}{index}" for index, special in enumerate(_SPECIAL)}


def _unescaped(text: str) -> str:
    return re.sub(f"{_ESCAPE}([0-6])", lambda match: _SPECIAL[int(match[1])], text)


class Pieces(Tokenizer):
    """SentencePiece's byte-pair encoding, set up to give back exactly the text it was given."""

    kind = "bpe"

    def __init__(self, model: bytes, tokens: Sequence[str] = ()) -> None:
        """`tokens` may go on past the model's pieces, with characters added by fine-tuning."""
        from sentencepiece import SentencePieceProcessor

        self._model = model
        self._processor = SentencePieceProcessor(model_proto=model)
        ids = range(len(RESERVED), self._processor.get_piece_size())
        super().__init__([*self._processor.id_to_piece(list(ids)), *tokens[ids.stop :]])

    @classmethod
    def learn(cls, sentences: Sequence[str], ceiling: int) -> Self:
        from sentencepiece import SentencePieceTrainer

        lines = [tidy(sentence).translate(_ESCAPES) for sentence in sentences]
        alphabet = sorted(set().union(*lines) - {" "})
        needed = len(RESERVED) + len(alphabet) + 1
        if ceiling < needed:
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
        train = partial(
            SentencePieceTrainer.train,
            sentence_iterator=iter(lines),
            model_writer=model,
            model_type="bpe",
            vocab_size=ceiling,
            hard_vocab_limit=False,
            split_digits=True,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=2**30,
            minloglevel=2,
            **reserved,
        )
        interruptibly(train)
        return cls(model.getvalue())

    def encode(self, text: str) -> list[int]:
        text = tidy(text).translate(_ESCAPES)
        ids = self._processor.encode(text)
        if UNKNOWN not in ids or len(self) == self._processor.get_piece_size():
            return ids
        pieces = self._processor.encode(text, out_type=str)
        units = (
            unit
            for p, id_ in zip(pieces, ids, strict=True)
            for unit in (p if id_ == UNKNOWN else [p])
        )
        return [self._ids.get(unit, UNKNOWN) for unit in units]

    def _units(self, text: str) -> Iterable[str]:
        return tidy(text).translate(_ESCAPES).replace(" ", "")

    def decode(self, ids: Iterable[int]) -> str:
        return _unescaped(tidy("".join(self.names(ids)).replace("▁", " ")))

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"sentencepiece": base64.b64encode(self._model).decode()}


KINDS: dict[str, type[Tokenizer]] = {
    tokenizer.kind: tokenizer for tokenizer in (Tokenizer, Symbols, Characters, Letters, Pieces)
}


def stored_tokenizer(stored: dict[str, Any]) -> Tokenizer:
    if stored["kind"] == Pieces.kind:
        return Pieces(base64.b64decode(stored["sentencepiece"]), stored["tokens"])
    return KINDS[stored["kind"]](stored["tokens"][len(RESERVED) :])
