"""The textbook decoding loop, recorded step by step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from transformer_cli import limits
from transformer_cli.data.batches import make_source
from transformer_cli.decoding.greedy import greedy_search
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import Stepper, TextbookStepper, WholeModelStepper
from transformer_cli.decoding.translator import Translator
from transformer_cli.fast.optimize import optimize
from transformer_cli.inspection.explanation import Prediction
from transformer_cli.inspection.recording import recording
from transformer_cli.inspection.sentences import source_to_inspect
from transformer_cli.text.preprocessor import Source
from transformer_cli.text.tokenizers import END

CANDIDATES = 3


@dataclass(frozen=True)
class Step:
    input: list[str]
    mask: list[str]  # a row of 1s and 0s for each query; 1 = may attend
    shapes: dict[str, dict[str, list[int]]]  # of Q, K and V in "self" and "cross" attention
    candidates: list[Prediction]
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
    """Steps as the textbook does, and takes notes."""

    def __init__(self, translator: Translator, source: Source) -> None:
        self.model, self.device = translator.model, translator.device
        self.preprocessor, self.source = translator.preprocessor, source
        plain = TextbookStepper if optimize(self.model).encode_once else WholeModelStepper
        self.stepper = plain(self.model, *make_source([source.ids], self.device))
        self.steps: list[Step] = []

    def log_probs(self, prefixes: Tensor) -> Tensor:
        with recording(self.model) as calls:
            log_probs = self.stepper.log_probs(prefixes)
        # A search never writes <pad> or <s>, whose ids come before END.
        probabilities, ids = log_probs[0, END:].exp().topk(CANDIDATES)
        # What an <unk> stands for depends on the tokens before it.
        continued = [[*prefixes[0].tolist(), token] for token in (ids + END).tolist()]
        tokens = [self.preprocessor.target_names(each, self.source)[-1] for each in continued]
        mask = calls["decoder"][0].mask[0, 0].int().tolist()
        shapes = {}
        for name, kind in [("self", "decoder"), ("cross", "cross")]:
            if kind in calls:
                query, key, value, *_ = calls[kind][0]
                shapes[name] = {"Q": [*query.shape], "K": [*key.shape], "V": [*value.shape]}
        step = Step(
            input=self.preprocessor.target_names(prefixes[0].tolist(), self.source),
            mask=["".join(map(str, row)) for row in mask],
            shapes=shapes,
            candidates=list(map(Prediction, tokens, probabilities.tolist(), strict=True)),
            chosen=tokens[0],
        )
        self.steps.append(step)
        return log_probs

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        self.stepper.keep(hypotheses, sentences)


def _spelled_as(written: Sequence[str], step: Step) -> Step:
    """Only the whole output shows for sure which of the source's characters an <unk> copies."""
    *read, chosen = written[: len(step.input)]
    best, *others = step.candidates
    candidates = [replace(best, token=chosen), *others]
    return replace(step, input=[step.input[0], *read], candidates=candidates, chosen=chosen)


@torch.inference_mode()
def trace_decoding(translator: Translator, text: str, search: Search, where: str) -> Trace:
    if not text.strip():
        return Trace(text, "", 0.0, True, [], [], 0, 0)
    source = source_to_inspect(translator, text, where)
    stepper = _RecordingStepper(translator, source)
    [request] = translator.requests([source], search)
    [output] = greedy_search(stepper, [min(request.limit, limits.INSPECTED_TOKENS + 1)])
    written = translator.preprocessor.target_names([*output.ids, END], source)
    return Trace(
        source=text,
        output=translator.preprocessor.decode(output.ids, source),
        logprob=output.logprob,
        finished=output.finished,
        source_tokens=translator.preprocessor.source_names([*source.ids, END], source),
        steps=[_spelled_as(written, step) for step in stepper.steps],
        positions_with_cache=len(stepper.steps),
        positions_without_cache=sum(len(step.input) for step in stepper.steps),
    )
