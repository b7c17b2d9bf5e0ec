"""`inspect-attention --worked`: each table follows from the one before it, and ends as the head."""

import pickle
import re
from pathlib import Path

import pytest
import torch
from helpers import CPU, JSON, SCHEMES, data_of, randomized, sets
from rich.cells import cell_len
from torch import tensor
from torch.testing import assert_close

from transformer_cli import load
from transformer_cli.api.model import Model
from transformer_cli.data.batches import make_batch
from transformer_cli.inspection.recording import attention_blocks
from transformer_cli.runs.loading import untrained_translator

KINDS = ["encoder", "decoder", "cross"]
SOURCE, TARGET = "3 1 4 1", "5 9"
LAYER, HEAD, D_K = 1, 3, 4
PENCIL = ["inspect-attention", "pencil", "3 1 4", "--untrained", "--target", "4 1 3", "--worked"]


def random_weights(*settings):
    data = data_of("copy", "model.d_model=16", "train.eval_examples=1", *settings)
    model = Model(untrained_translator(data.config, data.preprocessor, data.lengths, "cpu"))
    randomized(model.model)
    return model


def really_computed(model, kind):
    """What the head's block is given and what it hands to Wᴼ, with no recorder in the way."""
    block, seen = attention_blocks(model.model)[kind][LAYER], {}
    batch = make_batch([model.attention(SOURCE, TARGET).pair], CPU)
    with (
        torch.no_grad(),
        block.register_forward_pre_hook(lambda _, inputs: seen.update(inputs=inputs)),
        block.output.register_forward_pre_hook(lambda _, inputs: seen.update(heads=inputs[0])),
    ):
        model.model(*batch.inputs)
        x, context = seen["inputs"][:2]
        vectors = block.query(x), block.key(context), block.value(context), seen["heads"]
    return [vector[0, :, HEAD * D_K : (HEAD + 1) * D_K] for vector in vectors]


def turned(vectors):
    """RoPE, written as the multiplication of complex numbers."""
    angles = torch.arange(len(vectors))[:, None] / 10000 ** (torch.arange(0, D_K, 2) / D_K)
    result = torch.complex(*vectors.chunk(2, dim=1)) * torch.exp(1j * angles)
    return torch.cat([result.real, result.imag], dim=1)


@pytest.mark.parametrize(
    "setting",
    [
        *(f"model.positions={scheme}" for scheme in SCHEMES),
        *("model.scale_attention=false", "model.window=1", "model.causal_mask=false"),
    ],
)
def test_each_table_follows_from_the_one_before_it(setting):
    model = random_weights(setting)
    for kind in KINDS:
        worked = model.worked(SOURCE, TARGET, kind=kind, layer=LAYER, head=HEAD)
        queries, keys, values, outputs = really_computed(model, kind)

        is_turned = setting.endswith("rotary") and kind != "cross"
        assert (worked.unturned_queries is not None) == is_turned
        if is_turned:
            assert_close(tensor(worked.unturned_queries), queries)
            assert_close(tensor(worked.unturned_keys), keys)
            queries, keys = turned(queries), turned(keys)
        assert_close(tensor(worked.queries), queries)
        assert_close(tensor(worked.keys), keys)
        assert_close(tensor(worked.values), values)

        assert_close(tensor(worked.products), tensor(worked.queries) @ tensor(worked.keys).T)
        assert worked.divisor == (1 if "scale" in setting else 2)
        assert_close(tensor(worked.scaled), tensor(worked.products) / worked.divisor)

        has_bias = setting.endswith("relative") or (setting.endswith("buckets") and kind != "cross")
        assert (worked.bias is not None) == has_bias
        is_hidden = tensor(worked.mask) == 0
        is_causal = kind == "decoder" and "causal" not in setting
        assert is_hidden.any() == (is_causal or ("window" in setting and kind != "cross"))
        scores = tensor(worked.scaled) + tensor(worked.bias or 0.0)
        assert_close(tensor(worked.scores), scores.masked_fill(is_hidden, torch.finfo().min))

        assert_close(tensor(worked.weights), tensor(worked.scores).softmax(dim=1))
        assert_close(tensor(worked.outputs), tensor(worked.weights) @ tensor(worked.values))
        assert_close(tensor(worked.outputs), outputs)
        assert worked.follows_formula


def printed_table(text, title):
    """The numbers under a title, of a table that stands alone on its lines."""
    [block] = [block for block in text.split("\n\n") if block.startswith(title)]
    _, header, *lines = block.splitlines()
    width = len(header.replace("- max", "less").split())
    rows = [line.split()[-width:] for line in lines if line.split()[0] != "sum"]
    return tensor([[float(cell) for cell in row] for row in rows])


