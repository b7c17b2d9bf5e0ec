import math
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from helpers import CPU, JSON, SCHEMES, random_model, sets
from rich.cells import cell_len

from transformer_cli import load
from transformer_cli.data.batches import make_batch
from transformer_cli.inspection.recording import watch_forward
from transformer_cli.model import masks
from transformer_cli.model.attention import MultiHeadAttention
from transformer_cli.model.layers import DecoderLayer
from transformer_cli.text.pairs import Pair

FORTY = " ".join("0123456789" * 4)
CHINESE = "你好，世界 [red] $x_1$ " * 3


def test_the_masks_of_a_padded_batch(cli):
    shown = cli("inspect-masks", "copy", "7", "7 8", *JSON).json
    assert shown["source_tokens"][0] == ["7", "</s>", "<pad>"]
    assert shown["target_tokens"][0] == ["<s>", "7", "<pad>"]
    assert shown["encoder"][0] == shown["cross"][0] == [[1, 1, 0]] * 3
    assert shown["decoder"][0] == [[1, 0, 0], [1, 1, 0], [1, 1, 0]]


def test_targets_come_from_the_user_or_the_task(cli, refused):
    assert cli("inspect-masks", "reverse", "1 2", *JSON).json["target_tokens"] == [
        ["<s>", "2", "1"]
    ]
    shown = cli("inspect-masks", "copy", "1 2", "--target", "5 6 7 8", *JSON).json
    assert shown["cross"] == [[[1, 1, 1]] * 5]
    assert "once for each" in refused("inspect-masks", "copy", "1", "2", "--target", "1")
    assert "limited to 512" in refused("inspect-masks", "copy", "1 " * 513)


@pytest.mark.parametrize("config", ["copy", "add", "numbers"])
def test_with_no_text_the_batch_has_padding(config, cli):
    assert "<pad>" in cli("inspect-masks", config, *JSON).json["source_tokens"][0]


def test_the_bare_causal_mask(cli):
    rows = cli("inspect-masks", "--size", 3).out.splitlines()[2:5]
    assert rows == ["0 ■ × ×", "1 ■ ■ ×", "2 ■ ■ ■"]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_passes_verification_and_can_be_inspected(scheme, cli):
    model = ["copy", "--untrained", *sets(f"model.positions={scheme}")]
    assert cli("inspect-masks", *model, "--verify", *JSON).json["passed"]
    assert "layer 1" in cli("inspect-attention", *model, "1 2").out
    assert "Step 2" in cli("decode", *model, "1 2", "--trace", "--max-length", 2).out
    assert scheme in cli("inspect-model", *model, "--positions").out


def test_trained_models_pass_verification(copy_run, text_run, cli):
    for call in ([copy_run], [copy_run, "", FORTY], [copy_run, "5"], [text_run, CHINESE, "one"]):
        assert cli("inspect-masks", *call, "--verify", *JSON).json["passed"]


def causal_with(diagonal):
    return lambda size, device, start: torch.ones(1, size, size).tril(diagonal)[:, start:].bool()


def decoder_layer_with(change):
    """`change` gets the layer's two masks."""
    forward = DecoderLayer.forward
    return lambda self, x, memory, causal, cross, *rest: forward(
        self, x, memory, *change(causal, cross), *rest
    )


FAULTS = {
    "inverted padding": (
        masks,
        "padding_mask",
        lambda t, pad: (t == pad).unsqueeze(1),
        "source padding",
    ),
    "inverted causal": (
        masks,
        "subsequent_mask",
        lambda *sizes: ~causal_with(0)(*sizes),
        "future",
    ),
    "one too far": (masks, "subsequent_mask", causal_with(1), "future"),
    "one too short": (masks, "subsequent_mask", causal_with(-1), "own self-attention"),
    "no target padding": (
        DecoderLayer,
        "forward",
        decoder_layer_with(lambda causal, cross: (torch.ones_like(causal).tril(), cross)),
        "target padding",
    ),
    "no cross mask": (
        DecoderLayer,
        "forward",
        decoder_layer_with(lambda causal, cross: (causal, torch.ones_like(cross))),
        "source padding decoder",
    ),
}


@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_verify_catches_a_planted_fault(fault, trained, copy_run, cli, monkeypatch):
    *patch, symptom = FAULTS[fault]
    monkeypatch.setattr(*patch)
    call = ["inspect-masks", copy_run if trained else "copy", "--verify"]
    checks = cli(*call, *JSON, status=1).json["checks"]
    assert any(symptom in f"{c['changed']} {c['watched']}" for c in checks if not c["passed"])
    shown = cli(*call, status=1).out
    assert "LEAK" in shown or "BLOCKED" in shown


def test_shown_masks_are_those_that_the_model_receives(cli, monkeypatch):
    monkeypatch.setattr(masks, "subsequent_mask", causal_with(1))
    assert cli("inspect-masks", "copy", "7 8", *JSON).json["decoder"][0][0] == [1, 1, 0]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_weights_sum_to_one_and_are_zero_where_masked(scheme):
    batch = make_batch([Pair([4, 5, 6], [7]), Pair([8], [9, 10, 11])], CPU)
    for layers in watch_forward(random_model(positions=scheme), batch).values():
        for seen in layers:
            assert torch.allclose(seen.weights.sum(-1), torch.tensor(1.0))
            assert not seen.weights.masked_select(~seen.mask).any()


