"""Beam search, watched step by step as `decode` runs it."""

import math
from dataclasses import dataclass, replace

from transformer_cli import limits
from transformer_cli.decoding.backend import Hypothesis, Verdict
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.translator import Decoded, Output, Translator
from transformer_cli.inspection.sentences import check_length
from transformer_cli.text.preprocessor import Source


@dataclass(frozen=True)
class Prefix:
    output: str
    logprob: float
    score: float  # logprob / length^penalty, by which finished outputs are ranked
    tokens: list[str]  # with </s>, if it has come

    @property
    def probability(self) -> float:
        return math.exp(self.logprob)


@dataclass(frozen=True)
class BeamStep:
    sentence: int  # from 0, since a line may be read in parts, each with a search of its own
    step: int  # from 1, so it is also the prefixes' length
    kept: list[Prefix]
    dropped: list[Prefix]
    finished: list[Prefix]

    def ranked(self) -> list[tuple[Prefix, str]]:
        """Each prefix with its fate, the likeliest first."""
        fates = ("kept", "finished", "dropped")
        prefixes = [(prefix, fate) for fate in fates for prefix in getattr(self, fate)]
        return sorted(prefixes, key=lambda pair: -pair[0].logprob)


@dataclass(frozen=True)
class BeamTrace(Decoded):
    beam: int
    length_penalty: float
    steps: list[BeamStep]
    greedy: Output  # what a beam of 1 finds


def trace_beam(
    translator: Translator,
    text: str,
    search: Search,
    where: str,
    longest: int = limits.INSPECTED_TOKENS,
) -> BeamTrace:
    """Outputs are cut after `longest` tokens."""
    search, text = translator.settled(search), text.rstrip("\r\n")
    line = translator.preprocessor.encode_line(text, where)
    check_length([token for source in line.sources for token in source.ids], where)

    def searched(search: Search, logs: list[list[list[Verdict]]]) -> Decoded:
        requests = [
            request._replace(limit=min(request.limit, longest + 1), watch=log.append)
            for request, log in zip(translator.requests(line.sources, search), logs, strict=True)
        ]
        found = list(translator.backend.search(requests, search))
        return translator.decoded(text, line, found, search)

    logs: list[list[list[Verdict]]] = [[] for _ in line.sources]  # [sentence][step][prefix]
    result = searched(search, logs)
    # Greedy search has no prefixes to choose among, so it adds nothing to the logs.
    greedy = searched(replace(search, beam=1, n_best=None, length_penalty=None), logs)

    def prefixes(verdicts: list[Verdict], fate: str, source: Source) -> list[Prefix]:
        return [
            _prefix(translator, verdict, source, search.penalty)
            for verdict in verdicts
            if verdict.fate == fate
        ]

    steps = [
        BeamStep(
            sentence,
            step,
            kept=prefixes(verdicts, "kept", source),
            dropped=prefixes(verdicts, "dropped", source),
            finished=prefixes(verdicts, "finished", source),
        )
        for sentence, (source, log) in enumerate(zip(line.sources, logs, strict=True))
        for step, verdicts in enumerate(log, start=1)
    ]
    return BeamTrace(
        **vars(result),
        beam=search.beam,
        length_penalty=search.penalty,
        steps=steps,
        greedy=Output(greedy.output, greedy.logprob, greedy.finished, greedy.score),
    )


def _prefix(translator: Translator, verdict: Verdict, source: Source, penalty: float) -> Prefix:
    hypothesis = Hypothesis.of(verdict.ids, verdict.logprob)
    return Prefix(
        output=translator.preprocessor.decode(hypothesis.ids, source),
        logprob=hypothesis.logprob,
        score=hypothesis.score(penalty),
        tokens=translator.preprocessor.target_names(verdict.ids, source),
    )
