"""Tokenizers, which turn a sentence into ids and back."""

import base64
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import regex

from transformer_cli.errors import InputError, excerpt
from transformer_cli.system.stopping import interruptibly
from transformer_cli.text.evidence import FEWEST_TO_STORE, commonest_first
from transformer_cli.text.pairs import tidy

RESERVED = ("<pad>", "<s>", "</s>", "<unk>")
PAD, START, END, UNKNOWN = range(len(RESERVED))
WORD_OR_MARK = regex.compile(r"\w+|\S")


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
        """`ceiling` is the most tokens that it may have, the reserved ones included."""
        empty = cls([])
        counts = Counter(token for sentence in sentences for token in empty.split(sentence))
        return cls(commonest_first(counts)[: ceiling - len(RESERVED)])

    def extended(self, sentences: Sequence[str]) -> Tokenizer:
        """With the tokens that `sentences` need and it lacks."""
        return self.with_tokens({token for sentence in sentences for token in self.split(sentence)})

    def with_tokens(self, tokens: Iterable[str]) -> Tokenizer:
        """New ones go after its own, which keep their ids."""
        added = sorted(token for token in tokens if token not in self._ids)
        return stored_tokenizer(self.stored() | {"tokens": self.tokens + added})

    def split(self, text: str) -> list[str]:
        text = tidy(text)
        return text.split(" ") if text else []

    def id_of(self, token: str) -> int:
        return self._ids.get(token, UNKNOWN)

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(token, UNKNOWN) for token in self.split(text)]

    def decode(self, ids: Iterable[int]) -> str:
        return self.join(self.names(ids))

    def join(self, tokens: Iterable[str]) -> str:
        return self.separator.join(tokens)

    def names(self, ids: Iterable[int]) -> list[str]:
        """An id past the vocabulary stands for a token that only its own sentence knows."""
        size = len(self.tokens)
        return [self.tokens[index if index < size else UNKNOWN] for index in ids]

    def stored(self) -> dict[str, Any]:
        return {"kind": self.kind, "tokens": self.tokens}


class Symbols(Tokenizer):
    """A synthetic task's tokens. Any other token is a mistake, not an unknown word."""

    kind = "symbols"

    def encode(self, text: str) -> list[int]:
        try:
            return [self._ids[token] for token in text.split()]
        except KeyError as error:
            symbols = self.tokens[len(RESERVED) :]
            valid = " ".join(symbols) if len(symbols) <= 20 else f"{symbols[0]} to {symbols[-1]}"
            raise InputError(
                f"{excerpt(error.args[0])} is not a token of this task. "
                f"The tokens are {valid}, separated by spaces."
            ) from None


class Labels(Tokenizer):
    """A whole text is one token, so a model can answer only with a text that it was shown."""

    kind = "label"

    def split(self, text: str) -> list[str]:
        return [tidy(text)] if text.strip() else []

    def join(self, tokens: Iterable[str]) -> str:
        return next(iter(tokens), "")


class Characters(Tokenizer):
    kind = "char"
    separator = ""

    def split(self, text: str) -> list[str]:
        return list(tidy(text))


class Letters(Characters):
    """Characters taken apart: a Hangul syllable into its letters, or é into e and its accent."""

    kind = "nfd"

    def split(self, text: str) -> list[str]:
        return list(unicodedata.normalize("NFD", tidy(text)))

    def join(self, tokens: Iterable[str]) -> str:
        return unicodedata.normalize("NFC", super().join(tokens))