def test_shown_weights_reproduce_the_models_output(copy_run, cli, monkeypatch):
    shown = cli("inspect-attention", copy_run, "3 1 4 1", *JSON).json
    translator = load(copy_run, "cpu")
    model = translator.model
    batch = make_batch(
        [translator.translator.preprocessor.encode_pair("3 1 4 1", shown["output"], "")], CPU
    )
    inputs = (batch.source, batch.target, batch.source_mask, batch.target_mask)
    expected = model(*inputs)
    weights = {
        layer.self_attention: w
        for layer, w in zip(model.encoder.layers, shown["encoder"], strict=True)
    }
    for layer, of_self, cross in zip(
        model.decoder.layers, shown["decoder"], shown["cross"], strict=True
    ):
        weights |= {layer.self_attention: of_self, layer.cross_attention: cross}

    def attend_with_shown_weights(self, x, context, *_):
        value = self.split_heads(self.value(context))
        return self.output((torch.tensor(weights[self]) @ value).transpose(1, 2).flatten(2))

    monkeypatch.setattr(MultiHeadAttention, "forward", attend_with_shown_weights)
    assert torch.allclose(model(*inputs), expected, atol=1e-4)
    assert not torch.tensor(shown["decoder"]).triu(1).any()
    assert torch.allclose(torch.tensor(shown["cross"]).sum(-1), torch.tensor(1.0))


def test_choosing_kind_layer_and_head(copy_run, cli, refused):
    call = ["inspect-attention", copy_run, "3 1 4"]
    everything = cli(*call, *JSON).json
    chosen = ["--kind", "decoder", "--layer", 1, "--head", 2]
    assert cli(*call, *chosen, *JSON).json["decoder"] == [[everything["decoder"][1][2]]]
    shown = cli(*call, *chosen).out
    assert "layer 1, head 2" in shown and shown.count("×") == 6 + 1  # the future, and the legend
    assert "layers 0 to 1" in refused(*call, "--layer", 2)
    assert "heads 0 to 3" in refused(*call, "--head", -1)


def test_a_trace_agrees_with_decode(text_run, cli):
    plain, trace = (
        cli("decode", text_run, "sixty-two", *JSON, *more).json for more in ([], ["--trace"])
    )
    steps = trace["steps"]
    assert trace["output"] == plain["output"]
    assert "".join(step["chosen"] for step in steps) == f"▁{plain['output']}</s>"
    logprob = sum(math.log(step["candidates"][0]["probability"]) for step in steps)
    assert logprob == pytest.approx(plain["logprob"], abs=1e-4)
    assert steps[1]["mask"] == ["10", "11"]
    assert steps[1]["shapes"]["cross"]["K"] == [1, 4, len(trace["source_tokens"]), 8]
    assert trace["positions_with_cache"] == len(steps)
    assert trace["positions_without_cache"] == len(steps) * (len(steps) + 1) // 2


def test_the_parts_add_up(cli):
    shown = cli("inspect-model", "reference", *JSON).json
    assert sum(shown["parts"].values()) == shown["parameters"]
    assert shown["parts"]["decoder cross-attention"] == 2 * 4 * 513 * 512
    assert "one in every" in cli("inspect-model", "reference", "--positions").out


@pytest.mark.parametrize("width", [80, 120])
def test_views_fit_and_drop_no_cell(width, copy_run, text_run, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    for run, text in [(copy_run, FORTY), (text_run, CHINESE)]:
        grids = cli("inspect-masks", run, text, text[:3]).out
        data = cli("inspect-masks", run, text, text[:3], *JSON).json
        cells = torch.cat(
            [torch.tensor(data[k]).flatten() for k in ("encoder", "decoder", "cross")]
        )
        assert (grids.count("■") - 1, grids.count("×") - 1) == (cells.sum(), (1 - cells).sum())
        others = [
            ["inspect-attention", run, text],
            ["decode", run, text, "--trace"],
            ["inspect-model", run],
        ]
        for out in [grids, *(cli(*call).out for call in others)]:
            assert max(map(cell_len, out.splitlines())) <= width


def test_a_grid_too_large_to_draw_says_so(cli):
    assert "first 128 of 130" in cli("inspect-masks", "--size", 130).out


def test_pictures(text_run, cli):
    cli("inspect-attention", text_run, CHINESE, "--save", "a.svg", "--target", "$x_1$")
    labels = "".join(ElementTree.parse("a.svg").getroot().itertext())
    assert all(character in labels for character in "世界$[")
    for call in (["inspect-attention", text_run, "one", "--layer", 0], ["inspect-model"]):
        cli(*call, "--save", "b.png")
        assert Path("b.png").read_bytes().startswith(b"\x89PNG")
        Path("b.png").unlink()


def test_saving_is_checked_first(refused, monkeypatch):
    assert ".png or .svg" in refused("inspect-model", "--save", "a.yaml")
    assert "no folder" in refused("inspect-model", "--save", "no/a.png")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in refused("inspect-model", "--save", "a.png")
