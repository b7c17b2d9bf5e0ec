"""A pretrained model on this machine: its sizes, its tokenizers and its files of weights."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from transformer_cli import limits
from transformer_cli.errors import InputError, excerpt
from transformer_cli.model.config import ModelConfig
from transformer_cli.pretrained.family import Family, Side
from transformer_cli.pretrained.hub import CONFIG, PREFIX, Files, download, files_at_hand
from transformer_cli.pretrained.marian import Marian
from transformer_cli.pretrained.t5 import T5
from transformer_cli.system.files import file_digest
from transformer_cli.text.pretrained_pieces import PretrainedPieces
from transformer_cli.text.tokenizers import RESERVED

FAMILIES: dict[str, type[Family]] = {"t5": T5, "marian": Marian}
# A large model comes in several files, which an index lists.
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
INDEX = ".index.json"


@dataclass(frozen=True)
class Checkpoint:
    files: Files
    family: Family
    settings: dict[str, Any]  # the keys of a config's `model` section

    @classmethod
    def find(cls, name: str) -> Self:
        """It downloads what a name that starts with `hf:` still lacks, and nothing otherwise."""
        files = files_at_hand(name) or download(name, [CONFIG])
        family = _family_of(files)  # before the weights, which are large
        if name.startswith(PREFIX):
            _download_the_rest(files, family)
        if not _weight_files(files):
            raise InputError(f"{files.name} has neither {' nor '.join(WEIGHT_FILES)}.")
        with files.reading(CONFIG):
            settings = family.settings()
            _check_sizes(settings, family.stated["vocab_size"])
        return cls(files, family, settings)

    @property
    def name(self) -> str:
        return self.files.name

    @property
    def pinned_name(self) -> str:
        """It goes on meaning these very files when the model on the hub changes."""
        return f"{self.name}@{self.files.revision}" if self.files.revision else self.name

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        with self.files.reading("The tokenizer"):
            sides = self.family.sides()
            for side in sides:
                _check_is_whole(side.sentencepiece)
            return sides

    @cached_property
    def tokenizers(self) -> tuple[PretrainedPieces, PretrainedPieces]:
        """The source's and the target's, with our reserved ids first."""
        with self.files.reading("The tokenizer"):
            source, target = self.sides
            tokens = [source.tokens[row] for row in source.rows[len(RESERVED) :]]
            reader = PretrainedPieces(source.sentencepiece, tokens)
            if target is source:
                return reader, reader
            return reader, PretrainedPieces(target.sentencepiece, tokens)

    @property
    def weight_files(self) -> list[Path]:
        return [self.files.folder / file for file in _weight_files(self.files)]

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the weights' file, or of those of its several files."""
        digests = [file_digest(path) for path in self.weight_files]
        for path, digest in zip(self.weight_files, digests, strict=True):
            stored_as = path.resolve().name  # the hub's cache names a large file by its SHA-256
            if self.files.revision and len(stored_as) == len(digest) and stored_as != digest:
                raise self.files.damaged(path.name)
        joined = hashlib.sha256(" ".join(digests).encode()).hexdigest()
        return digests[0] if len(digests) == 1 else joined


def _check_sizes(settings: dict[str, Any], vocabulary: int) -> None:
    highest = dict.fromkeys(["d_model", "heads", "d_k", "d_ff"], limits.PARAMETERS)
    highest |= dict.fromkeys(["encoder_layers", "decoder_layers"], limits.LAYERS)
    highest["vocabulary"] = limits.VOCABULARY
    for key, size in (settings | {"vocabulary": vocabulary}).items():
        if key in highest and not (isinstance(size, int) and 0 < size <= highest[key]):
            raise ValueError(f"{key} would be {excerpt(size)}")
    ModelConfig(**settings)  # checks that they go together


def _check_is_whole(sentencepiece: bytes) -> None:
    """A file that is cut between two pieces still loads. Its last part is the normalizer."""
    from sentencepiece import SentencePieceNormalizer

    if not SentencePieceNormalizer(model_proto=sentencepiece).serialized_normalizer_spec():
        raise ValueError("its SentencePiece model is cut short")


def _family_of(files: Files) -> Family:
    kind = str(files.read_json(CONFIG).get("model_type"))
    if kind not in FAMILIES:
        raise InputError(
            f"{files.name} is a model of the type {excerpt(kind)}. Only the encoder-decoders T5, "
            "Flan-T5 and Marian (OPUS-MT) can be read, such as hf:google-t5/t5-small."
        )
    return FAMILIES[kind](files)


def _download_the_rest(files: Files, family: Family) -> None:
    """Of the forms in which a model may offer the same thing, only the first that it has."""
    name = f"{files.name}@{files.revision}"
    for wanted in family.TOKENIZER_FILES:
        if not any(all(map(files.has, form)) for form in family.TOKENIZER_FILES):
            download(name, wanted + family.OPTIONAL_FILES)
    for file in WEIGHT_FILES:
        if not _weight_files(files):
            download(name, [file, file + INDEX])
    if missing := [file for file in _weight_files(files) if not files.has(file)]:
        download(name, missing)


def _weight_files(files: Files) -> list[str]:
    for file in WEIGHT_FILES:
        if files.has(file):
            return [file]
        if files.has(file + INDEX):
            places = files.read_json(file + INDEX).get("weight_map")
            if not isinstance(places, dict):
                raise files.damaged(file + INDEX)
            return sorted({Path(str(place)).name for place in places.values()})
    return []