class Trigrams(Tokenizer):
    """For choosing a label: `Taxi` is `_ta`, `tax`, `axi` and `xi_`, most of which `TAXIS` has too.

    One that training never had says nothing about the label, and is left out.
    """

    kind = "trigram"

    def split(self, text: str) -> list[str]:
        words = [f"_{word}_" for word in WORD_OR_MARK.findall(text.lower())]
        return [word[start : start + 3] for word in words for start in range(len(word) - 2)]

    def encode(self, text: str) -> list[int]:
        ids = super().encode(text)
        return [index for index in ids if index != UNKNOWN] or ids[:1]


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
        """`tokens` may go on past the model's pieces, with those that were added later."""
        from sentencepiece import SentencePieceProcessor

        self._model = model
        self._processor = SentencePieceProcessor(model_proto=model)
        ids = range(len(RESERVED), self._processor.get_piece_size())
        super().__init__([*self._processor.id_to_piece(list(ids)), *tokens[ids.stop :]])

    @classmethod
    def learn(cls, sentences: Sequence[str], ceiling: int) -> Self:
        lines = [tidy(sentence).translate(_ESCAPES) for sentence in sentences]
        alphabet = sorted(set().union(*lines) - {" "})
        needed = len(RESERVED) + len(alphabet) + 1
        if ceiling < needed:
            raise InputError(
                f"task.vocab_size is {ceiling}, but the training text's characters alone need "
                f"{needed}. Raise it."
            )
        # Coverage is summed in float32, which loses a large corpus's rarest characters.
        with_rare_characters = lines + alphabet * (sum(map(len, lines)) // 1_000_000)
        learned = cls(_train_sentencepiece(with_rare_characters, ceiling))
        # With room to spare, merging goes on until even a private word is a piece of its own.
        merges = [piece for piece in learned.tokens[len(RESERVED) :] if len(piece) > 1]
        kept = _count_common_merges(merges, lines)
        if kept == len(merges):
            return learned
        return cls(_train_sentencepiece(with_rare_characters, needed + kept))

    def split(self, text: str) -> list[str]:
        """A run of characters that the model lacks is taken apart."""
        pieces = self._processor.encode(tidy(text).translate(_ESCAPES), out_type=str)
        return [unit for piece in pieces for unit in ([piece] if piece in self._ids else piece)]

    def encode(self, text: str) -> list[int]:
        ids = self._processor.encode(tidy(text).translate(_ESCAPES))
        return super().encode(text) if UNKNOWN in ids else ids

    def join(self, tokens: Iterable[str]) -> str:
        return _unescaped(tidy("".join(tokens).replace("▁", " ")))

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"sentencepiece": base64.b64encode(self._model).decode()}


def _train_sentencepiece(lines: Sequence[str], size: int) -> bytes:
    from sentencepiece import SentencePieceTrainer

    reserved: dict[str, Any] = {}
    for index, role in enumerate(["pad", "bos", "eos", "unk"]):
        reserved |= {f"{role}_id": index, f"{role}_piece": _ESCAPE + role}
    model = io.BytesIO()
    train = partial(
        SentencePieceTrainer.train,
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type="bpe",
        vocab_size=size,
        hard_vocab_limit=False,
        split_digits=True,
        character_coverage=1.0,
        normalization_rule_name="identity",
        max_sentence_length=2**30,
        minloglevel=2,
        **reserved,
    )
    interruptibly(train)
    return model.getvalue()


def _count_common_merges(merges: Sequence[str], lines: Sequence[str]) -> int:
    """How many come before the first piece that too few sentences hold."""
    counts = Counter(word for line in set(lines) for word in set(line.split(" ")))
    # In this text a word stands once for each sentence, as far as that matters.
    text = "".join(f"▁{word}" * min(n, FEWEST_TO_STORE) for word, n in counts.most_common())
    for index, piece in enumerate(merges):
        if counts[piece.removeprefix("▁")] >= FEWEST_TO_STORE:
            continue
        if not _occurs_often(piece, text):
            return index
    return len(merges)


def _occurs_often(piece: str, text: str) -> bool:
    """Unlike `text.count`, it stops reading as soon as it knows."""
    start = 0
    for _ in range(FEWEST_TO_STORE):
        found = text.find(piece, start)
        if found < 0:
            return False
        start = found + len(piece)
    return True


KINDS: dict[str, type[Tokenizer]] = {
    tokenizer.kind: tokenizer
    for tokenizer in (Tokenizer, Symbols, Labels, Characters, Letters, Trigrams, Pieces)
}


def stored_tokenizer(stored: dict[str, Any]) -> Tokenizer:
    if stored["kind"] == "pretrained":
        from transformer_cli.text.pretrained_pieces import PretrainedPieces

        return PretrainedPieces.from_stored(stored)
    if stored["kind"] == Pieces.kind:
        return Pieces(base64.b64decode(stored["sentencepiece"]), stored["tokens"])
    return KINDS[stored["kind"]](stored["tokens"][len(RESERVED) :])
