import json
from pathlib import Path
from random import Random

import pytest
import torch
from helpers import (
    CPU,
    QUICK,
    SCHEMES,
    TINY,
    largest_difference,
    random_model,
    same_bytes,
    sets,
    text_task,
)
from torch.nn import functional

from transformer_cli import load
from transformer_cli.config.loading import load_config
from transformer_cli.config.schema import TrainConfig
from transformer_cli.synthetic import PUZZLES
from transformer_cli.tasks.batches import make_batch
from transformer_cli.tasks.data import training_data
from transformer_cli.tasks.examples import Pair
from transformer_cli.training import loss
from transformer_cli.training.learner import Learner
from transformer_cli.training.optimizer import ADAM_BETAS, ADAM_EPSILON, Optimizer, orthogonalize
from transformer_cli.training.parameters import FlatParameters
from transformer_cli.training.processes import Processes
from transformer_cli.training.schedule import rate_factor
from transformer_cli.training.validation import validate


def metrics(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def test_the_default_run_learns_to_copy(copy_run, cli):
    assert (
        cli("evaluate", copy_run, "--split", "test", "--format", "json").json["exact_match"]
        >= 0.999
    )
    assert load(copy_run).decode(["3 1 4"])[0].output == "3 1 4"


def test_relative_positions_reach_far_past_the_trained_lengths(cli):
    cli("train", "reverse-long")
    scores = cli(
        "evaluate", "reverse-long", "--lengths", "100,5", "--samples", 20, "--format", "json"
    )
    rows = [(b["max_length"], b["trained"], b["exact_match"]) for b in scores.json["by_length"]]
    assert rows == [(5, True, 1.0), (100, False, 1.0)]


def test_the_summary(cli):
    summary = cli("train", *sets(*QUICK), "--device", "cpu", "--format", "json").json
    expected = {"run": str(Path("runs/copy")), "steps": 12, "device": "cpu", "precision": "fp32"}
    assert expected.items() <= summary.items()
    assert summary["parameters"] == sum(p.numel() for p in load("copy").model.parameters())
    assert summary["train_seconds"] > 0
    assert [row["step"] for row in metrics("runs/copy")] == [5, 10, 12]
    assert summary["exact_match"] == metrics("runs/copy")[-1]["exact_match"]
    shown = cli("train", *sets(*QUICK))
    assert "expected" in shown.out and "transformer-cli decode runs/copy-2" in shown.out
    assert not set("\x1b\r") & set(shown.out + shown.err)


def test_the_seed_decides_the_weights(cli):
    for out, seed in [("a", 0), ("b", 0), ("c", 1)]:
        cli(
            "train",
            *sets(*QUICK, "model.dropout=0.1", f"seed={seed}"),
            "--out",
            out,
            "--device",
            "cpu",
        )
    assert same_bytes("a", "b")
    assert largest_difference("a", "c") > 0.01


@pytest.mark.parametrize(
    "setting",
    [
        *(f"model.positions={scheme}" for scheme in SCHEMES[1:]),
        "model.dropout=0.1",
        "model.inner_dropout=0.1",
        "model.quiet_start=false",
        "model.tie_embeddings=true",
        "train.optimizer=adamw",
        "train.lr=0.001",
        "train.muon_lr=0.001",
        "train.muon_momentum=0.1",
        "train.schedule=inverse_sqrt",
        "train.warmup_steps=0",
        "train.weight_decay=0.7",
        "train.label_smoothing=0.3",
        "train.clip_norm=0.001",
        "train.average_decay=0.9",
        "train.precision=bf16",
    ],
)
def test_every_setting_has_an_effect(setting, cli):
    base, changed = (
        cli("train", *sets(*QUICK, "train.steps=4", *more), "--format", "json").json["loss"]
        for more in ([], [setting])
    )
    assert base != changed and changed < 4


@pytest.mark.parametrize("text", [False, True])
def test_accumulation_gives_the_update_of_one_large_batch(text, cli):
    config = text_task() if text else "copy"
    for pieces in (1, 4, 20):
        options = sets(*QUICK, "train.steps=4", "model.dropout=0", f"train.accumulation={pieces}")
        cli("train", config, *options, "--out", pieces)
    assert max(largest_difference("1", "4"), largest_difference("1", "20")) < 1e-4


def test_early_stopping_keeps_the_best_weights(cli):
    options = ["train.epochs=200", "train.best_by=loss", "train.patience=2", "train.batch_size=8"]
    summary = cli("train", text_task(), *sets(*TINY, *options), "--format", "json").json
    rows = metrics("runs/text")
    assert summary["stopped_early"]
    assert min(rows, key=lambda row: row["loss"]) == rows[-3]
    assert (summary["kept_step"], summary["loss"]) == (rows[-3]["step"], rows[-3]["loss"])
    stored = load("runs/text", "cpu")
    learner = Learner(stored.config, training_data(stored.config), Processes("cpu"), "fp32")
    for name, tensor in learner.parameters.by_name(learner.candidate).items():
        tensor.copy_(stored.model.get_parameter(name).detach())
    assert validate(learner).loss == pytest.approx(summary["loss"], abs=1e-4)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_and_its_gradients_equal_torchs(smoothing, monkeypatch):
    monkeypatch.setattr(loss, "CPU_LOGITS", 1)
    model, random = random_model(tie_embeddings=True), Random(0)
    pairs = [
        Pair(*(random.choices(range(4, 12), k=random.randint(1, 9)) for _ in "st"))
        for _ in range(40)
    ]
    batch = make_batch(pairs, CPU)
    log_probs = model(batch.source, batch.target, batch.source_mask, batch.target_mask)
    real = torch.cat(
        [row[: len(pair.target) + 1] for row, pair in zip(log_probs, pairs, strict=True)]
    )
    labels = torch.tensor([token for pair in pairs for token in [*pair.target, 2]])
    expected = functional.cross_entropy(real, labels, label_smoothing=smoothing)
    ours = loss.summed_loss(model, batch, smoothing) / len(labels)
    assert ours.item() == pytest.approx(expected.item(), rel=1e-5)
    gradients = (torch.autograd.grad(value, list(model.parameters())) for value in (ours, expected))
    for one, other in zip(*gradients, strict=True):
        assert torch.allclose(one, other, atol=1e-5)


@pytest.mark.parametrize(("name", "tolerance"), [("adamw", 1e-6), ("muon", 1e-3)])
def test_the_optimizers_equal_torchs(name, tolerance):
    """torch's Muon works in bf16, so it agrees only that closely."""
    ours, theirs = random_model(), random_model()
    train = TrainConfig(optimizer=name, lr=0.01, muon_lr=0.02, weight_decay=0.1, clip_norm=1.0)
    optimizer = Optimizer(FlatParameters(ours), train, torch.float32)
    named = dict(theirs.named_parameters())
    hidden = [n for n, p in named.items() if name == "muon" and p.dim() == 2 and ".layers." in n]
    groups = [
        {"params": [p], "weight_decay": 0.1 * (p.dim() == 2)}
        for n, p in named.items()
        if n not in hidden
    ]
    references = [torch.optim.AdamW(groups, 0.01, ADAM_BETAS, ADAM_EPSILON)]
    if hidden:
        references.append(
            torch.optim.Muon([named[n] for n in hidden], 0.02, 0.1, train.muon_momentum)
        )
    torch.manual_seed(0)
    for step in (1, 2, 3):
        for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            other.grad = one.grad.normal_().clone()
        optimizer.step(step, 1.0)
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        for reference in references:
            reference.step()
    for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert torch.allclose(one, other, atol=tolerance)


@pytest.mark.parametrize("shape", [(3, 16, 48), (3, 48, 16)])
def test_orthogonalize_evens_out_singular_values(shape):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalize(torch.randn(shape) * 50, torch.float32))
    assert values.min() > 0.6 and values.max() < 1.3
    assert not orthogonalize(torch.zeros(shape), torch.float32).any()


