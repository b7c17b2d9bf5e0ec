"""Marian, the model of the OPUS-MT translators: the paper's post-norm model, with swish."""

from typing import TYPE_CHECKING, Any, ClassVar

from transformer_cli.pretrained.family import Family, Side, Tensors

if TYPE_CHECKING:
    from torch import Tensor

ACTIVATIONS = {"swish": "swish", "silu": "swish", "gelu": "gelu", "relu": "relu"}
ATTENTION = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj"}
ENCODER_LAYER = {
    "self_norm": "self_attn_layer_norm",
    "feed_norm": "final_layer_norm",
    "feed_forward.expand": "fc1",
    "feed_forward.contract": "fc2",
    **{f"self_attention.{ours}": f"self_attn.{theirs}" for ours, theirs in ATTENTION.items()},
}
DECODER_LAYER = {
    **ENCODER_LAYER,
    "cross_norm": "encoder_attn_layer_norm",
    **{f"cross_attention.{ours}": f"encoder_attn.{theirs}" for ours, theirs in ATTENTION.items()},
}


class Marian(Family):
    TOKENIZER_FILES: ClassVar = [["source.spm", "target.spm", "vocab.json"]]
    DEFAULTS: ClassVar = {
        "activation_function": "gelu",
        "scale_embedding": False,
        "share_encoder_decoder_embeddings": True,
        "tie_word_embeddings": True,
        "eos_token_id": 0,
    }

    def settings(self) -> dict[str, Any]:
        stated = self.stated
        self.require("decoder_attention_heads", stated["encoder_attention_heads"])
        self.require("decoder_ffn_dim", stated["encoder_ffn_dim"])
        self.require("share_encoder_decoder_embeddings", True)
        self.require("tie_word_embeddings", True)
        return {
            "d_model": stated["d_model"],
            "heads": stated["encoder_attention_heads"],
            "d_ff": stated["encoder_ffn_dim"],
            "encoder_layers": stated["encoder_layers"],
            "decoder_layers": stated["decoder_layers"],
            "activation": self.one_of("activation_function", ACTIVATIONS),
            "scale_embeddings": stated["scale_embedding"],
            "norm": "post",
            "final_norm": False,
            "tie_embeddings": True,
        }

    def sides(self) -> tuple[Side, Side]:
        """One table serves both languages, but each has its own way to cut text into pieces."""
        rows = self.files.read_json("vocab.json")
        names = {row: token for token, row in rows.items()}
        tokens = [names.get(row, f"<unused_{row}>") for row in range(self.stated["vocab_size"])]
        roles = ("pad_token_id", "decoder_start_token_id", "eos_token_id")
        reserved = [*(self.stated[role] for role in roles), rows["<unk>"]]
        source, target = self.files.read("source.spm"), self.files.read("target.spm")
        return Side(source, tokens, reserved), Side(target, tokens, reserved)

    def renamed(self, theirs: Tensors) -> dict[str, Tensor]:
        # Marian's position waves are all the sines and then all the cosines, where ours alternate.
        # The order of a vector's numbers means nothing, so every tensor is put in ours.
        half = self.stated["d_model"] // 2
        order = [place for wave in range(half) for place in (wave, half + wave)]

        names = ["model.shared.weight", "model.encoder.embed_tokens.weight", "lm_head.weight"]
        table = theirs[next(filter(theirs.__contains__, names), names[0])][:, order]
        no_bias = table.new_zeros(len(table))
        ours = {
            "encoder.embeddings.table.weight": table,
            "decoder.embeddings.table.weight": table,
            "generator.projection.weight": table,
            "generator.projection.bias": theirs.get("final_logits_bias", no_bias).flatten(),
        }
        for stack, parts in [("encoder", ENCODER_LAYER), ("decoder", DECODER_LAYER)]:
            for layer in range(self.stated[f"{stack}_layers"]):
                for our_part, their_part in parts.items():
                    weight = theirs[f"model.{stack}.layers.{layer}.{their_part}.weight"]
                    bias = theirs[f"model.{stack}.layers.{layer}.{their_part}.bias"]
                    if our_part.endswith(("norm", "output", "contract")):  # these write the vector
                        weight, bias = weight[order], bias[order]
                    else:  # and these read it
                        weight = weight[:, order]
                    ours[f"{stack}.layers.{layer}.{our_part}.weight"] = weight
                    ours[f"{stack}.layers.{layer}.{our_part}.bias"] = bias
        return ours
