"""Several recipes on the same folds, of which the best is kept."""

import signal
from pathlib import Path
from random import Random
from unittest import mock

import pytest
from corpora import NOUNS, config_for, invented, names, sentences
from helpers import JSON, at_step, record_of, same_bytes, sets, write_tsv

from transformer_cli import load, train
from transformer_cli.config.recipe import read_recipe
from transformer_cli.evaluation.choice import Mark, is_clearly_behind, winners_luck
from transformer_cli.runs.planning import plan_new
from transformer_cli.training import choosing

KINDS = {"fruit": ["apple", "mango", "cherry"], "tool": ["hammer", "wrench"], "pet": ["puppy"]}
SHORT = ["train.steps=20", "train.threads=1"]
TWO = sets(*SHORT, "train.candidates=[pointer, labels]")


def categories(count, seed=0):
    random = Random(seed)
    kinds = random.choices([*KINDS], k=count)
    return [(f"{invented(random, 4)} {random.choice(KINDS[kind])}", kind) for kind in kinds]


def candidates_for(pairs, *settings):
    plan = plan_new(read_recipe(config_for(pairs), settings), None)
    return [each.data.candidate for each in (plan, *plan.rivals)]


@pytest.fixture(scope="session")
def chosen_run(made_once, cli):
    """The pointer goes first, and loses."""

    def make():
        write_tsv("kinds.tsv", categories(24))
        cli("train", "kinds.tsv", *TWO)

    return made_once(make, "chosen") / "runs" / "kinds"


def test_the_likeliest_recipe_goes_first():
    assert candidates_for(names(20)) == ["pointer", "labels", "pointer-no-hallucination", "plain"]
    assert candidates_for(categories(60))[0] == "labels"
    assert candidates_for(names(1000)) == ["pointer", "labels", "plain"]


def test_auto_tries_one_where_the_user_or_the_data_has_chosen():
    assert candidates_for(names(20), "model.d_model=32") == ["pointer"]
    assert candidates_for(names(20), "task.held_out=false") == ["pointer"]
    assert candidates_for(sentences(200)) == ["plain"]
    assert candidates_for(names(20), "train.candidates=plain") == ["plain"]


def test_all_candidates_have_the_same_folds():
    plan = plan_new(read_recipe(config_for(names(100))), None)
    assert plan.data.config.train.folds == 8
    assert all(rival.data.scored == plan.data.scored for rival in plan.rivals)


def test_a_first_candidate_that_is_right_is_the_only_one(names_run):
    [only] = record_of(names_run)["result"]["candidates"]
    assert (only["name"], only["kept"], only["exact_match"]) == ("pointer", True, 0.95)


def test_the_winner_takes_the_folder_and_is_an_ordinary_run(chosen_run, cli, monkeypatch):
    summary = cli("train", "--resume", chosen_run, *JSON).json
    pointer, labels = summary["candidates"]
    assert labels["kept"] and not pointer["kept"] and labels["loss"] < pointer["loss"]
    assert summary["exact_match"] == pytest.approx(labels["exact_match"] - summary["winners_luck"])
    assert summary["baselines"]["nearest"] > 0.5
    assert "kept" in cli("train", "--resume", chosen_run).out

    monkeypatch.chdir(chosen_run.parent.parent)
    assert cli("decode", "kinds.tsv", "a WRENCH", *JSON).json["output"] == "tool"
    assert cli("evaluate", "kinds.tsv", *JSON).json["exact_match"] == labels["exact_match"]


def test_a_model_of_labels_invents_none(chosen_run):
    model, texts = load(chosen_run), [*NOUNS, "Ω ∑", "7"]
    for options in ({}, {"beam": 3}, {"temperature": 5, "seed": 0}):
        assert {result.output for result in model.decode(texts, **options)} <= {*KINDS, ""}
    assert model.decode(["Ω ∑"])[0].unusual


def test_no_export_lists_rare_trigrams(chosen_run, refused):
    assert "fewer than three" in refused("export", chosen_run, "--member", 0, "--to", "out")