def test_schedules():
    linear = TrainConfig(warmup_steps=2)
    assert [rate_factor(linear, step, 5) for step in range(1, 6)] == [0.5, 1, 0.75, 0.5, 0.25]
    paper = TrainConfig(schedule="inverse_sqrt", warmup_steps=4000)
    for step in (1, 4000, 9000):
        expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
        assert (512 * 4000) ** -0.5 * rate_factor(paper, step, 10_000) == pytest.approx(expected)


def test_generated_batches_vary_and_follow_seed_and_step():
    data, other = (training_data(load_config("reverse", [f"seed={seed}"])) for seed in (0, 1))
    assert data.batch(3) == data.batch(3)
    assert data.batch(4) != data.batch(3) != other.batch(3)
    assert {len(pair.source) for step in (1, 2, 3) for pair in data.batch(step)} == set(
        range(1, 11)
    )
    assert all(pair.target == pair.source[::-1] for pair in data.batch(1))


@pytest.mark.parametrize(
    ("task", "source", "answer"),
    [("sort", "10 9 2 9", "2 9 9 10"), ("add", "9 5 + 7", "1 0 2"), ("add", "0 + 0", "0")],
)
def test_puzzles(task, source, answer):
    puzzle = PUZZLES[task](12)
    assert puzzle.solve(source.split()) == answer.split()
    assert [puzzle.length(puzzle.draw(Random(n), n)) for n in range(1, 9)] == list(range(1, 9))
