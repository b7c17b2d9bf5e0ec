"""The length penalty is chosen on validation, stored in the run, and used by beam search."""

import signal
from unittest import mock

import pytest
from helpers import (
    JSON,
    QUICK,
    ROOT,
    number_pairs,
    record_of,
    same_bytes,
    sets,
    text_task,
    trainer_of,
)

from transformer_cli import load
from transformer_cli.data.examples import Example
from transformer_cli.runs.record import Scores
from transformer_cli.training.validation import Validator

SENTENCES = [(f"source {n}", f"the longer target sentence number {n}") for n in range(250)]
FAIR = Scores(loss=2, exact_match=0.1, bleu=30)


def validator_of(examples=200):
    settings = ["task.valid=pairs.tsv", f"train.eval_examples={examples}", "task.tokenizer=word"]
    return trainer_of(text_task(SENTENCES), *settings).validator


def choosing(length_penalty):
    return mock.patch.multiple(
        Validator, can_choose_penalty=lambda *_: True, length_penalty=length_penalty
    )


@pytest.mark.parametrize(("peak", "expected"), [(1, 1), (2.1, 2), (0.45, 0.5), (9, 3), (-9, 0)])
def test_the_search_climbs_to_the_best(peak, expected):
    validator, tried = validator_of(), []
    validator._outputs = lambda search, _: tried.append(search.length_penalty)
    validator._scored = lambda *_: {"bleu": -abs(tried[-1] - peak)}
    assert validator.length_penalty(1.0) == expected and len(tried) == len(set(tried))


def test_no_neighbour_of_the_choice_scores_better(text_run):
    translator, validator = load(text_run), validator_of()
    validator.translator, texts = translator, [source for source, _ in number_pairs(12)]
    validator.data.validation[:] = [Example(text, []) for text in texts]
    validator.references = [[r.output] for r in translator.decode(texts, beam=5, length_penalty=3)]
    validator.metrics.bleu_tokenizer = "char"
    penalty = validator.length_penalty(1.0)
    scores = [
        validator.metrics.scores(
            translator.decode(texts, beam=5, length_penalty=own), validator.references
        )["bleu"]
        for own in (penalty, penalty - 0.25, min(3, penalty + 0.25))
    ]
    assert scores[0] == max(scores) > 0


def test_no_choice_is_made_without_evidence():
    assert validator_of().can_choose_penalty(FAIR)
    assert not validator_of(199).can_choose_penalty(FAIR)
    for change in ({"bleu": 1}, {"exact_match": 0.9}):
        assert not validator_of().can_choose_penalty(FAIR.model_copy(update=change))
    assert load(ROOT / "tests/stored/format-2/words").length_penalty == 1


def test_a_run_and_its_export_rank_by_it_unless_told_otherwise(cli):
    with choosing(lambda *_: 2.0):
        assert "length penalty" in cli("train", text_task(), *sets(*QUICK), "--out", "run").out
    assert record_of("run")["result"]["length_penalty"] == 2
    cli("export", "run", "--to", "export")
    for model in ("run", "export"):
        default, two, one = (
            cli("decode", model, "forty", "--beam", 3, "--n-best", 3, *option, *JSON).json
            for option in ([], ["--length-penalty", 2], ["--length-penalty", 1])
        )
        assert default == two != one
        beam, greedy = (cli("evaluate", model, "--beam", n, *JSON).json for n in (3, 1))
        assert (beam["beam"], beam["length_penalty"], greedy["length_penalty"]) == (3, 2, None)
    assert "beam 3, length penalty 2" in cli("evaluate", "run", "--beam", 3).out
    cli("train", "text.yaml", "--from", "run", *sets("train.steps=1"), "--out", "child")
    assert record_of("child")["result"]["length_penalty"] == 2
    cli("train", "text.yaml", *sets(*QUICK), "--out", "plain")
    compared = cli("compare", "run", "plain", "--split", "valid", "--beam", 2)
    assert "its own length penalty (1, 2)" in compared.err


def test_a_stop_while_it_is_chosen_loses_nothing(cli):
    def stopped(validator, _start):
        signal.raise_signal(signal.SIGINT)
        validator.scores()

    train = ["train", text_task(), *sets(*QUICK), "--out"]
    cli(*train, "unbroken")
    with choosing(stopped):
        cli(*train, "run", status=130)
    assert record_of("run")["result"] is None
    cli("train", "--resume", "run")
    assert same_bytes("run", "unbroken")
