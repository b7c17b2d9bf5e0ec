"""What `auto` makes of a corpus."""

from itertools import pairwise
from types import SimpleNamespace

import pytest
from corpora import (
    config_for,
    dates,
    inflections,
    names,
    orders_in_messages,
    preprocessor_for,
    pronunciations,
    sentences,
    tags_of_names,
)
from helpers import JSON, QUICK, data_of, number_pairs, same_bytes, sets, stopped_after

from transformer_cli import load
from transformer_cli.config.settings import settings_of
from transformer_cli.results import Scores
from transformer_cli.tasks.auto_sizes import MOST_POINTER_CELLS
from transformer_cli.training.diagnosis import diagnose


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
            ("trigram", "label"),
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


@pytest.mark.parametrize(
    "pairs",
    [
        tags_of_names(20),
        [(source, target.lower()) for source, target in tags_of_names(20)],
        [(source, target[::2]) for source, target in tags_of_names(20)],
        orders_in_messages(20),
        orders_in_messages(20, words=70),
        [(a, f"Thank you for writing to us, we are sorry about it, {b}") for a, b in names(20)],
        [
            (f"{a} {['GET', 'POST'][n % 2]}", ["GET", "POST"][n % 2])
            for n, (a, _) in enumerate(names(20))
        ],
    ],
    ids=["prefixes", "in lower case", "initials", "long", "longer", "fixed text", "two values"],
)
def test_copying_is_never_turned_off_where_targets_copy(pairs):
    data = data_of(config_for(pairs))
    assert data.config.model.pointer and data.preprocessor.source.kind == "char"
    assert not data.dropped


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("model.pointer=false", "only to a pointer"), ("model.pointer=true", "which parts")],
)
def test_a_failure_to_copy_is_not_blamed_on_arithmetic(setting, cause):
    data = data_of(config_for(tags_of_names(20)), setting)
    scores = Scores(loss=3, exact_match=0, cer=1)
    assert cause in diagnose(
        SimpleNamespace(scores=scores, telling_scores=["cer"], steps=130), data
    )


def test_long_pairs_get_more_steps_and_batches_that_fit_in_memory():
    long_pairs = [(source, source.upper()) for source, _ in orders_in_messages(20, words=30)]
    short, long = (data_of(config_for(pairs)) for pairs in (names(20), long_pairs))
    cells = sum(len(pair.source) * len(pair.target) for pair in long.batches(0)(1))
    assert long.steps > 2 * short.steps and cells < 1.3 * MOST_POINTER_CELLS


@pytest.mark.parametrize("labels", [("yes", "no"), ("A", "B")])
@pytest.mark.parametrize("count", [200, 5200])
def test_a_label_that_one_row_has_is_in_no_vocabulary(labels, count):
    pairs = [(source, labels["a" in source]) for source, _ in pronunciations(count)]
    assert preprocessor_for(pairs).target.kind == "label"
    pairs[-1] = ("abcabcab", "Xylqavor")  # of many rows, no sample has the last
    preprocessor = preprocessor_for(pairs)
    assert "Xylqavor" not in str(preprocessor.stored())
    assert preprocessor.target.decode(preprocessor.target.encode("Xylqavor")) == "Xylqavor"


@pytest.mark.parametrize("name", ["copy", "reverse", "sort", "add", "numbers"])
def test_the_shipped_puzzles_stay_plain(name):
    config = data_of(name).config
    assert not config.model.pointer and not config.model.neighbours and config.train.folds == 1
