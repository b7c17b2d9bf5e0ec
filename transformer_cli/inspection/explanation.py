"""Why a model gave one output: which source tokens, layers and heads brought it about.

Attention shows where a model looks, which need not be what it uses. So each view here is an
experiment: change one thing, in the input or by a forward hook, and see what happens to the output.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from transformer_cli import limits
from transformer_cli.data.batches import Batch, make_batch
from transformer_cli.decoding.steppers import mean_of
from transformer_cli.decoding.translator import Translator
from transformer_cli.inspection.heads import all_heads, switched_off
from transformer_cli.inspection.recording import recording_outputs
from transformer_cli.inspection.sentences import Reading, reading_of
from transformer_cli.model.transformer import Transformer
from transformer_cli.text.tokenizers import END, UNKNOWN

STAND_INS = 4  # tokens that a source token is hidden behind
MOST_CELLS = 2**24  # logits or attention weights in one batch of experiments


@dataclass(frozen=True)
class Prediction:
    token: str
    probability: float


@dataclass(frozen=True)
class HeadEffect:
    kind: str
    layer: int
    head: int
    effect: float  # how much the output's log-probability falls without it


@dataclass(frozen=True)
class Explanation:
    source: str
    output: str
    logprob: float
    finished: bool
    source_tokens: list[str]  # without </s>
    output_tokens: list[str]  # with </s>
    sources: list[list[float]]  # [output token][source token]: the fall when that one is hidden
    layers: list[list[Prediction]]  # [layer][output token]
    heads: list[HeadEffect]  # the largest effect first

    def shares_lost(self) -> list[list[float]]:
        """`sources`, as the share of each token's probability that goes. That runs from 0 to 1."""
        return [[1 - math.exp(-max(0.0, fall)) for fall in row] for row in self.sources]


@torch.inference_mode()
def explain(
    translator: Translator, text: str, target: str | None, longest: int = limits.INSPECTED_TOKENS
) -> Explanation:
    """Of `target`, or else of the model's own greedy output."""
    reading = reading_of(translator, text, target, longest)
    model, batch = translator.model, make_batch([reading.pair], translator.device)
    labels = torch.tensor(reading.following, device=translator.device)
    log_probs = model(*batch.inputs)
    usual = _of_labels(log_probs, labels)[0]

    # Each experiment is a row of a batch, and a batch has as many as fit in memory.
    widest = max(log_probs.size(2), model.config.heads * reading.pair.width)
    rows = max(1, MOST_CELLS // (reading.pair.width * widest))
    when_hidden = torch.cat(list(_with_each_token_hidden(model, batch, labels, rows)))
    when_off = torch.cat(list(_with_each_head_off(model, batch, labels, rows)))
    effects = (usual - when_off).sum(dim=1).tolist()
    heads = [
        HeadEffect(*head, effect) for head, effect in zip(all_heads(model), effects, strict=True)
    ]

    preprocessor = translator.preprocessor
    return Explanation(
        source=text,
        output=preprocessor.decode(reading.output, reading.source),
        logprob=usual.sum().item(),
        finished=reading.finished,
        source_tokens=preprocessor.source_names(batch.source[0, :-1].tolist(), reading.source),
        output_tokens=preprocessor.target_names(reading.following, reading.source),
        sources=(usual - when_hidden).T.tolist(),
        layers=_predictions_by_layer(translator, batch, reading),
        heads=sorted(heads, key=lambda head: -head.effect),
    )


def _with_each_token_hidden(
    model: Transformer, batch: Batch, labels: Tensor, rows: int
) -> Iterator[Tensor]:
    """Occlusion. Row j hides source token j behind a few others in turn, and takes the mean.

    A blank would be an input that the model has never met, and could upset every output token.
    For that reason, </s> is not hidden either.
    """
    one_hot = torch.eye(batch.source.size(1), dtype=torch.bool, device=labels.device)[:-1]
    first = UNKNOWN + 1  # of the ordinary tokens
    ordinary = model.encoder.embeddings.table.num_embeddings - first
    # A token's stand-ins lie at even distances from it, round the ordinary tokens.
    shifts = [max(1, ordinary * n // (STAND_INS + 1)) for n in range(1, STAND_INS + 1)]
    for is_hidden in one_hot.split(rows):
        source, *others = _repeated(batch, len(is_hidden))
        trials = []
        for shift in shifts:
            stand_ins = first + (source - first + shift) % ordinary
            log_probs = model(torch.where(is_hidden, stand_ins, source), *others)
            trials.append(_of_labels(log_probs, labels))
        yield mean_of(trials)


def _with_each_head_off(
    model: Transformer, batch: Batch, labels: Tensor, rows: int
) -> Iterator[Tensor]:
    """Ablation. Each row goes without one head."""
    heads = all_heads(model)
    for start in range(0, len(heads), rows):
        by_row = [{head} for head in heads[start : start + rows]]
        with switched_off(model, by_row):
            log_probs = model(*_repeated(batch, len(by_row)))
        yield _of_labels(log_probs, labels)


def _predictions_by_layer(
    translator: Translator, batch: Batch, reading: Reading
) -> list[list[Prediction]]:
    """The logit lens: what the model would write if the decoder ended at that layer."""
    model, predictions = translator.model, []
    with recording_outputs(model) as outputs:
        model(*batch.inputs)
    last_layer = model.decoder.layers[-1]
    for number in range(len(model.decoder.layers)):
        vectors = outputs[f"decoder.layers.{number}"]
        # What a hook returns replaces the layer's output.
        with last_layer.register_forward_hook(lambda *_, early=vectors: early):
            log_probs = model(*batch.inputs)[0, :, END:]  # a search never writes <pad> or <s>
        best = log_probs.max(dim=1)
        tokens = translator.preprocessor.target_names((best.indices + END).tolist(), reading.source)
        predictions.append(list(map(Prediction, tokens, best.values.exp().tolist(), strict=True)))
    return predictions


def _repeated(batch: Batch, rows: int) -> list[Tensor]:
    return [tensor.repeat_interleave(rows, dim=0) for tensor in batch.inputs]


def _of_labels(log_probs: Tensor, labels: Tensor) -> Tensor:
    """From (row, target, vocabulary) to (row, target)."""
    return log_probs[:, torch.arange(len(labels), device=labels.device), labels]
