"""Each trick against the plain code."""

from copy import deepcopy
from random import Random
from unittest.mock import Mock

import pytest
import torch
from helpers import (
    CPU,
    SCHEMES,
    random_model,
    trainer_of,
)

from transformer_cli import load
from transformer_cli.data.batches import make_batch, make_source
from transformer_cli.decoding.beam import beam_search
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import CachedStepper, WholeModelStepper
from transformer_cli.fast import attention, loss
from transformer_cli.fast.dropout import Dropout
from transformer_cli.fast.norm import cast_norms_once
from transformer_cli.fast.topk import top_k
from transformer_cli.model.attention import attention as plain_attention
from transformer_cli.provenance.edits import edited_files
from transformer_cli.text.pairs import Pair
from transformer_cli.training.loss import summed_loss


def random_batch(count, longest):
    random = Random(0)
    sides = [random.choices(range(4, 12), k=random.randint(1, longest)) for _ in range(2 * count)]
    return make_batch([*map(Pair, sides[::2], sides[1::2], strict=True)], CPU)


def assert_same_loss_and_gradients(one, other, models):
    assert one.item() == pytest.approx(other.item(), rel=1e-5)
    gradients = [
        torch.autograd.grad(v, [*m.parameters()]) for v, m in zip([one, other], models, strict=True)
    ]
    assert all(torch.allclose(a.to_dense(), b, atol=1e-5) for a, b in zip(*gradients, strict=True))


def test_the_released_model_is_recorded_as_stock_and_keeps_every_trick():
    """After a change to model/ that is meant to be released, run `make stock`."""
    assert edited_files() == {}
    for scheme in SCHEMES:
        assert trainer_of("copy", f"model.positions={scheme}").lost_tricks == []


@pytest.mark.parametrize("bf16", [False, True])
def test_casting_norms_once_changes_no_output_and_saves_casts(bf16):
    plain, batch = random_model(), random_batch(4, 9)
    fast = deepcopy(plain)
    cast_norms_once(fast)
    outputs, large_casts = [], []
    for model in (plain, fast):
        types = []
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.register_forward_pre_hook(lambda _, x, types=types: types.append(x[0].dtype))
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            outputs.append(model(*batch.inputs))
        large_casts.append(types.count(torch.float32))
    assert torch.equal(*outputs)
    assert (large_casts[1] < large_casts[0]) == bf16


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_chunked_loss(smoothing, monkeypatch):
    monkeypatch.setattr(loss, "CPU_LOGITS", 1)
    model, batch = random_model(tie_embeddings=True), random_batch(40, 9)
    losses = (
        f(model, batch, smoothing) / len(batch.real) for f in (loss.chunked_loss, summed_loss)
    )
    assert_same_loss_and_gradients(*losses, [model, model])


