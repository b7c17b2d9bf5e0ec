"""Runs a search on an exported model, in CTranslate2."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from transformer_cli.decoding.backend import Backend, Hypothesis, Request
from transformer_cli.decoding.options import Search
from transformer_cli.errors import InputError, excerpt, first_line, install_command
from transformer_cli.system.machine import usable_cores
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.text.tokenizers import END, RESERVED, Tokenizer

if TYPE_CHECKING:
    from transformer_cli.runs.folder import Run

MOST_HYPOTHESES = 160  # in one batch; more leave the cores' caches
MOST_BATCH_TOKENS = 8192
QUEUED_PER_CORE = 4  # batches: enough to last while text is handled, and a stop must await them
SMALL_VOCABULARY = 1000


def check_installed() -> None:
    if not find_spec("ctranslate2"):
        raise InputError(
            "Exported models need CTranslate2, which is the extra `export`. To install it:",
            install_command("ctranslate2"),
        )


def engine_tokens(tokenizer: Tokenizer) -> list[str]:
    """The engine knows tokens by name, so a user's word `</s>` needs another than the symbol."""
    learned = tokenizer.tokens[len(RESERVED) :]
    return [*RESERVED, *(f"\ufdd0{token}" if token in RESERVED else token for token in learned)]


class CTranslate2Backend(Backend):
    works_in_background = True

    def __init__(
        self, run: Run, preprocessor: Preprocessor, device: str, needs_logprobs: bool = True
    ) -> None:
        check_installed()
        self._run, self._target, self._needs_logprobs = run, preprocessor.target, needs_logprobs
        self._source_names = engine_tokens(preprocessor.source)
        self._target_names = engine_tokens(preprocessor.target)
        self._ids = {name: index for index, name in enumerate(self._target_names)}
        self._engine = _load_engine(run, device)

    def check(self, search: Search) -> None:
        if search.temperature:
            self._run.require_weights("`temperature`")
        if search.bf16:
            self._run.require_weights("`bf16`")
        if not search.cache:
            self._run.require_weights("`cache=False`")

    def models(self, needed_for: str) -> Any:
        self._run.require_weights(needed_for)

    def of_member(self, index: int) -> Backend:
        return self  # an export holds one

    def search(self, requests: Sequence[Request], search: Search) -> Iterator[list[Hypothesis]]:
        self.check(search)
        found = self._search(requests, search)
        # The engine stops at its first few finished outputs. With few tokens to choose from,
        # poor short ones can fill that list before the best one ends.
        if search.beam > 1 and len(self._ids) < SMALL_VOCABULARY:
            greedily = replace(search, beam=1, n_best=None, length_penalty=None)
            greedy = self._search(requests, greedily)
            found = (one + other for one, other in zip(found, greedy, strict=True))
        return (self._ranked(outputs, search) if len(outputs) > 1 else outputs for outputs in found)

    def _search(self, requests: Sequence[Request], search: Search) -> Iterator[list[Hypothesis]]:
        waiting = sorted(range(len(requests)), key=lambda index: -len(requests[index].ids))
        most = min(search.batch_size, max(1, MOST_HYPOTHESES // search.beam))
        jobs: dict[int, Any] = {}
        while waiting:
            width = len(requests[waiting[0]].ids) + 1
            size = min(most, MOST_BATCH_TOKENS // width)
            batch, waiting = waiting[:size], waiting[size:]
            started = self._start([requests[index] for index in batch], search)
            jobs.update(zip(batch, started, strict=True))
        return (
            self._checked(request, jobs[index], search) for index, request in enumerate(requests)
        )

    def _checked(self, request: Request, job: Any, search: Search) -> list[Hypothesis]:
        """A batch has one limit, and barring <pad> and <s> would alter the log-probabilities.

        So the rare output that is too long, or has one of those, is searched for again.
        """
        found, limit = self._read(job, search), request.limit
        if search.beam == 1 and not self._needs_logprobs:
            # Cutting is enough here. A second search would wait for the queue, and leave it empty.
            [(ids, logprob, finished)] = found
            found = [Hypothesis(ids[:limit], logprob, finished and len(ids) < limit)]
        if any(output.tokens > limit or min(output.ids, default=END) < END for output in found):
            return self._search_alone(request, search)
        return found

    def _search_alone(self, request: Request, search: Search) -> list[Hypothesis]:
        [job] = self._start([request], search, barred=[[name] for name in RESERVED[:END]])
        found = self._read(job, search)
        source = [self._source_names[token] for token in request.ids]
        outputs = [[self._target_names[token] for token in output.ids] for output in found]
        scored = self._engine.score_batch([source] * len(found), outputs, max_input_length=0)
        return [
            output._replace(logprob=sum(score.log_probs[: output.tokens]))
            for output, score in zip(found, scored, strict=True)
        ]

    def _start(self, batch: Sequence[Request], search: Search, barred: Any = None) -> list[Any]:
        """The longest source comes first."""
        return self._engine.translate_batch(
            [[self._source_names[token] for token in request.ids] for request in batch],
            asynchronous=True,
            beam_size=search.beam,
            num_hypotheses=search.beam if search.n_best else 1,
            length_penalty=_penalty(search),
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=batch[0].limit,
            suppress_sequences=barred,
            return_end_token=True,
            return_scores=self._needs_logprobs,
        )

    def _read(self, job: Any, search: Search) -> list[Hypothesis]:
        result, found = job.result(), []
        for names, score in zip(result.hypotheses, result.scores or [math.nan], strict=True):
            logprob = score * len(names) ** _penalty(search)  # the engine has divided by that
            found.append(Hypothesis.of([self._ids[name] for name in names], logprob))
        return found

    def _ranked(self, hypotheses: list[Hypothesis], search: Search) -> list[Hypothesis]:
        distinct: dict[str, Hypothesis] = {}
        for hypothesis in sorted(hypotheses, key=lambda output: -output.score(search.penalty)):
            distinct.setdefault(self._target.decode(hypothesis.ids), hypothesis)
        return list(distinct.values())


def _penalty(search: Search) -> float:
    return search.penalty if search.beam > 1 else 0.0


def _load_engine(run: Run, device: str) -> Any:
    import ctranslate2

    place = re.fullmatch(r"(auto|cpu|cuda)(?::([0-9]{1,4}))?", device)
    if not place:
        raise InputError(f"--device is {excerpt(device)}, but takes auto, cpu, cuda or cuda:N.")
    kinds = [place[1]]
    if place[1] == "auto":
        kinds = ["cuda", "cpu"] if ctranslate2.get_cuda_device_count() else ["cpu"]
    for kind in kinds:
        workers = usable_cores() if kind == "cpu" else 1
        try:
            engine = ctranslate2.Translator(
                str(run.path),
                kind,
                device_index=int(place[2] or 0),
                inter_threads=workers,  # cores gain more from a batch each than from sharing one
                intra_threads=1,
                max_queued_batches=QUEUED_PER_CORE * workers,
            )
            if kind == "cuda":  # a missing cuBLAS shows only at the first product
                engine.translate_batch([[RESERVED[END]]], max_decoding_length=1)
            return engine
        except (RuntimeError, ValueError) as error:
            cause = first_line(error)
    raise InputError(f"CTranslate2 cannot load {run.path} on {device}: {cause}.")
