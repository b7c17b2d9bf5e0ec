"""Tiny random models of the pretrained families. Each maker puts its tokenizer in `folder`."""

import io
import json

import torch
import transformers
from helpers import number_pairs
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

PAIRS = number_pairs(200)
LETTERS = "abcdefghijklmnopqrstuvwxyz ABCDEFGHIJKLMNOPQRSTUVWXYZ 0123456789 .,:>"


def sentencepiece(lines):
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter([*lines, *[LETTERS] * 3]),
        model_writer=model,
        vocab_size=100,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    )
    return model.getvalue()


def make_t5(folder, **settings):
    (folder / "spiece.model").write_bytes(sentencepiece([text for pair in PAIRS for text in pair]))
    sizes = {"d_model": 16, "d_ff": 24, "num_layers": 2, "num_heads": 2, "vocab_size": 208}
    config = transformers.T5Config(**sizes | settings, decoder_start_token_id=0)
    return transformers.T5ForConditionalGeneration(config)


def make_flan(folder):
    settings = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    model = make_t5(folder, d_kv=4, num_heads=3, num_decoder_layers=1, **settings)
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    return model


def make_marian(folder):
    pieces = {">>de<<"}
    for side, lines in zip(["source", "target"], zip(*PAIRS, strict=True), strict=True):
        (folder / f"{side}.spm").write_bytes(model := sentencepiece(lines))
        processor = SentencePieceProcessor(model_proto=model)
        pieces |= set(processor.id_to_piece(list(range(3, len(processor)))))
    tokens = ["</s>", "<unk>", *sorted(pieces), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(tokens)}))
    sizes = {"layers": 2, "ffn_dim": 24, "attention_heads": 2}
    config = transformers.MarianConfig(
        **{f"{stack}_{key}": n for key, n in sizes.items() for stack in ("encoder", "decoder")},
        **dict.fromkeys(["pad_token_id", "decoder_start_token_id"], len(tokens) - 1),
        vocab_size=len(tokens),
        d_model=16,
        activation_function="swish",
        scale_embedding=True,
    )
    model = transformers.MarianMTModel(config)
    model.final_logits_bias.normal_(generator=torch.Generator().manual_seed(0))
    return model