@pytest.mark.parametrize(
    ("longest", "threads"), [(9, 1), (9, 2), (3 * attention.SHORT_SENTENCE, 2)]
)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_fused_attention(scheme, longest, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    plain, batch = random_model(positions=scheme), random_batch(4, longest)
    models = [plain, deepcopy(plain)]
    assert attention.use_fused_attention(models[1])
    assert_same_loss_and_gradients(
        *(summed_loss(m, batch) / len(batch.real) for m in models), models
    )


def test_the_gpu_kernel_is_asked_for_without_cudnn(monkeypatch):
    class OnGpu(torch.Tensor):
        is_cuda, is_cpu = True, False

    allowed, vectors = [], torch.randn(1, 1, 2, 8).as_subclass(OnGpu)
    monkeypatch.setattr(
        torch.nn.functional,
        "scaled_dot_product_attention",
        lambda *_, **__: allowed.append(torch.backends.cuda.cudnn_sdp_enabled()),
    )
    mask = torch.ones(1, 1, 1, 2, dtype=torch.bool)
    attention.fused_attention(vectors, vectors, vectors, mask, None, Dropout(0))
    assert allowed == [False]


@pytest.mark.parametrize(("sources", "masked"), [([[4, 5], [6, 4]], 0), ([[4, 5], [6]], 1)])
@torch.inference_mode()
def test_a_cached_step_passes_a_mask_only_for_padding(sources, masked, monkeypatch):
    model, source = random_model(7), make_source(sources, CPU)
    prefixes = torch.tensor([[1, 4], [1, 5]])
    expected = WholeModelStepper(model, *source).log_probs(prefixes)
    attention.use_fused_attention(model)
    stepper = CachedStepper(model, *source)
    stepper.log_probs(prefixes[:, :1])

    kernel = Mock(wraps=torch.nn.functional.scaled_dot_product_attention)
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", kernel)
    torch.testing.assert_close(stepper.log_probs(prefixes), expected)
    masks, layers = [call.args[3] for call in kernel.call_args_list], len(model.decoder.layers)
    assert len(masks) == 2 * layers
    assert sum(mask is not None for mask in masks) == masked * layers


@pytest.mark.parametrize("scheme", SCHEMES)
@torch.inference_mode()
def test_hypotheses_may_share_their_sentences_memory(scheme):
    model, sources = random_model(7, scheme, seed=1), make_source([[4, 5, 6, 4], [6], [5, 4]], CPU)
    expected = beam_search(WholeModelStepper(model, *sources), [9, 3, 12], Search(3))
    attention.use_fused_attention(model)
    found = beam_search(CachedStepper(model, *sources, shares_memory=True), [9, 3, 12], Search(3))
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == [(h.ids, pytest.approx(h.logprob, abs=1e-4), h.finished) for h in theirs]


def test_beam_search_follows_an_attention_that_is_swapped_in_after_loading(copy_run):
    model, calls = load(copy_run), []
    block = model.model.decoder.layers[0].cross_attention
    block.attention = lambda *inputs: calls.append(1) or plain_attention(*inputs)
    assert model.decode(["3 1 4", "1 5"], beam=3)[0].output == "3 1 4" and calls


def test_forward_hooks_fire_in_training():
    trainer, fired = trainer_of("copy"), set()
    parts = {
        name: part
        for name, part in trainer.model.named_modules()
        if not isinstance(part, torch.nn.ModuleList) and not name.endswith(("positions", "dropout"))
    }
    for name, part in parts.items():
        part.register_forward_hook(lambda *_, name=name: fired.add(name))
    trainer.step(1)
    assert fired == parts.keys()


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    torch.manual_seed(0)
    dropout, ones = Dropout(p), torch.ones(100_001, 4)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([p] * 4, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.02)
    both = (dropped == 0) & (dropout(ones) == 0)
    assert both.float().mean().item() == pytest.approx(p * p, abs=0.01)  # draws are independent
    assert dropout.eval()(ones) is ones


@pytest.mark.parametrize("length", [9, 2 * attention.SHORT_SENTENCE])
def test_attention_in_bf16_is_near_that_in_fp32(length):
    inputs = torch.randn(3, 2, 2, length, 8, generator=torch.manual_seed(0)).bfloat16()
    mask = torch.ones(1, 1, length, length, dtype=torch.bool).tril(-1)  # the first sees no key
    with torch.autocast("cpu", torch.bfloat16):
        output, _ = attention.fused_attention(*inputs, mask, None, Dropout(0))
    expected, _ = plain_attention(*inputs.float(), mask)
    torch.testing.assert_close(output, expected.bfloat16(), atol=0.02, rtol=0.02)


def test_attention_to_a_short_sentence_drops_weights():
    ones, mask = torch.ones(500, 2, 4, 8), torch.ones(1, 1, 1, 4, dtype=torch.bool)
    torch.manual_seed(0)
    output, _ = attention.fused_attention(ones, ones, ones, mask, None, Dropout(0.5))
    assert output.unique().tolist() == [0, 0.5, 1, 1.5, 2]  # by how many of four keys are kept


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
