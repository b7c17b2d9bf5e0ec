from pathlib import Path
from random import Random

import pytest
import torch
from helpers import (
    ABLATIONS,
    CPU,
    QUICK,
    SCHEMES,
    TINY,
    data_of,
    largest_difference,
    metrics_of,
    random_model,
    same_bytes,
    sets,
    text_task,
    trainer_of,
)

from transformer_cli import load
from transformer_cli.config.schema import TrainConfig
from transformer_cli.data.batches import make_batch
from transformer_cli.results import Scores
from transformer_cli.tasks.puzzles import PUZZLES
from transformer_cli.text.pairs import Pair
from transformer_cli.training.loss import summed_loss
from transformer_cli.training.optimizer import (
    ADAM_BETAS,
    ADAM_EPSILON,
    Optimizer,
    orthogonalize,
    parameter_groups,
)
from transformer_cli.training.parameters import FlatParameters
from transformer_cli.training.schedule import rate_factor
from transformer_cli.training.validation import Validator, is_better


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
    assert [row["step"] for row in metrics_of("runs/copy")] == [5, 10, 12]
    assert summary["exact_match"] == metrics_of("runs/copy")[-1]["exact_match"]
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
        *ABLATIONS,
        "train.optimizer=adamw",
        "train.lr=0.001",
        "train.muon_lr=0.001",
        "train.muon_momentum=0.1",
        "train.muon_iterations=2",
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
    rows = metrics_of("runs/text")
    assert summary["stopped_early"]
    assert min(rows, key=lambda row: row["loss"]) == rows[-3]
    assert (summary["kept_step"], summary["loss"]) == (rows[-3]["step"], rows[-3]["loss"])
    stored = load("runs/text", "cpu")
    trainer = trainer_of("runs/text/config.yaml")
    trainer.model.load_state_dict(stored.model.state_dict())
    trainer.candidate.copy_(trainer.parameters.weights)
    assert Validator(trainer).validate()[0].loss == pytest.approx(summary["loss"], abs=1e-4)


def test_the_plain_loss_is_the_mean_surprise_at_each_next_token():
    model, pairs = random_model(), [Pair([4, 5], [6, 7, 8]), Pair([9], [10])]
    batch = make_batch(pairs, CPU)
    log_probs = model(*batch.inputs)
    expected = -log_probs[0, range(4), [6, 7, 8, 2]].sum() - log_probs[1, range(2), [10, 2]].sum()
    assert summed_loss(model, batch).item() == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_a_frozen_parameter_stays_bit_for_bit(optimizer):
    options = ["train.weight_decay=0.5", "train.average_decay=0.9", f"train.optimizer={optimizer}"]
    trainer = trainer_of("copy", *QUICK, *options)
    names = ["encoder.embeddings.table.weight", "decoder.layers.0.self_attention.key.weight"]
    names += ["decoder.norm.bias"]
    trainer.step(1)  # so that each has momentum
    for name in names:
        trainer.model.get_parameter(name).requires_grad_(False)
    before = {name: value.clone() for name, value in trainer.model.state_dict().items()}
    for step in (2, 3, 4):
        trainer.step(step)
    after = trainer.model.state_dict()
    assert {name for name in before if before[name].equal(after[name])} == set(names)


@pytest.mark.parametrize("set_to_none", [True, False])
def test_zero_grad_does_no_harm(set_to_none):
    plain, zeroed, by_hand = (trainer_of("copy", *QUICK) for _ in range(3))
    for step in (1, 2, 3):
        _, tokens = plain.step(step)
        zeroed.model.zero_grad(set_to_none)
        zeroed.step(step)
        by_hand.model.zero_grad(set_to_none)
        batch = make_batch(by_hand.data.batches(0)(step), CPU)
        (by_hand.loss(by_hand.model, batch) / tokens).backward()
        by_hand.optimizer.step(step, rate_factor(by_hand.train, step, 12))
    assert plain.parameters.weights.equal(zeroed.parameters.weights)
    assert torch.allclose(plain.parameters.weights, by_hand.parameters.weights, atol=1e-5)


@pytest.mark.parametrize(("name", "tolerance"), [("adamw", 1e-6), ("muon", 1e-3)])
def test_the_optimizers_equal_torchs(name, tolerance):
    """torch's Muon works in bf16, so it agrees only that closely."""
    ours, theirs = random_model(), random_model()
    train = TrainConfig(optimizer=name, lr=0.01, muon_lr=0.02, weight_decay=0.1, clip_norm=1.0)
    optimizer = Optimizer(FlatParameters(parameter_groups(ours)), train, torch.float32)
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
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        optimizer.step(step, 1.0)
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        for reference in references:
            reference.step()
    for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert torch.allclose(one, other, atol=tolerance)


@pytest.mark.parametrize("shape", [(3, 16, 48), (3, 48, 16)])
def test_orthogonalize_evens_out_singular_values(shape):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalize(torch.randn(shape) * 50, 5, torch.float32))
    assert values.min() > 0.6 and values.max() < 1.3
    assert not orthogonalize(torch.zeros(shape), 5, torch.float32).any()


def test_schedules():
    linear = TrainConfig(warmup_steps=2)
    assert [rate_factor(linear, step, 5) for step in range(1, 6)] == [0.5, 1, 0.75, 0.5, 0.25]
    paper = TrainConfig(schedule="inverse_sqrt", warmup_steps=4000)
    for step in (1, 4000, 9000):
        expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
        assert (512 * 4000) ** -0.5 * rate_factor(paper, step, 10_000) == pytest.approx(expected)


def test_generated_batches_vary_and_follow_seed_and_step():
    data, other = (data_of("reverse", f"seed={seed}") for seed in (0, 1))
    assert data.batches(0)(3) == data.batches(0)(3)
    assert data.batches(0)(4) != data.batches(0)(3) != other.batches(0)(3)
    assert {len(pair.source) for step in (1, 2, 3) for pair in data.batches(0)(step)} == set(
        range(1, 11)
    )
    assert all(pair.target == pair.source[::-1] for pair in data.batches(0)(1))


@pytest.mark.parametrize(
    ("task", "source", "answer"),
    [("sort", "10 9 2 9", "2 9 9 10"), ("add", "9 5 + 7", "1 0 2"), ("add", "0 + 0", "0")],
)
def test_puzzles(task, source, answer):
    puzzle = PUZZLES[task](12)
    assert puzzle.solve(source.split()) == answer.split()
    assert [puzzle.length(puzzle.draw(Random(n), n)) for n in range(1, 9)] == list(range(1, 9))


@pytest.mark.parametrize(
    ("exact_match", "loss", "wins"),
    [(0.6, 9, True), (0.5, 0.9, True), (0.5, 1, False), (0.5, 2, False)],
)
def test_at_an_equal_score_the_lower_loss_is_kept(exact_match, loss, wins):
    new, kept = Scores(loss=loss, exact_match=exact_match), Scores(loss=1, exact_match=0.5)
    assert is_better(new, kept, "exact_match") == wins
