"""`(blank)` teaches that the right answer is nothing. An empty cell is only not filled in yet."""

from dataclasses import replace
from pathlib import Path

import pytest
from corpora import names, pronunciations, sentences
from helpers import JSON, ROOT, TINY, data_of, write_tsv

from transformer_cli import load, train
from transformer_cli.errors import InputError

ROWS = [("ab 1", "1"), ("cd", "(blank)"), ("ef", " (Blank) "), ("gh", ""), ("ij 2", "-")]


def targets(data):
    return [row.target for row in data.task.corpus.training]


def test_it_is_an_empty_target_and_an_empty_cell_is_no_target():
    write_tsv("a.tsv", ROWS)
    data = data_of("a.tsv", "task.valid=a.tsv")
    assert targets(data) == ["1", "", "", "-"] and data.pairs[1].target == []
    assert data.task.examples("valid")[1].references == [""]
    assert not data.dropped and data.notes == [
        "1 row has no answer yet, first on line 4 of a.tsv. "
        "Where the right answer is nothing, write (blank)."
    ]
    assert targets(data_of("a.tsv", "task.blank=-")) == ["1", "(blank)", "(Blank)", ""]


def test_some_answer_must_have_text():
    write_tsv("a.tsv", ROWS[1:4])
    with pytest.raises(InputError, match="no pair with text on both sides"):
        data_of("a.tsv")


@pytest.mark.parametrize("pairs", [names(20), pronunciations(60), sentences(60)])
def test_empty_answers_do_not_change_how_the_others_are_read(pairs):
    write_tsv("all.tsv", pairs)
    write_tsv("more.tsv", [*pairs, *((f"{source}s", "(blank)") for source, _ in pairs * 2)])
    one, other = data_of("all.tsv").config, data_of("more.tsv").config
    assert one.task.target_tokenizer == other.task.target_tokenizer
    assert one.model.pointer == other.model.pointer


def test_an_earlier_release_learned_it_as_text():
    write_tsv("a.tsv", ROWS)
    stored = load(ROOT / "tests/stored/format-2/words").config.task
    task = data_of("a.tsv").task
    task = replace(task, config=task.config.model_copy(update={"blank": stored.blank}))
    assert task.corpus.training[1].target == "(blank)"


def test_a_model_learns_it_and_is_scored_on_it(cli):
    words = [a + b for a in "abcd" for b in "efgh"]
    pairs = [(f"{word}!", "yes") for word in words] + [(word, "(blank)") for word in words]
    settings = dict(setting.split("=") for setting in TINY)
    model = train(pairs, settings | {"train.folds": 2, "train.steps": 40, "train.warmup_steps": 2})
    nothing, something = model.decode(["ea", "ea!"])
    assert (nothing.output, something.output) == ("", "yes")
    assert nothing.confidence > 0.5 and not nothing.unusual
    assert model.evaluate(sources=["ea"], references=["(blank)"]).exact_match == 1
    assert model.score(["ea"], ["(blank)"]) == model.score(["ea"], [""])

    model.save("run")
    scores = cli("evaluate", "run", *JSON).json
    assert (
        scores["examples"] == 32 and scores["exact_match"] > scores["baselines"]["nothing"] == 0.5
    )
    Path("in.txt").write_text("ea\n")
    Path("out.txt").write_text("(blank)\n")
    files = ["--source", "in.txt", "--reference", "out.txt"]
    assert cli("evaluate", "run", *files, *JSON).json["exact_match"] == 1
