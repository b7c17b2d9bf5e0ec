"""The textbook decoding loop, recorded step by step."""

from dataclasses import dataclass

import torch
from torch import Tensor

from transformer_cli import limits
from transformer_cli.decoding.greedy import greedy_search
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import TextbookStepper
from transformer_cli.decoding.translator import Translator
from transformer_cli.inspection.sentences import encode_for_inspection
from transformer_cli.inspection.taps import tapped
from transformer_cli.tasks.batches import make_source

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


class _RecordingStepper(TextbookStepper):
    def __init__(self, translator: Translator, source: Tensor, source_mask: Tensor) -> None:
        super().__init__(translator.model, source, source_mask)
        self.vocabulary = translator.vocabulary
        self.steps: list[Step] = []

    def log_probs(self, prefixes: Tensor) -> Tensor:
        with tapped(self.model) as glimpses:
            log_probs = super().log_probs(prefixes)
        first_layer = {"self": glimpses["decoder"][0], "cross": glimpses["cross"][0]}
        probabilities, ids = log_probs[0].exp().topk(CANDIDATES)
        likeliest = zip(self.vocabulary.names(ids.tolist()), probabilities.tolist(), strict=True)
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
                candidates=[Candidate(*candidate) for candidate in likeliest],
                chosen=self.vocabulary.tokens[int(log_probs[0].argmax())],
            )
        )
        return log_probs


@torch.inference_mode()
def trace_decoding(translator: Translator, text: str, search: Search, where: str) -> Trace:
    ids = encode_for_inspection(translator, text, where)
    if not ids:
        return Trace(text, "", 0.0, True, [], [], 0, 0)
    source, source_mask = make_source([ids], translator.device)
    stepper = _RecordingStepper(translator, source, source_mask)
    limit = min(translator.output_limit(ids, search), limits.INSPECTED_TOKENS + 1)
    [(output, logprob, finished)] = greedy_search(stepper, [limit])
    return Trace(
        source=text,
        output=translator.vocabulary.decode(output),
        logprob=logprob,
        finished=finished,
        source_tokens=translator.vocabulary.names(source[0].tolist()),
        steps=stepper.steps,
        positions_with_cache=len(stepper.steps),
        positions_without_cache=sum(len(step.input) for step in stepper.steps),
    )
