"""How likely the model finds given outputs, token by token."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import torch

from transformer_cli.data.batches import make_batch
from transformer_cli.data.examples import Example
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import mean_of
from transformer_cli.decoding.torch_backend import batches_by_length
from transformer_cli.decoding.translator import Translator
from transformer_cli.fast.threads import map_batches
from transformer_cli.fast.topk import top_k
from transformer_cli.text.pairs import Pair, canonical
from transformer_cli.text.preprocessor import Preprocessor, Source
from transformer_cli.text.tokenizers import END

MOST_LOGITS = 2**22  # in a batch


@dataclass(frozen=True)
class Likelihood:
    source: str
    reference: str
    logprob: float  # natural log, summed over the tokens
    tokens: list[str]  # of the reference, and </s>
    token_logprobs: list[float]


class Sentence(NamedTuple):
    source: Source
    target: list[int]


class Scored(NamedTuple):
    logprobs: list[float]  # of the target's tokens, and of </s>
    likeliest: list[int]  # the token that the model would have chosen at each step


def score_pairs(
    translator: Translator, texts: Sequence[tuple[str, str]], where: str = "pair", first: int = 1
) -> list[Likelihood]:
    """A text can be spelled in several rows of pieces.

    If greedy decoding writes the reference, its row counts, and otherwise the vocabulary's own.
    """
    preprocessor = translator.preprocessor
    lines = [_sentences(preprocessor, *pair, f"{where} {n}") for n, pair in enumerate(texts, first)]
    scored = _score_lines(translator, lines)
    decoded = dict(_as_decoded(translator, texts, lines, scored))
    rescored = _score_lines(translator, [*decoded.values()])
    for (index, sentences), parts in zip(decoded.items(), rescored, strict=True):
        lines[index], scored[index] = sentences, parts

    results = []
    for text, sentences, parts in zip(texts, lines, scored, strict=True):
        tokens = []
        for source, target in sentences:
            tokens += preprocessor.target_names([*target, END], source)
        logprobs = [value for part in parts for value in part.logprobs]
        results.append(Likelihood(*text, sum(logprobs), tokens, logprobs))
    return results


def mean_loss(translator: Translator, examples: Sequence[Example]) -> float:
    return loss_per_token(reference_logprobs(translator, examples))


def loss_per_token(examples: Iterable[list[list[float]]]) -> float:
    return -fmean(value for example in examples for reference in example for value in reference)


def reference_logprobs(
    translator: Translator, examples: Sequence[Example]
) -> list[list[list[float]]]:
    """By example, reference and token. An example that names a member is scored by that one."""
    by_member = {}
    for member in dict.fromkeys(example.member for example in examples):
        pairs = [
            translator.preprocessor.encode_pair(example.source, reference, example.where)
            for example in examples
            for reference in example.references
            if example.member == member
        ]
        by_member[member] = iter(_score(translator.of_member(member), pairs))
    return [
        [next(by_member[example.member]).logprobs for _ in example.references]
        for example in examples
    ]


def _sentences(preprocessor: Preprocessor, source: str, target: str, where: str) -> list[Sentence]:
    """Sentence by sentence, as decoding goes, if both sides have equally many."""
    if not (source + target).strip():
        return []
    sources, targets = preprocessor.split(source).texts, [target]
    if len(sources) > 1:
        splitter = preprocessor.rules.sentence_splitting
        targets = splitter.sentences(target) if splitter else target.split(" ")
    if len(sources) != len(targets) or len(sources) == 1:
        sources, targets = [source], [target]
    encoded = [preprocessor.encode_source(text, where) for text in sources]
    pairs = zip(encoded, targets, strict=True)
    return [Sentence(read, preprocessor.encode_target(text, read, where)) for read, text in pairs]


def _score_lines(translator: Translator, lines: Sequence[list[Sentence]]) -> list[list[Scored]]:
    pairs = [Pair(source.ids, target) for line in lines for source, target in line]
    scored = iter(_score(translator, pairs))
    return [[next(scored) for _ in line] for line in lines]


def _score(translator: Translator, pairs: Sequence[Pair]) -> list[Scored]:
    models, device = translator.backend.models("`score`"), translator.device

    @torch.inference_mode()
    def score_batch(indices: list[int]) -> list[Scored]:
        batch = make_batch([pairs[index] for index in indices], device)
        log_probs = mean_of([model(*batch.inputs) for model in models])
        of_labels = log_probs.gather(2, batch.labels.unsqueeze(2)).squeeze(2).tolist()
        _, tokens = top_k(log_probs.flatten(0, 1)[:, END:], 1)  # never <pad> or <s>
        likeliest = (tokens + END).view_as(batch.labels).tolist()
        lengths = [len(pairs[index].target) + 1 for index in indices]
        return [
            Scored(of_labels[row][:length], likeliest[row][:length])
            for row, length in enumerate(lengths)
        ]

    batches = list(_batches(pairs, len(translator.preprocessor.target)))
    return map_batches(score_batch, batches, device)


def _batches(pairs: Sequence[Pair], vocabulary: int) -> Iterator[list[int]]:
    widths = [pair.width for pair in pairs]
    for indices in batches_by_length(widths, Search.batch_size):
        rows = max(1, MOST_LOGITS // vocabulary // widths[indices[-1]])
        for start in range(0, len(indices), rows):
            yield indices[start : start + rows]


def _as_decoded(
    translator: Translator,
    texts: Sequence[tuple[str, str]],
    lines: Sequence[list[Sentence]],
    scored: Sequence[list[Scored]],
) -> Iterator[tuple[int, list[Sentence]]]:
    """The lines whose reference greedy decoding writes in other tokens, with those tokens."""
    preprocessor, candidates = translator.preprocessor, {}
    for index, (sentences, parts) in enumerate(zip(lines, scored, strict=True)):
        line = preprocessor.encode_line(texts[index][0], "")
        is_cut_otherwise = line.sources != [sentence.source for sentence in sentences]
        pairs = zip(sentences, parts, strict=True)
        if is_cut_otherwise or any(_may_be_respelled(preprocessor, *pair) for pair in pairs):
            candidates[index] = line

    sources = [source for line in candidates.values() for source in line.sources]
    found = iter(translator.backend.search(translator.requests(sources, Search()), Search()))
    for index, line in candidates.items():
        sentences = [Sentence(source, next(found)[0].ids) for source in line.sources]
        written = line.segments.joined([preprocessor.decode(ids, read) for read, ids in sentences])
        if canonical(written) == canonical(texts[index][1]):
            yield index, sentences


def _may_be_respelled(preprocessor: Preprocessor, sentence: Sentence, scored: Scored) -> bool:
    """Whether the model's first departure from the target's tokens still spells the same text."""
    spell = preprocessor.target.decode
    for step, label in enumerate([*sentence.target, END]):
        if label != scored.likeliest[step]:
            return spell(sentence.target).startswith(spell(scored.likeliest[: step + 1]))
    return False