@pytest.mark.parametrize("kind", KINDS)
def test_the_printed_numbers_can_be_checked_by_hand(kind, cli, monkeypatch):
    call = [*PENCIL, "--kind", kind]
    assert max(map(cell_len, cli(*call).out.splitlines())) <= 80
    monkeypatch.setenv("COLUMNS", "45")  # a table to a line
    text = cli(*call).out
    queries, keys, products, scaled, scores, weights, values, outputs = (
        printed_table(text, title)
        for title in "queries keys products scaled scores weights values outputs".split()  # noqa: SIM905
    )
    rounding = {"atol": 0.06, "rtol": 0}
    assert_close(products, queries @ keys.T, **rounding)
    assert_close(scaled, products / 2, **rounding)
    assert scores.isinf().sum() == (6 if kind == "decoder" else 0)
    assert_close(weights, scores.softmax(dim=1), **rounding)
    assert_close(outputs, weights @ values, **rounding)

    score, lowered, power, weight = printed_table(text, "softmax").T
    row = scores.tolist().index(score.tolist())
    assert_close(power, lowered.exp(), **rounding)
    assert_close(weight, power / power.sum(), **rounding)
    assert_close(printed_table(text, "weight ×").sum(dim=0), outputs[row], **rounding)
    assert re.search(rf"= {products[row, 0]:z.2f}$", text, re.MULTILINE)


def test_json_has_every_dimension_and_the_terminal_says_what_it_leaves_out(copy_run, cli):
    call = ["inspect-attention", copy_run, "3 1 4", "--layer", 1, "--head", 2, "--worked"]
    record = cli(*call, *JSON).json
    assert record["worked"]["weights"] == record["cross"][0][0]
    assert tensor(record["worked"]["queries"]).shape == (4, 16)
    assert record["worked"] == vars(load(copy_run).worked("3 1 4", layer=1, head=2))
    assert "Only the first 4 of 16 dimensions" in cli(*call).out


def test_a_long_sentence_is_split_to_fit(copy_run, cli):
    text = cli("inspect-attention", copy_run, "1 2 3 " * 5, "--worked", "--kind", "encoder").out
    assert "continued" in text and max(map(cell_len, text.splitlines())) <= 80


PLUGIN = """
from transformer_cli import register_attention

@register_attention("same")
def same(query, key, value, mask):
    weights = (query @ key.mT / 2).masked_fill(~mask, float("-inf")).softmax(dim=-1)
    return weights @ value, weights

@register_attention("sharp")
def sharp(query, key, value, mask):
    return same(3 * query, key, value, mask)

@register_attention("even")
def even(query, key, value, mask):
    weights = mask / mask.sum(dim=-1, keepdim=True)
    return weights @ value, weights
"""


def test_an_attention_of_your_own_is_shown_as_it_is(cli, forget_plugins):
    Path("mine.py").write_text(PLUGIN)

    def run(name, *more):
        options = ["--kind", "decoder", "--plugin", "mine.py", *sets(f"model.attention={name}")]
        return cli(*PENCIL, *options, *more)

    same, sharp, even = (run(name, *JSON) for name in ("same", "sharp", "even"))
    assert same.json["worked"]["follows_formula"] and "Infinity" not in same.out
    sharp, even = sharp.json["worked"], even.json["worked"]
    assert sharp["scores"][-1] == pytest.approx([3 * x for x in sharp["scaled"][-1]], abs=1e-5)
    assert even["scores"] is None and even["weights"][-1] == [0.25] * 4
    assert all("not the paper's" in run(name).out for name in ("sharp", "even"))


def test_a_head_that_cannot_be_worked(names_run, refused):
    assert "--head is 1" in refused(*PENCIL, "--head", 1)
    call = ["inspect-attention", names_run, "Al Gore", "--worked", "--kind", "pointer"]
    assert "--kind is 'pointer'" in refused(*call)
    with pytest.raises(ValueError, match="`layer`"):
        load(names_run).worked("Al Gore", layer="0")


def test_a_notebook_shows_the_tables_and_text_stays_text(names_run):
    worked = load(names_run).worked("<b>Al Gore", kind="encoder")
    page = pickle.loads(pickle.dumps(worked))._repr_html_()
    assert f"<td>{worked.weights[0][0]:.3f}</td>" in page
    assert "<th>&lt;s&gt;</th>" in page and "<s>" not in page
