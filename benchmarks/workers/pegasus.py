"""Our trained weights, loaded into Hugging Face's Pegasus."""

from typing import Any

import torch
from torch import Tensor

from transformer_cli.decoding.translator import Translator
from transformer_cli.text.tokenizers import END, PAD, START

POSITIONS = 512


def position_table(translator: Translator) -> Tensor:
    zeros = torch.zeros(POSITIONS, translator.config.model.d_model)
    return translator.model.encoder.embeddings.positions.add_to(zeros, torch.arange(POSITIONS))


PEGASUS_NAMES = {
    "embeddings.table": "embed_tokens",
    "self_norm": "self_attn_layer_norm",
    "cross_norm": "encoder_attn_layer_norm",
    "feed_norm": "final_layer_norm",
    ".norm.": ".layer_norm.",
    "self_attention": "self_attn",
    "cross_attention": "encoder_attn",
    "query": "q_proj",
    "key": "k_proj",
    "value": "v_proj",
    "output": "out_proj",
    "feed_forward.expand": "fc1",
    "feed_forward.contract": "fc2",
}


def as_pegasus(translator: Translator) -> Any:
    """Pegasus has our architecture: pre-norm, final norms, scaled embeddings, fixed positions."""
    from transformers import PegasusConfig, PegasusForConditionalGeneration

    sizes, ours = translator.config.model, translator.model
    config = PegasusConfig(
        vocab_size=len(translator.preprocessor.source),
        max_position_embeddings=POSITIONS,
        d_model=sizes.d_model,
        encoder_layers=sizes.encoder_layers,
        decoder_layers=sizes.decoder_layers,
        encoder_ffn_dim=sizes.d_ff,
        decoder_ffn_dim=sizes.d_ff,
        encoder_attention_heads=sizes.heads,
        decoder_attention_heads=sizes.heads,
        activation_function="relu",
        scale_embedding=True,
        pad_token_id=PAD,
        eos_token_id=END,
        decoder_start_token_id=START,
        forced_eos_token_id=None,
    )
    table = ours.generator.projection.weight
    state = {"model.shared.weight": table, "lm_head.weight": table}
    state["final_logits_bias"] = ours.generator.projection.bias.unsqueeze(0)
    for side in ("encoder", "decoder"):
        state[f"model.{side}.embed_positions.weight"] = position_table(translator)
    for name, tensor in ours.state_dict().items():
        if not name.startswith("generator"):
            for old, new in PEGASUS_NAMES.items():
                name = name.replace(old, new)
            state[f"model.{name}"] = tensor
    model = PegasusForConditionalGeneration(config)
    model.load_state_dict(state)
    return model.eval()
