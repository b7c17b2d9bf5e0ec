"""What `auto` makes of a corpus."""

from itertools import pairwise

import pytest
from corpora import (
    config_for,
    dates,
    inflections,
    names,
    preprocessor_for,
    pronunciations,
    sentences,
)
from helpers import JSON, QUICK, data_of, number_pairs, same_bytes, sets, stopped_after

from transformer_cli import load
from transformer_cli.config.settings import settings_of


@pytest.mark.parametrize(
    ("pairs", "kinds"),
    [
        (pronunciations(800), ("char", "word")),
        (pronunciations(800, [chr(0xAC00 + 7 * n) for n in range(900)]), ("nfd", "word")),
        (pronunciations(300) * 3, ("char", "word")),
        (
            [(f"{w} V PST {n} SG", w + "ed"[:n]) for w, _ in pronunciations(200) for n in (1, 2)],
            ("char", "char"),
        ),
        (
            [(source, "yes" if "dog" in source else "no") for source, _ in sentences(800)],
            ("bpe", "word"),
        ),
        (dates(800), ("char", "char")),
        (sentences(800), ("bpe", "bpe")),
    ],
)
def test_each_side_gets_the_tokens_that_suit_it(pairs, kinds):
    preprocessor = preprocessor_for(pairs)
    assert (preprocessor.source.kind, preprocessor.target.kind) == kinds
    assert preprocessor.is_shared == (kinds[0] == kinds[1])


def test_the_dry_run_says_what_was_chosen_and_the_run_stores_it(cli):
    train = ["train", config_for(pronunciations(300)), *sets("model.heads=5", "train.steps=2")]
    chosen = cli(*train, "--dry-run", *JSON).json["chosen"]
    settings = {key: value for choice in chosen for key, value in choice["settings"].items()}
    assert all(choice["reason"] for choice in chosen) and "train.epochs" not in settings
    assert settings["task.target_tokenizer"] == "word" and settings["model.d_model"] % 10 == 0
    assert "symbols between spaces" in cli(*train, "--dry-run").out
    cli(*train)
    assert settings.items() <= settings_of(load("runs/mine").config).items()


def test_more_data_gets_a_larger_model_and_less_regularisation():
    small, large = (data_of(config_for(pronunciations(n))).config for n in (1000, 20_000))
    assert small.model.d_model < large.model.d_model
    assert small.train.weight_decay > large.train.weight_decay
    assert small.train.epochs > large.train.epochs


def test_a_given_tokenizer_wins(cli):
    options = ["task.tokenizer=bpe", "task.target_tokenizer=char"]
    preprocessor = data_of(config_for(pronunciations(300)), *options).preprocessor
    assert (preprocessor.source.kind, preprocessor.target.kind) == ("bpe", "char")


def test_a_word_list_gives_a_useful_model(cli):
    summary = cli(
        "train", config_for(pronunciations(800)), *sets("train.steps=400", "train.folds=1"), *JSON
    ).json
    assert summary["exact_match"] > 0.8 and summary["warning"] is None
    assert summary["wer"] < 0.1


@pytest.mark.parametrize("pairs", [pronunciations(300), sentences(600)], ids=["joined", "hidden"])
def test_made_pairs_are_the_same_on_resuming(pairs, cli):
    train = ["train", config_for(pairs), *sets(*QUICK), "--device", "cpu"]
    cli(*train, "--out", "whole")
    with stopped_after(4):
        cli(*train, "--out", "run", status=130)
    cli("train", "--resume", "run", "--device", "cpu")
    assert same_bytes("whole", "run")


def test_a_few_pairs_are_learned_and_not_validated(cli):
    result = cli("train", config_for(number_pairs(10)), *sets("train.folds=1"), *JSON)
    assert "No pairs are held out" in result.err
    assert (result.json["exact_match"], result.json["seen_in_training"]) == (1, 10)
    assert not result.json["stopped_early"]


def test_a_useless_model_says_so_and_names_the_cause(cli):
    pairs, train = (
        pronunciations(400),
        ["train", "mine.yaml", *sets(*QUICK, "train.steps=100", "train.folds=1")],
    )
    config_for(pairs)
    assert "task.tokenizer" in cli(*train, "--set", "task.tokenizer=word", *JSON).json["warning"]
    config_for([(a, b) for (a, _), (_, b) in pairwise(pairs)])
    message = cli(*train).err
    assert "learned nothing useful" in message and "aligned" in message
    assert "few" not in message


@pytest.mark.parametrize(
    ("pairs", "has_pointer"),
    [
        (names(20), True),
        ([(lemma, form) for lemma, form, _ in inflections(100)], True),
        ([(source, "yes" if "a" in source else "no") for source, _ in names(200)], False),
        (sentences(3000), False),
    ],
    ids=["rewrite", "inflection", "labels", "translation"],
)
def test_the_pointer_is_chosen_where_targets_draw_on_their_sources(pairs, has_pointer):
    assert data_of(config_for(pairs)).config.model.pointer == has_pointer


@pytest.mark.parametrize("name", ["copy", "reverse", "sort", "add", "numbers"])
def test_the_shipped_puzzles_stay_plain(name):
    config = data_of(name).config
    assert not config.model.pointer and not config.model.neighbours and config.train.folds == 1