def test_a_rival_that_stays_is_as_if_it_had_trained_alone(chosen_run, cli, monkeypatch):
    write_tsv("kinds.tsv", categories(24))
    cli("train", "kinds.tsv", "--out", "alone", *sets(*SHORT, "train.candidates=labels"))
    assert same_bytes(chosen_run, "alone")

    monkeypatch.setattr(choosing, "FEWEST_EARLY_STEPS", 1)
    monkeypatch.setattr(choosing, "HOPELESS", 0)
    paused = train(categories(24), {"train.steps": 20, "train.candidates": ["pointer", "labels"]})
    sources = [source for source, _ in categories(5, seed=1)]
    logprobs = [[r.logprob for r in model.decode(sources)] for model in (paused, load("alone"))]
    assert logprobs[0] == pytest.approx(logprobs[1], abs=1e-5)


def test_a_rival_that_diverges_leaves_the_leader_its_result(cli):
    def spoil_the_rival(trainer):
        if trainer.data.candidate == "labels":
            trainer.parameters.weights.fill_(float("nan"))

    write_tsv("kinds.tsv", categories(24))
    settings = sets("train.steps=4", "train.threads=1", "train.candidates=[pointer, labels]")
    with at_step(2, spoil_the_rival):
        result = cli("train", "kinds.tsv", *settings, *JSON)
    assert [candidate["name"] for candidate in result.json["candidates"]] == ["pointer"]
    assert "labels diverged" in result.err


def test_a_stop_among_the_rivals_resumes_to_the_same_weights(chosen_run, cli):
    def stop_the_rival(trainer):
        if trainer.data.candidate == "labels":
            signal.raise_signal(signal.SIGINT)

    write_tsv("kinds.tsv", categories(24))
    with at_step(5, stop_the_rival):
        stopped = cli("train", "kinds.tsv", "--out", "run", *TWO, status=130)
    assert "while trying labels" in stopped.err and not record_of("run")["result"]
    cli("train", "--resume", "run")
    assert same_bytes(chosen_run, "run") and not record_of("run")["rivals"]


def test_a_hopeless_rival_is_dropped_after_two_members():
    overrides = {"train.steps": 20, "train.candidates": ["labels", "pointer"], "train.threads": 1}
    with mock.patch.object(choosing, "GOOD_ENOUGH", 2):
        _, pointer = train(categories(24), overrides).translator.result.candidates
    assert pointer.dropped_early and pointer.examples == 12


def marks(rights):
    return [Mark(right, right, [[-9.0 * (not right)]]) for right in rights]


def test_choosing_among_equals_is_all_luck():
    random, reported, raw = Random(0), [], []
    for _ in range(200):
        equals = [[random.random() < 0.5 for _ in range(20)] for _ in range(4)]
        raw.append(max(map(sum, equals)) / 20)
        reported.append(raw[-1] - winners_luck([*map(marks, equals)]))
    assert sum(raw) / 200 > 0.6
    assert sum(reported) / 200 == pytest.approx(0.5, abs=0.03)


def test_a_sure_choice_loses_nothing():
    best, worst = marks([True] * 18 + [False] * 2), marks([False] * 20)
    assert winners_luck([worst, best]) == 0
    assert is_clearly_behind(worst, best) and not is_clearly_behind(best, best)


def test_a_poor_model_of_words_suggests_a_pretrained_one_and_downloads_nothing(cli):
    write_tsv("words.tsv", names(12))
    write_tsv("digits.tsv", [(str(n * 7919), str(n * 31)) for n in range(1, 13)])
    poor = sets("train.steps=2", "train.candidates=plain", "train.threads=1")
    said = cli("train", "words.tsv", *poor).err
    assert "310 MB" in said and "train words.tsv --set train.steps=2" in said
    assert "--try hf:google/flan-t5-small" in said
    assert "--try" not in cli("train", "digits.tsv", *poor).err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--try", "flan"], "Only a pretrained model"),
        (sets("train.candidates=[pointer, lables]"), "'lables' is no candidate"),
        (sets("train.candidates=[pointer, plain]", "task.held_out=false"), "needs held-out rows"),
    ],
)
def test_a_choice_that_cannot_be_made_is_refused(refused, options, cause):
    write_tsv("names.tsv", names(20))
    assert cause in refused("train", "names.tsv", *options) and not Path("runs").exists()
