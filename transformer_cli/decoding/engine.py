"""An exported model, run by CTranslate2 behind the same text front end."""

import math
import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from transformer_cli.data.codec import Source
from transformer_cli.data.tokenizers import END, RESERVED, Tokenizer
from transformer_cli.decoding.frontend import Frontend
from transformer_cli.decoding.hypothesis import Hypothesis
from transformer_cli.decoding.options import Search
from transformer_cli.errors import InputError, excerpt
from transformer_cli.runs.exports import refuse_export
from transformer_cli.runs.folder import Run

MOST_HYPOTHESES = 160  # in one batch; more leave the cores' caches
MOST_BATCH_TOKENS = 8192
QUEUED_PER_CORE = 4  # batches: enough to last while text is handled, and a stop must await them
SMALL_VOCABULARY = 1000


def check_engine() -> None:
    if not find_spec("ctranslate2"):
        raise InputError(
            "Exported models need CTranslate2, which is the extra `export`. To install it:",
            shlex.join([sys.executable, "-m", "pip", "install", "ctranslate2"]),
        )


def engine_tokens(tokenizer: Tokenizer) -> list[str]:
    """The engine knows tokens by name, so a user's word `</s>` needs another than the symbol."""
    own = tokenizer.tokens[len(RESERVED) :]
    return [*RESERVED, *(f"\ufdd0{token}" if token in RESERVED else token for token in own)]


class Exported(Frontend):
    works_in_background = True

    def __init__(self, run: Run, device: str, needs_logprobs: bool = True) -> None:
        """Without `needs_logprobs`, greedy search is spared the softmax, and they are NaN."""
        check_engine()
        import ctranslate2

        super().__init__(run.read_codec(), run.config, run.record.lengths, run)
        if not (place := re.fullmatch(r"(auto|cpu|cuda)(?::([0-9]{1,4}))?", device)):
            raise InputError(f"--device is {excerpt(device)}, but takes auto, cpu, cuda or cuda:N.")
        try:
            # Cores gain more from a batch each than from sharing one.
            self._engine = ctranslate2.Translator(
                str(run.path),
                place[1],
                device_index=int(place[2] or 0),
                inter_threads=_cores(),
                intra_threads=1,
                max_queued_batches=QUEUED_PER_CORE * _cores(),
            )
        except (RuntimeError, ValueError) as error:
            raise InputError(f"CTranslate2 cannot load {run.path} on {device}: {error}.") from None
        self._needs_logprobs = needs_logprobs
        self.folder, self._names = run.path, engine_tokens(self.codec.source)
        self._ids = {name: index for index, name in enumerate(engine_tokens(self.codec.target))}

    def hypotheses(
        self, sources: Sequence[Source], search: Search, repeats: Counter[bytes] | None = None
    ) -> Iterator[list[Hypothesis]]:
        if search.temperature or not search.cache:
            refuse_export(self.folder, "`temperature`" if search.temperature else "`cache=False`")
        ids = [source.ids for source in sources]
        found = self._search(ids, search)
        # The engine stops at its first few finished outputs. With few tokens to choose from,
        # poor short ones can fill that list before the best one ends.
        if search.beam > 1 and len(self._ids) < SMALL_VOCABULARY:
            greedy = self._search(ids, replace(search, beam=1, n_best=None, length_penalty=None))
            found = (one + other for one, other in zip(found, greedy, strict=True))
        return (self._ranked(own, search) if own[1:] else own for own in found)

    def _search(self, sources: Sequence[list[int]], search: Search) -> Iterator[list[Hypothesis]]:
        order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
        most = min(search.batch_size, max(1, MOST_HYPOTHESES // search.beam))
        pending: dict[int, Any] = {}
        while order:
            batch = order[: min(most, MOST_BATCH_TOKENS // (len(sources[order[0]]) + 1))]
            jobs = self._start([sources[index] for index in batch], search)
            pending.update(zip(batch, jobs, strict=True))
            order = order[len(batch) :]
        return (self._checked(source, pending[i], search) for i, source in enumerate(sources))

    def _checked(self, source: list[int], job: Any, search: Search) -> list[Hypothesis]:
        """A batch has one limit, and barring <pad> and <s> would alter the log-probabilities."""
        found, limit = self._read(job, search), self.output_limit(source, search)
        if search.beam == 1 and not self._needs_logprobs:
            # Cutting is enough here. A second search would wait for the queue, and leave it empty.
            [(ids, logprob, finished)] = found
            found = [Hypothesis(ids[:limit], logprob, finished and len(ids) < limit)]
        if any(len(h.ids) + h.finished > limit or min(h.ids, default=END) < END for h in found):
            return self._search_alone(source, search)
        return found

    def _search_alone(self, source: list[int], search: Search) -> list[Hypothesis]:
        [job] = self._start([source], search, barred=[[name] for name in RESERVED[:END]])
        found, names = self._read(job, search), list(self._ids)
        sources = [[self._names[token] for token in source]] * len(found)
        outputs = [[names[token] for token in hypothesis.ids] for hypothesis in found]
        scored = self._engine.score_batch(sources, outputs, max_input_length=0)
        return [
            h._replace(logprob=sum(score.log_probs[: len(h.ids) + h.finished]))
            for h, score in zip(found, scored, strict=True)
        ]

    def _start(self, batch: Sequence[list[int]], search: Search, barred: Any = None) -> list[Any]:
        """The longest source comes first."""
        return self._engine.translate_batch(
            [[self._names[token] for token in source] for source in batch],
            asynchronous=True,
            beam_size=search.beam,
            num_hypotheses=search.beam if search.n_best else 1,
            length_penalty=_penalty(search),
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=self.output_limit(batch[0], search),
            suppress_sequences=barred,
            return_end_token=True,
            return_scores=self._needs_logprobs,
        )

    def _read(self, job: Any, search: Search) -> list[Hypothesis]:
        result = job.result()
        return [
            Hypothesis.of(
                [self._ids[name] for name in names], score * len(names) ** _penalty(search)
            )
            for names, score in zip(result.hypotheses, result.scores or [math.nan], strict=True)
        ]

    def _ranked(self, hypotheses: list[Hypothesis], search: Search) -> list[Hypothesis]:
        distinct: dict[str, Hypothesis] = {}
        for hypothesis in sorted(hypotheses, key=lambda h: -h.score(search.penalty)):
            distinct.setdefault(self.codec.target.decode(hypothesis.ids), hypothesis)
        return list(distinct.values())


def _penalty(search: Search) -> float:
    return search.penalty if search.beam > 1 else 0.0


def _cores() -> int:
    """As many as torch would take."""
    if (wanted := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(wanted):
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
