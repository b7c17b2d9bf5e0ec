import math

import pytest
import torch
from helpers import CPU, SCHEMES, random_model
from torch import nn

from transformer_cli import make_model, subsequent_mask
from transformer_cli.data.batches import make_batch
from transformer_cli.fast.attention import use_fused_attention
from transformer_cli.model.attention import attention
from transformer_cli.model.cache import KeyValues, LayerCache
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.positions import Relative, Rotary, Sinusoidal
from transformer_cli.text.pairs import Pair

PAIRS = [Pair([4, 5, 6, 7, 8], [9, 10]), Pair([11], [4, 5, 6, 7]), Pair([6, 6, 9], [8])]
BATCH = make_batch(PAIRS, CPU)


def forward(model, batch=BATCH):
    return model(batch.source, batch.target, batch.source_mask, batch.target_mask)


def torch_twin(model):
    is_pre = model.config.norm == "pre"
    twin = nn.Transformer(32, 4, 2, 2, 48, dropout=0.0, batch_first=True, norm_first=is_pre)
    for ours, theirs in [(model.encoder, twin.encoder), (model.decoder, twin.decoder)]:
        parts = [(ours.norm, theirs.norm)]
        for layer, other in zip(ours.layers, theirs.layers, strict=True):
            blocks, norms = [(layer.self_attention, other.self_attn)], [layer.self_norm]
            if ours is model.decoder:
                blocks.append((layer.cross_attention, other.multihead_attn))
                norms.append(layer.cross_norm)
            for block, packed in blocks:
                projections = [block.query, block.key, block.value]
                packed.in_proj_weight.data = torch.cat([p.weight for p in projections])
                packed.in_proj_bias.data = torch.cat([p.bias for p in projections])
                parts.append((block.output, packed.out_proj))
            for number, norm in enumerate([*norms, layer.feed_norm], start=1):
                parts.append((norm, getattr(other, f"norm{number}")))
            feed = layer.feed_forward
            parts += [(feed.expand, other.linear1), (feed.contract, other.linear2)]
        for source, target in parts:
            target.load_state_dict(source.state_dict())
    return twin.eval()


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("norm", ["pre", "post"])
def test_matches_torch_transformer_on_a_padded_batch(norm, seed):
    model = random_model(seed=seed, norm=norm)
    source = model.encoder.embeddings(BATCH.source, torch.arange(BATCH.source.size(1)))
    target = model.decoder.embeddings(BATCH.target, torch.arange(BATCH.target.size(1)))
    expected = torch_twin(model)(
        source,
        target,
        tgt_mask=torch.ones(5, 5).triu(1).bool(),
        src_key_padding_mask=BATCH.source == 0,
        memory_key_padding_mask=BATCH.source == 0,
        tgt_key_padding_mask=BATCH.target == 0,
    )
    memory = model.encode(BATCH.source, BATCH.source_mask)
    ours = model.decode(memory, BATCH.source_mask, BATCH.target, BATCH.target_mask)
    assert (ours - expected).abs().max() < 1e-5


def test_the_reference_model_has_the_known_size():
    assert sum(p.numel() for p in make_model(11, 11).parameters()) == 14_731_787


def test_the_decoder_hides_the_future_without_being_told():
    model = random_model()
    told = model(BATCH.source, BATCH.target, BATCH.source_mask, subsequent_mask(5))
    assert model(BATCH.source, BATCH.target, BATCH.source_mask).equal(told)


def test_matrices_start_xavier_uniform():
    for parameter in make_model(200, 300, 64, 128, 4).parameters():
        if parameter.dim() == 2:
            bound = math.sqrt(6 / sum(parameter.shape))
            assert 0.95 * bound < parameter.abs().max() <= bound


def test_the_tutorial_calls_work():
    model = make_model(11, 13, 16, 32, 2, 0.1).eval()
    src, src_mask = torch.tensor([[1, 2, 3, 4]]), torch.ones(1, 1, 4)
    memory, ys = model.encode(src, src_mask), torch.zeros(1, 1, dtype=torch.long)
    for _ in range(3):
        out = model.decode(memory, src_mask, ys, subsequent_mask(ys.size(1)).type_as(src))
        ys = torch.cat([ys, model.generator(out[:, -1]).argmax(dim=1, keepdim=True)], dim=1)
    log_probs = model(src, ys, src_mask, subsequent_mask(4))
    assert log_probs.shape == (1, 4, 13)
    assert torch.allclose(log_probs.exp().sum(-1), torch.ones(1, 4))
    assert log_probs.argmax(-1)[:, :-1].equal(ys[:, 1:])


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("kind", [torch.int64, torch.uint8, torch.float32])
def test_any_non_zero_in_a_mask_means_may_attend(kind, scheme):
    model = random_model(positions=scheme)
    masks = [mask.to(kind) * 3 for mask in (BATCH.source_mask, BATCH.target_mask)]
    assert model(BATCH.source, BATCH.target, *masks).equal(forward(model))


def test_subsequent_mask():
    assert subsequent_mask(3).dtype == torch.bool
    assert subsequent_mask(3).tolist() == [[[1, 0, 0], [1, 1, 0], [1, 1, 1]]]


