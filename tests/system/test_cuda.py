"""On a real GPU. Most tests do one thing there and on the CPU, and compare."""

import csv
from pathlib import Path

import pytest
import torch
from corpora import names
from helpers import (
    CPU,
    JSON,
    QUICK,
    SCHEMES,
    largest_difference,
    metrics_of,
    number_pairs,
    random_model,
    randomized,
    sets,
    stopped_after,
    text_task,
    write_tsv,
)

from transformer_cli import load, train
from transformer_cli.data.batches import make_batch
from transformer_cli.data.lengths import Lengths
from transformer_cli.text.pairs import Pair

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

PAIRS = [Pair([4, 5, 6, 7], [8]), Pair([9], [10, 11, 4])]
DEVICES = ["cpu", "cuda"]
ON_GPU = ["--device", "cuda", *JSON]
NO_NOISE = ["model.dropout=0", "model.token_dropout=0"]  # the devices draw other random numbers
NEW_NAMES = names(30, seed=1)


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
    summary = cli("train", "--set", f"train.precision={precision}", *ON_GPU).json
    assert summary["device"] == "cuda:0" and summary["exact_match"] > 0.99
    assert cli("inspect-masks", "--verify", *ON_GPU).json["passed"]


@pytest.mark.parametrize("shortlist", [0, 20])
@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_run_moves_between_devices(first, second, shortlist, cli):
    settings = sets(*QUICK, *NO_NOISE, f"train.shortlist={shortlist}", "model.pointer=false")
    for out, later in [("stays", first), ("moves", second)]:
        cli("train", text_task(), *settings, "--device", first, "--out", out)
        cli("train", "--resume", out, "--set", "train.steps=14", "--device", later)
    assert largest_difference("stays", "moves") < 1e-3
    for beam in (1, 3):
        [here], [there] = (load("moves", d).decode(["twelve"], beam=beam) for d in (first, second))
        assert here.output == there.output
        assert here.logprob == pytest.approx(there.logprob, abs=1e-3)


@pytest.mark.parametrize(
    "ensemble",
    [["train.folds=2"], ["train.members=2", "train.threads=2", "model.pointer_states=2"]],
    ids=["folds", "members"],
)
def test_pointers_train_as_on_the_cpu(ensemble, cli):
    write_tsv("names.tsv", names(12))
    settings = sets(*QUICK, *NO_NOISE, *ensemble, "model.pointer=true")
    for device in DEVICES:
        cli("train", "names.tsv", *settings, "--device", device, "--out", device)
    assert largest_difference(*DEVICES) < 1e-3
    losses = [[row["loss"] for row in metrics_of(device)] for device in DEVICES]
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


def test_a_stopped_run_goes_on_with_the_same_dropout(cli):
    command = ["train", *sets(*QUICK, "model.dropout=0.2", "train.members=2"), *ON_GPU]
    cli(*command, "--out", "unbroken")
    with stopped_after(7):
        cli(*command, "--out", "stopped", status=130)
    cli("train", "--resume", "stopped", *ON_GPU)
    assert largest_difference("unbroken", "stopped") < 1e-4


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_pointers_learn_in_memory(precision):
    model = train(names(20), {"train.folds": 2, "train.precision": precision}, device="cuda")
    assert model.device.type == "cuda" and model.run is None
    sources, answers = zip(*NEW_NAMES, strict=True)
    assert model.evaluate(sources=sources, references=answers).exact_match >= 0.8
    model.save("saved")
    outputs = [[line.output for line in m.decode(sources)] for m in (model, load("saved", "cpu"))]
    assert outputs[0] == outputs[1]


def test_fill(cli):
    Path("list.csv").write_text(
        "name,citation\n"
        + "".join(f'{name},"{citation}"\n' for name, citation in names(20))
        + "".join(f"{name},\n" for name, _ in NEW_NAMES)
    )
    cli("fill", "list.csv", *sets("train.folds=2"), *ON_GPU)
    rows = csv.DictReader(Path("list-filled.csv").read_text().splitlines())
    filled = {(row["name"], row["output"]) for row in rows}
    assert len(filled & set(NEW_NAMES)) >= 0.8 * len(NEW_NAMES)


