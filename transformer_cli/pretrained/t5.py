"""T5 (Raffel et al., 2020), and Flan-T5, which adds a gate and an output table of its own.

It is our model with RMSNorm, bucket positions and no biases. What else differs is folded into the
weights as they are read.
"""

import base64
import math
import struct
from typing import TYPE_CHECKING, Any, ClassVar

from transformer_cli.errors import InputError
from transformer_cli.pretrained.family import Family, Side, Tensors

if TYPE_CHECKING:
    from torch import Tensor

ATTENTION = {"query": "q", "key": "k", "value": "v", "output": "o"}
FEED_FORWARD = {
    "relu": {"expand": "wi", "contract": "wo"},
    "gated-gelu": {"gate": "wi_0", "expand": "wi_1", "contract": "wo"},
}
SENTINELS = 100  # <extra_id_0> and so on: the blanks that T5 first learned to fill in
UNKNOWN_ROW = 2
ADDED = "added_tokens.json"  # those that someone added in tuning it


class T5(Family):
    TOKENIZER_FILES: ClassVar = [["spiece.model"], ["tokenizer.json"]]
    OPTIONAL_FILES: ClassVar = [ADDED]
    DEFAULTS: ClassVar = {
        "feed_forward_proj": "relu",
        "relative_attention_num_buckets": 32,
        "relative_attention_max_distance": 128,
        "layer_norm_epsilon": 1e-6,
        "tie_word_embeddings": True,
        "pad_token_id": 0,
        "decoder_start_token_id": 0,
        "eos_token_id": 1,
    }

    @property
    def is_tied(self) -> bool:
        """`transformers` 5 saves every T5 as tied, and says under another key whether it is."""
        return bool(self.stated.get("scale_decoder_outputs", self.stated["tie_word_embeddings"]))

    def settings(self) -> dict[str, Any]:
        stated = self.stated
        self.require("relative_attention_num_buckets", 32)
        self.require("relative_attention_max_distance", 128)
        self.require("layer_norm_epsilon", 1e-6)
        activations = {"relu": "relu", "gated-gelu": "gated_gelu"}
        return {
            "d_model": stated["d_model"],
            "heads": stated["num_heads"],
            "d_k": stated["d_kv"],
            "d_ff": stated["d_ff"],
            "encoder_layers": stated["num_layers"],
            "decoder_layers": stated.get("num_decoder_layers", stated["num_layers"]),
            "activation": self.one_of("feed_forward_proj", activations),
            "positions": "buckets",
            "norm_kind": "rms",
            "biases": False,
            "tie_embeddings": True if self.is_tied else "inputs",
        }

    def sides(self) -> tuple[Side, Side]:
        from sentencepiece import SentencePieceProcessor

        if self.files.has("spiece.model"):
            model = self.files.read("spiece.model")
            added = self.files.read_json(ADDED) if self.files.has(ADDED) else {}
        elif self.files.has("tokenizer.json"):
            tokenizer = self.files.read_json("tokenizer.json")
            model = _as_sentencepiece(tokenizer)
            added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        else:
            raise InputError(f"{self.files.name} has neither spiece.model nor tokenizer.json.")
        processor = SentencePieceProcessor(model_proto=model)
        tokens = processor.id_to_piece(list(range(processor.get_piece_size())))
        tokens += [f"<extra_id_{number}>" for number in reversed(range(SENTINELS))]
        size = self.stated["vocab_size"]
        tokens += [f"<unused_{row}>" for row in range(len(tokens), size)]
        for token, row in added.items():
            tokens[row] = token
        roles = ("pad_token_id", "decoder_start_token_id", "eos_token_id")
        side = Side(model, tokens[:size], [*(self.stated[role] for role in roles), UNKNOWN_ROW])
        return side, side

    def renamed(self, theirs: Tensors) -> dict[str, Tensor]:
        # We multiply token vectors by √d_model, and T5 does not. Where the output layer shares
        # the table, T5 divides its logits by just that.
        table = theirs["shared.weight"] / math.sqrt(self.stated["d_model"])
        output = table if self.is_tied else theirs.get("lm_head.weight", theirs["shared.weight"])
        ours = {
            "generator.projection.weight": output,
            "generator.projection.bias": table.new_zeros(len(table)),
        }
        settings = self.settings()
        for stack in ("encoder", "decoder"):
            buckets = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
            ours[f"{stack}.embeddings.table.weight"] = table
            ours[f"{stack}.embeddings.positions.biases.weight"] = theirs[buckets]
            ours[f"{stack}.norm.weight"] = theirs[f"{stack}.final_layer_norm.weight"]
            for layer in range(settings[f"{stack}_layers"]):
                for our_name, their_name in self._layer_names(stack).items():
                    weight = theirs[f"{stack}.block.{layer}.layer.{their_name}.weight"]
                    if our_name.endswith("query"):  # we divide scores by √d_k, and T5 does not
                        weight = weight * math.sqrt(settings["d_k"])
                    ours[f"{stack}.layers.{layer}.{our_name}.weight"] = weight
        return ours

    def _layer_names(self, stack: str) -> dict[str, str]:
        feed_forward = FEED_FORWARD[self.stated["feed_forward_proj"]]
        blocks = [
            ("self_norm", "self_attention", "SelfAttention", ATTENTION),
            ("cross_norm", "cross_attention", "EncDecAttention", ATTENTION),
            ("feed_norm", "feed_forward", "DenseReluDense", feed_forward),
        ]
        if stack == "encoder":
            del blocks[1]
        names = {}
        for number, (norm, our_block, their_block, parts) in enumerate(blocks):
            names[norm] = f"{number}.layer_norm"
            for our_part, their_part in parts.items():
                names[f"{our_block}.{our_part}"] = f"{number}.{their_block}.{their_part}"
        return names


def _as_sentencepiece(tokenizer: dict[str, Any]) -> bytes:
    """`transformers` 5 saves only tokenizer.json. This is the same in SentencePiece's protobuf."""
    normal, unknown, control = b"\x01", b"\x02", b"\x03"
    model = bytearray()
    for row, (piece, score) in enumerate(tokenizer["model"]["vocab"]):
        if not piece.startswith("<extra_id_"):
            kind = control if row < UNKNOWN_ROW else unknown if row == UNKNOWN_ROW else normal
            fields = _field(1, piece.encode()) + b"\x15" + struct.pack("<f", score) + b"\x18" + kind
            model += _field(1, fields)
    normalizer = tokenizer["normalizer"] or {}
    steps = normalizer.get("normalizers", [normalizer])
    rules = "".join(step.get("precompiled_charsmap") or "" for step in steps)
    return bytes(model) + _field(3, _field(2, base64.b64decode(rules)))


def _field(number: int, content: bytes) -> bytes:
    """A protobuf field: its number, its length at seven bits to a byte, and its content."""
    head, length = [number << 3 | 2], len(content)
    while length >= 128:
        head.append(length % 128 + 128)
        length //= 128
    return bytes([*head, length]) + content