def test_impossible_shapes_are_refused():
    with pytest.raises(ValueError, match="divide"):
        make_model(5, 5, 64, h=5)
    with pytest.raises(ValueError, match="one vocabulary"):
        make_model(5, 6, 8, 8, 2, tie_embeddings=True)
    with pytest.raises(ValueError, match="batch, query, key"):
        random_model().encode(BATCH.source, BATCH.source != 0)


def test_attention_is_its_equation():
    query = torch.tensor([[2.0, 0, 0, 0]])
    key = torch.tensor([[1.0, 0, 0, 0], [0, 1, 0, 0], [9, 9, 9, 9]])
    output, weights = attention(query, key, torch.eye(3), torch.tensor([[True, True, False]]))
    assert weights[0].tolist() == pytest.approx([math.e / (math.e + 1), 1 / (math.e + 1), 0])
    assert weights[0, 2] == 0
    assert output.equal(weights)


def test_embeddings_are_scaled_and_get_the_papers_waves():
    embeddings = random_model().encoder.embeddings
    vector = embeddings(torch.tensor([[7]]), torch.tensor([5]))[0, 0]
    waves = [f(5 / 10000 ** (2 * i / 32)) for i in range(16) for f in (math.sin, math.cos)]
    expected = embeddings.table.weight[7] * math.sqrt(32) + torch.tensor(waves)
    assert torch.allclose(vector, expected, atol=1e-5)
    assert Sinusoidal(ModelConfig(5, 1), 0).add_to(torch.zeros(1, 2, 5), torch.arange(2)).shape == (
        1,
        2,
        5,
    )


def test_rotary_scores_depend_on_distance_alone():
    query, key = torch.randn(2, 1, 8).expand(2, 6, 8)
    rotate = Rotary(ModelConfig(8, 1), 0).self_order(torch.ones(1), torch.arange(6)).rotate
    scores = rotate(query) @ rotate(key).T
    assert torch.allclose(scores[:-1, :-1], scores[1:, 1:], atol=1e-5)
    assert not torch.isclose(scores[0, 0], scores[0, 1])


def test_relative_heads_measure_from_either_end():
    mask = torch.tensor([1, 1, 1, 1, 0]).bool().view(1, 1, 1, 5)  # three words, </s>, padding
    bias = Relative(ModelConfig(), 0).cross_order(mask, torch.arange(3)).bias[0]
    assert bias.argmax(-1).tolist() == [[0, 1, 2], [2, 1, 0]] * 2
    assert bias[:, 1, 0].tolist() == [-2, -2, -1, -1]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_only_none_leaves_the_encoder_blind_to_order(scheme):
    model, source = random_model(positions=scheme), torch.tensor([[4, 5, 6, 7, 8]])
    order, mask = [3, 0, 4, 1, 2], torch.ones(1, 1, 5)
    shuffled_after, shuffled_before = (
        model.encode(source, mask)[:, order],
        model.encode(source[:, order], mask),
    )
    assert torch.allclose(shuffled_after, shuffled_before, atol=1e-5) == (scheme == "none")


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_sentence_is_the_same_alone_and_padded(scheme):
    model = random_model(positions=scheme)
    for row, pair in zip(forward(model, make_batch(PAIRS, CPU, 3)), PAIRS, strict=True):
        alone = forward(model, make_batch([pair], CPU))[0]
        assert torch.allclose(row[: len(alone)], alone, atol=1e-5)


@pytest.mark.parametrize("scheme", SCHEMES)
@torch.no_grad()
def test_the_cache_gives_the_same_vectors_as_it_grows(scheme):
    model, target = (
        random_model(positions=scheme, learned_positions=20),
        torch.randint(4, 12, (3, 80)),
    )
    memory, causal = model.encode(BATCH.source, BATCH.source_mask), subsequent_mask(80)
    cache = [LayerCache(KeyValues(), KeyValues()) for _ in range(2)]
    spans = [(0, 3), *((n, n + 1) for n in range(3, 80))]
    steps = [
        model.decode(memory[:, :0] if a else memory, BATCH.source_mask, target[:, a:b], None, cache)
        for a, b in spans
    ]
    whole = model.decode(memory, BATCH.source_mask, target, causal)
    assert torch.allclose(torch.cat(steps, dim=1), whole, atol=1e-4)


@pytest.mark.parametrize("scheme", ["sinusoidal", "rotary", "relative"])
@pytest.mark.parametrize("dropout", [0.0, 0.1])
@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("extra_padding", [0, 70])
@pytest.mark.parametrize("fused", [False, True])
def test_a_row_of_padding_makes_no_nan(fused, extra_padding, bf16, dropout, scheme):
    model = make_model(12, 12, 16, 16, 2, dropout, positions=scheme)
    assert not fused or use_fused_attention(model)
    batch = make_batch(PAIRS, CPU, extra_padding)
    batch.source_mask[1] = batch.target_mask[1] = False
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        log_probs = forward(model, batch)
    log_probs.sum().backward()
    assert log_probs.isfinite().all()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
