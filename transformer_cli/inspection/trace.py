"""The textbook decoding loop, recorded step by step."""

from dataclasses import dataclass

import torch
from torch import Tensor

from transformer_cli import limits
from transformer_cli.data.batches import make_source
from transformer_cli.data.tokenizers import END
from transformer_cli.decoding.greedy import greedy_search
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import Stepper
from transformer_cli.decoding.translator import Translator
from transformer_cli.inspection.sentences import source_to_inspect
from transformer_cli.inspection.taps import tapped

CANDIDATES = 3


@dataclass(frozen=True)
class Candidate:
    token: str
    probability: float


@dataclass(frozen=True)
class Step:
    input: list[str]
    mask: list[str]  # a row of 1s and 0s for each query; 1 = may attend
    shapes: dict[str, dict[str, list[int]]]  # of Q, K and V in "self" and "cross" attention
    candidates: list[Candidate]
    chosen: str


@dataclass(frozen=True)
class Trace:
    source: str
    output: str
    logprob: float
    finished: bool
    source_tokens: list[str]
    steps: list[Step]
    positions_with_cache: int
    positions_without_cache: int


class _RecordingStepper(Stepper):
    def __init__(self, translator: Translator, source: Tensor, source_mask: Tensor) -> None:
        super().__init__(translator.model, source, source_mask)
        self.vocabulary = translator.codec.target
        self.steps: list[Step] = []

    def log_probs(self, prefixes: Tensor) -> Tensor:
        with tapped(self.model) as calls:
            log_probs = super().log_probs(prefixes)
        first_layer = {"self": calls["decoder"][0], "cross": calls["cross"][0]}
        probabilities, ids = log_probs[0, END:].exp().topk(CANDIDATES)
        tokens = self.vocabulary.names((ids + END).tolist())
        mask = first_layer["self"].mask[0, 0].int().tolist()
        self.steps.append(
            Step(
                input=self.vocabulary.names(prefixes[0].tolist()),
                mask=["".join(map(str, row)) for row in mask],
                shapes={
                    kind: {
                        "Q": [*seen.query.shape],
                        "K": [*seen.key.shape],
                        "V": [*seen.value.shape],
                    }
                    for kind, seen in first_layer.items()
                },
                candidates=[*map(Candidate, tokens, probabilities.tolist())],
                chosen=tokens[0],
            )
        )
        return log_probs


@torch.inference_mode()
def trace_decoding(translator: Translator, text: str, search: Search, where: str) -> Trace:
    read = source_to_inspect(translator, text, where)
    if not (ids := read.ids):
        return Trace(text, "", 0.0, True, [], [], 0, 0)
    source, source_mask = make_source([ids], translator.device)
    stepper = _RecordingStepper(translator, source, source_mask)
    limit = min(translator.output_limit(ids, search), limits.INSPECTED_TOKENS + 1)
    [(output, logprob, finished)] = greedy_search(stepper, [limit])
    return Trace(
        source=text,
        output=translator.codec.decode(output, read),
        logprob=logprob,
        finished=finished,
        source_tokens=translator.codec.source.names(source[0].tolist()),
        steps=stepper.steps,
        positions_with_cache=len(stepper.steps),
        positions_without_cache=sum(len(step.input) for step in stepper.steps),
    )
