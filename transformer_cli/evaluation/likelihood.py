"""How likely the model finds given outputs, token by token."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import torch

from transformer_cli.data.batches import make_batch
from transformer_cli.data.codec import Source
from transformer_cli.data.examples import Pair, canonical
from transformer_cli.data.tokenizers import END
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.searcher import batches_by_length
from transformer_cli.decoding.translator import Translator

MOST_LOGITS = 2**24


@dataclass(frozen=True)
class Likelihood:
    source: str
    reference: str
    logprob: float  # natural log, summed over the tokens
    tokens: list[str]  # of the reference, and </s>
    token_logprobs: list[float]


def score_pairs(
    translator: Translator, texts: Sequence[tuple[str, str]], where: str = "pair", first: int = 1
) -> list[Likelihood]:
    """A text can be spelled in several rows of pieces.

    If greedy decoding writes the reference, its row counts, and otherwise the vocabulary's own.
    """
    lines = [_pairs(translator, *pair, f"{where} {n}") for n, pair in enumerate(texts, start=first)]
    scored = _score(translator, lines)
    for index, own in _as_decoded(translator, texts, lines, scored).items():
        lines[index] = own
        [scored[index]] = _score(translator, [own])
    names, results = translator.codec.target.names, []
    for text, line, parts in zip(texts, lines, scored, strict=True):
        tokens = [name for pair in line for name in names([*pair.target, END])]
        log_probs = [value for values, _ in parts for value in values]
        results.append(Likelihood(*text, sum(log_probs), tokens, log_probs))
    return results


Scored = tuple[list[float], list[int]]  # the labels' log-probabilities, and the likeliest tokens


def _pairs(translator: Translator, source: str, target: str, where: str) -> list[Pair]:
    """Sentence by sentence, as decoding goes, if both sides have equally many."""
    codec = translator.codec
    if not (source + target).strip():
        return []
    sources = codec.sentences(source)
    targets = codec.habits.sentences(target) if codec.habits and sources[1:] else [target]
    if len(sources) != len(targets):
        sources, targets = [source], [target]
    return [codec.encode_pair(*pair, where) for pair in zip(sources, targets, strict=True)]


@torch.inference_mode()
def _score(translator: Translator, lines: Sequence[list[Pair]]) -> list[list[Scored]]:
    pairs, found = [*chain(*lines)], {}
    widths = [pair.width for pair in pairs]
    for indices in batches_by_length(widths, Search()):
        rows = max(1, MOST_LOGITS // len(translator.codec.target) // widths[indices[-1]])
        for part in (indices[start : start + rows] for start in range(0, len(indices), rows)):
            batch = make_batch([pairs[index] for index in part], translator.device)
            log_probs = translator.model(*batch.inputs)
            values = log_probs.gather(2, batch.labels.unsqueeze(2)).squeeze(2).tolist()
            best = (log_probs[:, :, END:].argmax(dim=2) + END).tolist()
            for index, own, likeliest in zip(part, values, best, strict=True):
                length = len(pairs[index].target) + 1
                found[index] = own[:length], likeliest[:length]
    in_order = (found[index] for index in range(len(pairs)))
    return [[next(in_order) for _ in line] for line in lines]


def _as_decoded(
    translator: Translator,
    texts: Sequence[tuple[str, str]],
    lines: Sequence[list[Pair]],
    scored: Sequence[list[Scored]],
) -> dict[int, list[Pair]]:
    """The lines whose reference greedy decoding writes in other tokens, with those tokens."""
    codec, search, respelled = translator.codec, Search(), {}

    def could_be(pair: Pair, likeliest: list[int]) -> bool:
        """Whether the model's first departure from these tokens still spells the same text."""
        labels = [*pair.target, END]
        at = next((n for n, token in enumerate(labels) if token != likeliest[n]), None)
        spell = codec.target.decode
        return at is not None and spell(pair.target).startswith(spell(likeliest[: at + 1]))

    suspects: dict[int, list[Source]] = {
        index: translator.encode(texts[index][0], "")
        for index, (line, parts) in enumerate(zip(lines, scored, strict=True))
        if (len(line) < len(codec.sentences(texts[index][0])) and line)
        or any(could_be(pair, best) for pair, (_, best) in zip(line, parts, strict=True))
    }
    found = iter(translator.hypotheses([*chain(*suspects.values())], search))
    for index, sources in suspects.items():
        outputs = [(source, next(found)[0].ids) for source in sources]
        written = " ".join(codec.decode(ids, source) for source, ids in outputs)
        if outputs and canonical(written) == canonical(texts[index][1]):
            respelled[index] = [Pair(source.ids, ids) for source, ids in outputs]
    return respelled