def assert_near(one, other):
    """Two values of JSON."""
    if isinstance(one, dict):
        assert one.keys() == other.keys()
        one, other = list(one.values()), list(other.values())
    if isinstance(one, list):
        for pair in zip(one, other, strict=True):
            assert_near(*pair)
    else:
        assert one == (pytest.approx(other, rel=1e-3, abs=1e-3) if type(one) is float else other)


@pytest.fixture(params=["text_run", "names_run"])
def run_and_sources(request):
    """A plain model, and an ensemble of pointers."""
    pairs = number_pairs(6) if request.param == "text_run" else NEW_NAMES[:6]
    return request.getfixturevalue(request.param), [source for source, _ in pairs]


@pytest.mark.parametrize(
    "search",
    [
        "",
        "--beam 5",
        "--beam 4 --n-best 2",
        "--beam 2 --no-cache",
        "--temperature 1 --top-p 0.9 --seed 0",
    ],
)
def test_a_search_finds_what_it_does_on_the_cpu(search, run_and_sources, cli):
    run, sources = run_and_sources
    command = ["decode", run, *sources, *search.split(), *JSON]
    assert_near(*(cli(*command, "--device", device).lines for device in DEVICES))


def test_decoding_in_bf16_is_near_that_in_fp32(names_run):
    model, sources = load(names_run, "cuda"), [source for source, _ in NEW_NAMES[:6]]
    exact, rounded = (model.decode(sources, beam=3, bf16=bf16) for bf16 in (False, True))
    assert [line.output for line in rounded] == [line.output for line in exact]
    assert rounded[0].logprob != exact[0].logprob


@pytest.mark.parametrize(
    "command",
    [
        "decode --trace",
        "inspect-attention",
        "explain",
        "explain --without-head cross:0:1",
    ],
)
def test_an_inspection_shows_what_it_does_on_the_cpu(command, run_and_sources, cli):
    (run, sources), (name, *options) = run_and_sources, command.split()
    call = [name, run, sources[0], *options, *JSON]
    assert_near(*(cli(*call, "--device", device).lines for device in DEVICES))


def test_scores_masks_and_the_report(run_and_sources, cli):
    run, sources = run_and_sources
    here, there = (load(run, device).score(sources, sources[::-1]) for device in DEVICES)
    assert_near(*([line.token_logprobs for line in lines] for lines in (here, there)))
    assert cli("inspect-masks", run, "--verify", *ON_GPU).json["passed"]
    assert_near(*(cli("inspect-model", run, *JSON, "--device", device).json for device in DEVICES))
    cli("report", run, sources[0], *ON_GPU)
    assert sources[0] in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize("family", ["t5", "flan", "marian"])
def test_adapters_are_tuned_as_on_the_cpu(family, cli, monkeypatch):
    import tiny_models  # which is slow to import

    monkeypatch.setattr(Lengths, "output_limit", lambda *_: 5)  # a random model never stops
    Path("base").mkdir()
    randomized(getattr(tiny_models, f"make_{family}")(Path("base"))).save_pretrained("base")
    write_tsv("pairs.tsv", number_pairs(8))
    tune = ["train", "pairs.tsv", "--from", "base", *sets("train.steps=6", "train.folds=2")]
    for device in DEVICES:
        cli(*tune, "--device", device, "--out", device)
    cli(*tune, *sets("train.precision=bf16"), *ON_GPU, "--out", "bf16")
    here, there, rounded = ([row["loss"] for row in metrics_of(run)] for run in [*DEVICES, "bf16"])
    assert there[-1] < there[0] and there == pytest.approx(here, rel=1e-3)
    assert rounded[-1] < rounded[0] and rounded == pytest.approx(here, rel=0.05)
    for model in ("base", "cuda"):
        command = ["decode", model, "one", "twenty two", "--beam", 3, *JSON]
        assert_near(*(cli(*command, "--device", device).lines for device in DEVICES))
