from itertools import product

import pytest
import torch
from helpers import CPU, SCHEMES, number_pairs, random_model

from transformer_cli import load, subsequent_mask
from transformer_cli.data.batches import make_source
from transformer_cli.decoding.backend import Hypothesis
from transformer_cli.decoding.beam import beam_search
from transformer_cli.decoding.greedy import greedy_search
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import CachedStepper, TextbookStepper
from transformer_cli.text.tokenizers import END, PAD, START

SOURCES = [[4, 5, 6, 4, 5, 6, 5], [6], [5, 4], [4, 4, 6, 6], [5, 6, 5], [6, 5]]
LIMITS = [9, 3, 12, 6, 1, 40]


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.inference_mode():
        yield


def search(
    model,
    width=None,
    stepper=CachedStepper,
    sources=SOURCES,
    limits=LIMITS,
    penalty=1.0,
    n_best=None,
):
    steps = stepper(model, *make_source(sources, CPU))
    if width is None:
        return [[hypothesis] for hypothesis in greedy_search(steps, limits)]
    return beam_search(steps, limits, Search(width, n_best, penalty if width > 1 else None))


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert [(h.ids, h.finished) for h in ours] == [(h.ids, h.finished) for h in theirs]
        assert [h.logprob for h in ours] == pytest.approx([h.logprob for h in theirs], abs=1e-4)


def teacher_forced(model, source, tokens):
    source, mask = make_source([source], CPU)
    target = torch.tensor([[START, *tokens[:-1]]])
    return model(source, target, mask, subsequent_mask(len(tokens)))[0]


@pytest.mark.parametrize("vocabulary", [7, 700])
@pytest.mark.parametrize("seed", range(4))
def test_greedy_takes_the_likeliest_token_each_time(seed, vocabulary):
    model = random_model(vocabulary, seed=seed)
    for source, limit, [found] in zip(SOURCES, LIMITS, search(model), strict=True):
        tokens = found.ids + [END] * found.finished
        log_probs = teacher_forced(model, source, tokens)
        log_probs[:, [PAD, START]] = -torch.inf
        assert log_probs.argmax(-1).tolist() == tokens
        assert found.logprob == pytest.approx(log_probs.amax(-1).sum().item(), abs=1e-4)
        assert len(tokens) <= limit if found.finished else len(tokens) == limit


@pytest.mark.parametrize("width", [None, 3])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_neither_the_cache_nor_the_batch_changes_a_result(scheme, width):
    model = random_model(7, scheme, seed=1)
    found = search(model, width)
    assert_same(found, search(model, width, TextbookStepper))
    alone = [
        search(model, width, sources=[s], limits=[n])[0]
        for s, n in zip(SOURCES, LIMITS, strict=True)
    ]
    assert_same(found, alone)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_beam_of_one_is_greedy(scheme):
    for seed in range(3):
        model = random_model(7, scheme, seed)
        assert_same(search(model, 1), search(model))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_wide_beam_is_exhaustive(scheme):
    model, words, limit = random_model(6, scheme, seed=2), [3, 4, 5], 4
    sources, everything = [[4, 5, 5], [5]], []
    for source in sources:
        outputs = [[*ids, END] for n in range(limit) for ids in product(words, repeat=n)]
        outputs += [list(ids) for ids in product(words, repeat=limit)]
        totals = [teacher_forced(model, source, o)[range(len(o)), o].sum().item() for o in outputs]
        everything.append(
            [
                Hypothesis([t for t in o if t != END], total, o[-1] == END)
                for o, total in zip(outputs, totals, strict=True)
            ]
        )
    for penalty in (0.0, 0.6, 1.0, 2.0):
        found = search(model, 200, sources=sources, limits=[limit] * 2, penalty=penalty)
        ranked = [sorted(all_, key=lambda h: -h.score(penalty)) for all_ in everything]
        assert [len(outputs) for outputs in found] == [121, 121]
        assert_same([outputs[:10] for outputs in found], [outputs[:10] for outputs in ranked])


def test_short_unlikely_outputs_do_not_end_a_confident_search(copy_run):
    texts = ["1 2 3 4 5 6 7 8 9 0", "7 7 7 7 7 7 7 7", "5"]
    for beam in (2, 5, 12):
        assert [result.output for result in load(copy_run).decode(texts, beam=beam)] == texts


@pytest.mark.parametrize("penalty", [0.0, 1.0])
@pytest.mark.parametrize("seed", range(4))
def test_an_n_best_list_is_what_a_search_without_early_stopping_gives(seed, penalty, monkeypatch):
    model, limits, score = random_model(9, seed=seed), [12] * len(SOURCES), Hypothesis.score
    model.generator.projection.bias[END] += 1
    found = search(model, 5, limits=limits, penalty=penalty, n_best=5)
    monkeypatch.setattr(Hypothesis, "score", lambda *both: score(*both) - 1000)  # never settled
    assert_same(found, search(model, 5, limits=limits, penalty=penalty, n_best=5))


def test_runners_up_are_settled_too(text_run):
    texts, translator = [source for source, _ in number_pairs(30)], load(text_run)
    settled, hasty = (translator.decode(texts, beam=5, n_best=n) for n in (5, 1))
    assert all(a.score >= b.score - 1e-6 for a, b in zip(settled, hasty, strict=True))
    for result in settled:
        scores = [other.score for other in result.alternatives]
        assert scores == sorted(scores, reverse=True)
        assert len({other.output for other in result.alternatives}) == 5
