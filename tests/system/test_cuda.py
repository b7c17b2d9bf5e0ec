import pytest
import torch
from helpers import CPU, QUICK, SCHEMES, largest_difference, random_model, sets, text_task

from transformer_cli import load
from transformer_cli.data.batches import make_batch
from transformer_cli.text.pairs import Pair

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

PAIRS = [Pair([4, 5, 6, 7], [8]), Pair([9], [10, 11, 4])]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_model_agrees_with_the_cpu(scheme):
    model, outputs = random_model(positions=scheme), []
    for device in (CPU, torch.device("cuda")):
        b = make_batch(PAIRS, device)
        outputs.append(model.to(device)(b.source, b.target, b.source_mask, b.target_mask).cpu())
    assert torch.allclose(*outputs, atol=1e-4)


@pytest.mark.parametrize("bf16", [False, True])
def test_a_row_of_padding_makes_no_nan(bf16):
    model, b = random_model().cuda().train(), make_batch(PAIRS, torch.device("cuda"))
    b.source_mask[1] = b.target_mask[1] = False
    with torch.autocast("cuda", torch.bfloat16, enabled=bf16):
        model(b.source, b.target, b.source_mask, b.target_mask).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_copy_learns(precision, cli):
    summary = cli("train", "--set", f"train.precision={precision}", "--format", "json").json
    assert summary["device"] == "cuda:0" and summary["exact_match"] > 0.99
    assert cli("inspect-masks", "--verify", "--device", "cuda", "--format", "json").json["passed"]


@pytest.mark.parametrize("shortlist", [0, 20])
@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_run_moves_between_devices(first, second, shortlist, cli):
    train = ["train", text_task(), *sets(*QUICK, "model.dropout=0", f"train.shortlist={shortlist}")]
    for out, later in [("stays", first), ("moves", second)]:
        cli(*train, "--device", first, "--out", out)
        cli("train", "--resume", out, "--set", "train.steps=14", "--device", later)
    assert largest_difference("stays", "moves") < 1e-3
    for beam in (1, 3):
        [here], [there] = (load("moves", d).decode(["twelve"], beam=beam) for d in (first, second))
        assert here.output == there.output
        assert here.logprob == pytest.approx(there.logprob, abs=1e-3)
