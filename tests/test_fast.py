"""Each trick against the plain code."""

from copy import deepcopy
from random import Random
from unittest import mock

import pytest
import torch
from helpers import (
    ABLATIONS,
    CPU,
    JSON,
    SCHEMES,
    number_pairs,
    random_model,
    randomized,
    trainer_of,
)
from torch.nn.attention import SDPBackend

from transformer_cli import load, model_code
from transformer_cli.data.batches import make_batch, make_source
from transformer_cli.data.examples import Pair
from transformer_cli.decoding.beam import beam_search
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import SharedMemoryStepper, Stepper
from transformer_cli.fast import attention, loss
from transformer_cli.fast.dropout import Dropout
from transformer_cli.fast.generator import InPlaceGenerator, use_fast_generator
from transformer_cli.fast.topk import top_k
from transformer_cli.fast.twin import Twin
from transformer_cli.model.layers import FeedForward
from transformer_cli.training.loss import summed_loss


def random_batch(count, longest):
    random = Random(0)
    sides = [random.choices(range(4, 12), k=random.randint(1, longest)) for _ in range(2 * count)]
    return make_batch([*map(Pair, sides[::2], sides[1::2])], CPU)


def assert_same_loss_and_gradients(one, other, models):
    assert one.item() == pytest.approx(other.item(), rel=1e-5)
    gradients = [
        torch.autograd.grad(v, [*m.parameters()]) for v, m in zip([one, other], models, strict=True)
    ]
    assert all(torch.allclose(a.to_dense(), b, atol=1e-5) for a, b in zip(*gradients, strict=True))


def test_the_released_model_is_recorded_as_stock_and_keeps_every_trick():
    """After a change to model/ that is meant to be released, run `make format`."""
    assert model_code.EDITS == {}
    for scheme in SCHEMES:
        assert trainer_of("copy", f"model.positions={scheme}").lost_tricks == []


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_chunked_loss(smoothing, monkeypatch):
    monkeypatch.setattr(loss, "CPU_LOGITS", 1)
    model, batch = random_model(tie_embeddings=True), random_batch(40, 9)
    losses = (
        f(model, batch, smoothing) / len(batch.real) for f in (loss.chunked_loss, summed_loss)
    )
    assert_same_loss_and_gradients(*losses, [model, model])


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("scheme", ["sinusoidal", "learned", "rotary", "none"])
def test_the_twin(scheme, tied):
    model, batch = random_model(positions=scheme, tie_embeddings=tied), random_batch(7, 9)
    twin, layers = Twin(model, lambda output: layers.append(output)), []
    losses = (loss.chunked_loss(model, batch, 0.1, twin=twin), summed_loss(model, batch, 0.1))
    assert_same_loss_and_gradients(*(v / len(batch.real) for v in losses), [model, model])
    assert len(layers) == len(model.encoder.layers) + len(model.decoder.layers)


def test_the_twin_drops_the_values_that_the_model_drops():
    trainer = trainer_of("copy", "model.dropout=0.3", "model.inner_dropout=0.2")
    model, batch, losses = randomized(trainer.model).train(), random_batch(7, 9), []
    for own in (trainer.loss, summed_loss):
        torch.manual_seed(0)
        losses.append(own(model, batch) / len(batch.real))
    assert_same_loss_and_gradients(*losses, [model, model])


def uses_twin(*settings):
    trainer = trainer_of("copy", *settings)
    with mock.patch.object(
        Twin, "real_vectors", autospec=True, side_effect=Twin.real_vectors
    ) as spy:
        trainer.step(1)
    return spy.called


def test_the_twin_stands_in_only_for_what_it_mirrors(monkeypatch):
    assert uses_twin() and uses_twin("model.positions=rotary", "model.dropout=0.1")
    for setting in {*ABLATIONS, "model.positions=relative"} - {"model.scale_embeddings=false"}:
        assert not uses_twin(setting), setting
    assert not uses_twin("task.min_length=70", "task.max_length=70")
    monkeypatch.setattr(
        FeedForward, "forward", lambda self, x: self.contract(self.expand(x).tanh())
    )
    assert not uses_twin()


@pytest.mark.parametrize("longest", [9, 3 * attention.SHORT_SENTENCE])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_fused_attention(scheme, longest):
    plain, batch = random_model(positions=scheme), random_batch(4, longest)
    models = [plain, deepcopy(plain)]
    assert attention.use_fused_attention(models[1])
    assert_same_loss_and_gradients(
        *(summed_loss(m, batch) / len(batch.real) for m in models), models
    )


def test_cudnn_is_not_among_the_gpu_kernels():
    assert SDPBackend.CUDNN_ATTENTION not in attention.GPU_KERNELS


@pytest.mark.parametrize("scheme", SCHEMES)
@torch.inference_mode()
def test_hypotheses_may_share_their_sentences_memory(scheme):
    model, sources = random_model(7, scheme, seed=1), make_source([[4, 5, 6, 4], [6], [5, 4]], CPU)
    expected = beam_search(Stepper(model, *sources), [9, 3, 12], Search(3))
    attention.use_fused_attention(model)
    found = beam_search(SharedMemoryStepper(model, *sources), [9, 3, 12], Search(3))
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == [(h.ids, pytest.approx(h.logprob, abs=1e-4), h.finished) for h in theirs]


@torch.inference_mode()
def test_the_in_place_generator():
    model, batch = random_model(), random_batch(4, 9)
    expected = model(*batch.inputs)
    use_fast_generator(model)
    assert type(model.generator) is InPlaceGenerator and model(*batch.inputs).equal(expected)


def test_plain_output_needs_no_softmax_unless_the_search_does(text_run, cli):
    texts = [source for source, _ in number_pairs(30)]
    for options in ([], ["--beam", 3], ["--temperature", 1, "--top-p", 0.8, "--seed", 0]):
        call = ["decode", text_run, *texts, *options]
        expected = [row["output"] for row in cli(*call, *JSON).lines]
        assert cli(*call, "--format", "plain").out.splitlines() == expected


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    torch.manual_seed(0)
    dropout, ones = Dropout(p), torch.ones(100_001, 4)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([p] * 4, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.02)
    assert dropout.eval()(ones) is ones


@pytest.mark.parametrize("vocabulary", [9, 1600, 1663])
@pytest.mark.parametrize("count", [1, 6])
def test_top_k(count, vocabulary):
    scores = torch.rand(200, vocabulary, dtype=torch.float64, generator=torch.manual_seed(0))
    scores[:50, -4:] += 1
    for ours, expected in zip(top_k(scores, count), scores.topk(count), strict=True):
        assert ours.equal(expected)


@pytest.mark.parametrize("part", ["generator", "generator.projection"])
def test_what_a_hook_saves_is_left_untouched(part, copy_run):
    translator, saved = load(copy_run), []
    translator.model.get_submodule(part).register_forward_hook(
        lambda _module, _inputs, output: saved.append((output, output.clone()))
    )
    translator.decode(["3 1 4"])
    assert len(saved) == 4 and all(kept.equal(copy) for kept, copy in saved)
