"""The model with a part moved or taken out, and snapshots of it learning."""

import pytest
import torch
from helpers import ABLATIONS, CPU, JSON, QUICK, nearly, random_model, sets, snapshot, stopped_after

from transformer_cli import load
from transformer_cli.data.batches import make_batch
from transformer_cli.inspection.recording import watch_forward
from transformer_cli.text.pairs import Pair

TRAIN = ["train", *sets(*QUICK, "model.decoder_layers=2", "model.quiet_start=false")]


@pytest.mark.parametrize("setting", [*ABLATIONS, "model.norm=post model.residuals=false"])
def test_every_command_runs_an_ablation_and_decoding_is_the_textbook_loop(setting, cli):
    cli(*TRAIN, *sets(*setting.split()), "--out", "run")
    for beam in (1, 3):
        call = ["decode", "run", "1 2 3", "4", "5 " * 70, "--beam", beam, "--max-length", 9, *JSON]
        for row, other in zip(cli(*call).lines, cli(*call, "--no-cache").lines, strict=True):
            assert row == nearly(other)
    verified = cli("inspect-masks", "run", "--verify", *JSON, status=int("mask" in setting))
    assert verified.json["passed"] == ("mask" not in setting)
    assert "layer 1" in cli("inspect-attention", "run", "1 2").out
    parts = cli("inspect-model", "run", *JSON).json["parts"]
    assert ("encoder layer norms" in parts) == (setting != "model.norm=none")
    assert "the decoder reads" in cli("decode", "run", "1 2", "--trace", "--max-length", 2).out


def test_the_masks_shown_are_those_really_used(cli):
    call = ["inspect-masks", "copy", "7", "7 8", "--set"]
    assert cli(*call, "model.causal_mask=false", *JSON).json["decoder"][0] == [[1, 1, 0]] * 3
    assert cli(*call, "model.padding_mask=false", *JSON).json["cross"][0] == [[1, 1, 1]] * 3
    assert "hides nothing" in cli(*call, "model.padding_mask=false").out


def test_the_scalings_are_what_their_keys_remove():
    model = random_model(scale_attention=False, scale_embeddings=False, positions="none")
    call = watch_forward(model, make_batch([Pair([4, 5, 6], [7])], CPU))["encoder"][0]
    assert torch.allclose(call.weights, (call.query @ call.key.mT).softmax(-1), atol=1e-5)
    embeddings = model.decoder.embeddings
    assert embeddings(torch.tensor([[7]]), torch.tensor([0]))[0, 0].equal(
        embeddings.table.weight[7]
    )


def test_without_a_causal_mask_the_summary_shows_the_gap(cli):
    assert "teacher-forced loss" in cli(*TRAIN, "--set", "model.causal_mask=false").out
    assert "teacher-forced loss" not in cli(*TRAIN).out


def test_snapshots_run_from_the_fresh_weights_to_the_last(cli, refused):
    train = [*TRAIN, "--set", "train.snapshots=4", "--device", "cpu"]
    cli(*train, "--out", "whole")
    with stopped_after(5):
        cli(*train, "--out", "run", status=130)
    cli(*train, "--out", "run")
    whole, resumed = (
        {p.name: c for p, c in snapshot(f"{r}/snapshots").items()} for r in ("whole", "run")
    )
    assert whole == resumed and len(whole) == 4
    call = ["inspect-attention", "run", "1 2", *JSON]
    assert cli(*call, "--step", 0).json == cli(*call, "--untrained").json
    assert cli(*call, "--step", 12).json == cli(*call).json != cli(*call, "--step", 4).json
    assert load("run", step=4).attention("1 2").cross == cli(*call, "--step", 4).json["cross"]
    assert "0, 4, 8, 12, not 5" in refused(*call, "--step", 5)
    assert "not both" in refused(*call, "--step", 4, "--untrained")


def test_a_run_without_snapshots_says_how_to_get_them(copy_run, refused):
    assert "train.snapshots" in refused("decode", copy_run, "1", "--step", 0)
