"""Target tokens a second on Multi30k: `throughput.py ours|torch [CONFIG]`."""

import json
import math
import sys
from collections.abc import Callable

import torch
from common import COMMON_MODEL, data_of, our_trainer, timed
from torch import nn

from transformer_cli.config.schema import Config
from transformer_cli.data.batches import make_batch
from transformer_cli.model.positions import Sinusoidal
from transformer_cli.tasks.task import TrainingData
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import PAD
from transformer_cli.training.hardware import has_native_bf16

WARM_UP, TIMED = range(1, 4), range(4, 44)
CPU = torch.device("cpu")


def torch_loop(config: Config, data: TrainingData) -> Callable[[int], object]:
    """The same model from torch's own parts, with fused AdamW and no loss on padding."""
    sizes = config.model
    table = nn.Embedding(len(data.preprocessor.source), sizes.d_model)
    layers = (sizes.encoder_layers, sizes.decoder_layers)
    body = nn.Transformer(
        sizes.d_model,
        sizes.heads,
        *layers,
        sizes.d_ff,
        sizes.dropout,
        batch_first=True,
        norm_first=True,
    )
    for module in body.modules():  # as model.inner_dropout is 0
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = 0.0
        elif isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
            module.dropout.p = 0.0
    nn.init.xavier_uniform_(table.weight)
    bias = nn.Parameter(torch.zeros(len(data.preprocessor.source)))
    parameters = [table.weight, bias, *body.parameters()]
    optimizer = torch.optim.AdamW(parameters, 1e-3, fused=True)

    def embed(tokens: torch.Tensor) -> torch.Tensor:
        scaled = table(tokens) * math.sqrt(sizes.d_model)
        placed = Sinusoidal(sizes, 0).add_to(scaled, torch.arange(tokens.size(1)))
        return nn.functional.dropout(placed, sizes.dropout)

    batches = data.batches(0)

    def learn(step: int) -> None:
        batch = make_batch(batches(step), CPU)
        with torch.autocast("cpu", torch.bfloat16, enabled=has_native_bf16(CPU)):
            vectors = body(
                embed(batch.source),
                embed(batch.target),
                tgt_mask=body.generate_square_subsequent_mask(batch.target.size(1)),
                tgt_is_causal=True,
                src_key_padding_mask=batch.source == PAD,
                memory_key_padding_mask=batch.source == PAD,
            )
            logits = nn.functional.linear(vectors.flatten(0, 1)[batch.real], table.weight, bias)
            loss = nn.functional.cross_entropy(
                logits, batch.labels.flatten()[batch.real], label_smoothing=0.1
            )
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()

    return learn


def useful_flops(config: Config, vocabulary: int, pair: Pair) -> int:
    """Forward and backward products for real tokens. Padding and the optimiser do not count."""
    sizes, s, t = config.model, len(pair.source) + 1, len(pair.target) + 1
    d, f = sizes.d_model, sizes.d_ff
    encoder = s * (4 * d * d + 2 * d * f) + 2 * s * s * d
    decoder = t * (6 * d * d + 2 * d * f) + 2 * s * d * d + (t * t + 2 * s * t) * d
    return 6 * (
        sizes.encoder_layers * encoder + sizes.decoder_layers * decoder + t * d * vocabulary
    )


def product_rate(dtype: torch.dtype) -> float:
    matrix = torch.randn(1536, 1536, dtype=dtype)
    return 2 * 1536**3 / min(timed(lambda: matrix @ matrix)[0] for _ in range(12))


def main() -> None:
    data = data_of(sys.argv[2] if sys.argv[2:] else COMMON_MODEL)
    config = data.config
    trainer = our_trainer(data) if sys.argv[1] == "ours" else None
    learn = trainer.step if trainer else torch_loop(config, data)
    for step in WARM_UP:
        learn(step)
    seconds, _ = timed(lambda: [learn(step) for step in TIMED])
    batches = data.batches(0)
    pairs = [pair for step in TIMED for pair in batches(step)]
    figures = {"target tokens/s": sum(len(pair.target) + 1 for pair in pairs) / seconds}
    if trainer and not config.train.shortlist:  # which skips some of the products counted
        useful = (
            sum(useful_flops(config, len(data.preprocessor.source), p) for p in pairs) / seconds
        )
        limit = product_rate(trainer.optimizer.dtype)
        figures |= {"useful GFLOP/s": useful / 1e9, "matrix-product GFLOP/s": limit / 1e9}
        figures["share of that rate"] = useful / limit
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
