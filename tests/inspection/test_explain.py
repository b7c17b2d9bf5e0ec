"""`explain` and `--without-head`."""

import pickle

import pytest
import torch
from helpers import JSON, QUICK, sets

from transformer_cli import load

TEXT = "3 1 4 5 9"


def test_each_copied_token_is_traced_to_its_source(copy_run, cli):
    found = cli("explain", copy_run, TEXT, *JSON).json
    assert found["output_tokens"] == [*found["source_tokens"], "</s>"] == [*TEXT.split(), "</s>"]
    assert [row.index(max(row)) for row in found["sources"][:5]] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("run", "text"), [("text_run", "sixty-two"), ("names_run", "Émil Bo")])
def test_the_last_layer_is_what_decode_writes(run, text, request):
    model = load(request.getfixturevalue(run), member=0)
    found, [decoded] = model.explain(text), model.decode([text])
    assert [guess.token for guess in found.layers[-1]] == found.output_tokens
    assert found.output == decoded.output
    logprob = torch.tensor([guess.probability for guess in found.layers[-1]]).log().sum().item()
    assert logprob == pytest.approx(decoded.logprob, abs=1e-3)


@torch.no_grad()
def test_an_early_layer_is_the_model_cut_off_there(copy_run):
    model = load(copy_run)
    whole = model.explain(TEXT)
    del model.model.decoder.layers[1]
    assert model.explain(TEXT, target=TEXT).layers == whole.layers[:1] != whole.layers[1:]


def test_hiding_a_token_keeps_a_pointer_from_copying_it(names_run):
    found = load(names_run).explain("Ada Lomel")
    assert [row.index(max(row)) for row in found.sources[1:5]] == [6, 7, 8, 9]


@torch.no_grad()
def test_a_heads_effect_is_that_of_zeroing_its_part_of_the_output_matrix(copy_run):
    model = load(copy_run)
    found = model.explain(TEXT)
    effect = next(h.effect for h in found.heads if (h.kind, h.layer, h.head) == ("cross", 0, 2))
    switched_off = model.explain(TEXT, target=TEXT, without_head="cross:0:2").logprob
    assert model.explain(TEXT) == found  # the hooks are gone
    model.model.decoder.layers[0].cross_attention.output.weight[:, 32:48] = 0
    [zeroed] = model.score([TEXT], [TEXT])
    assert zeroed.logprob == pytest.approx(switched_off, abs=1e-4)
    assert effect == pytest.approx(found.logprob - zeroed.logprob, abs=1e-4)
    assert len(found.heads) == 24 and found.heads[0].effect == max(h.effect for h in found.heads)


def test_every_command_can_go_without_heads(copy_run, cli):
    off = ["--without-head", "cross:*:*", *JSON]
    assert cli("evaluate", copy_run, "--samples", 50, *off).json["exact_match"] == 0
    blind = cli("decode", copy_run, TEXT, "7 7 7 7 7", "--beam", 2, *off).lines
    assert blind[0]["output"] == blind[1]["output"] and blind[0]["confidence"] is None
    assert cli("inspect-attention", copy_run, TEXT, *off).json["output"] != TEXT
    assert max(map(max, cli("explain", copy_run, TEXT, *off).json["sources"])) < 1e-4


@pytest.mark.parametrize(
    ("name", "cause"), [("cross:0", "KIND:LAYER:HEAD"), ("cross:2:0", "cross:1:3")]
)
def test_a_head_that_does_not_exist_is_named(name, cause, copy_run, refused):
    assert cause in refused("decode", copy_run, "1", "--without-head", name)


def test_a_model_without_cross_attention_can_be_inspected(cli):
    parts = sets("model.pointer=true", "model.cross_attention=false", "model.window=1")
    cli("train", *sets(*QUICK), *parts, "--out", "run")
    for command in ("explain", "inspect-attention", "inspect-masks", "report"):
        assert cli(command, "run", "1 2").out
    assert cli("decode", "run", "1 2", "--trace").out and cli("inspect-model", "run").out
    assert cli("inspect-masks", "run", "--verify", *JSON).json["passed"]


def test_it_shows_in_a_notebook_and_can_be_pickled(copy_run):
    found = load(copy_run).explain(TEXT)
    assert "Switch a head off" in found._repr_html_()
    assert pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize(
    "call",
    [
        ["explain", TEXT],
        ["decode", "3 1 4", "--trace"],
        ["inspect-model"],
        ["inspect-model", "--positions"],
    ],
)
def test_it_fits_a_small_terminal(call, copy_run, cli):
    lines = cli(call[0], copy_run, *call[1:]).out.splitlines()
    assert len(lines) <= 23 and max(map(len, lines)) <= 80
