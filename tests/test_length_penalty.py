"""The length penalty is chosen on validation, stored in the run, and used by beam search."""

import signal
from unittest import mock

import pytest
from helpers import JSON, QUICK, ROOT, record_of, same_bytes, sets, text_task, trainer_of

from transformer_cli import load
from transformer_cli.runs.record import Scores
from transformer_cli.training.validation import Validator

SENTENCES = [(f"source {n}", f"the longer target sentence number {n}") for n in range(250)]
FAIR = Scores(loss=2, exact_match=0.1, bleu=30)


def chosen(bleu_at, scores=FAIR, examples=200):
    """The choice, and the penalties tried, where beam search scores `bleu_at(penalty)`."""
    settings = ["task.valid=pairs.tsv", f"train.eval_examples={examples}", "task.tokenizer=word"]
    validator, tried = trainer_of(text_task(SENTENCES), *settings).validator, []
    validator._outputs = lambda search: tried.append(search.length_penalty)
    validator._scored = lambda *_: {"bleu": bleu_at(tried[-1])}
    return validator.length_penalty(scores), tried


@pytest.mark.parametrize(("peak", "expected"), [(1, 1), (2.1, 2), (0.4, 0.5), (9, 3), (-9, 0)])
def test_the_search_climbs_to_the_best(peak, expected):
    penalty, tried = chosen(lambda penalty: -abs(penalty - peak))
    assert penalty == expected and len(tried) == len(set(tried))


def test_without_evidence_it_stays_at_one():
    assert chosen(lambda _: 30)[0] == 1
    assert chosen(float, examples=199) == (1, [])
    for change in ({"bleu": 1}, {"exact_match": 0.9}):
        assert chosen(float, FAIR.model_copy(update=change)) == (1, [])
    assert load(ROOT / "tests/stored/format-2/words").length_penalty == 1


def test_a_run_and_its_export_rank_by_it_unless_told_otherwise(cli):
    with mock.patch.object(Validator, "length_penalty", return_value=2.0):
        assert "length penalty" in cli("train", text_task(), *sets(*QUICK), "--out", "run").out
    assert record_of("run")["result"]["length_penalty"] == 2
    cli("export", "run", "--to", "export")
    for model in ("run", "export"):
        default, two, one = (
            cli("decode", model, "forty", "--beam", 3, "--n-best", 3, *option, *JSON).json
            for option in ([], ["--length-penalty", 2], ["--length-penalty", 1])
        )
        assert default == two != one


def test_a_stop_while_it_is_chosen_loses_nothing(cli):
    def stopped(validator, _scores):
        signal.raise_signal(signal.SIGINT)
        validator.scores()

    train = ["train", text_task(), *sets(*QUICK), "--out"]
    cli(*train, "unbroken")
    with mock.patch.object(Validator, "length_penalty", stopped):
        cli(*train, "run", status=130)
    assert record_of("run")["result"] is None
    cli("train", "--resume", "run")
    assert same_bytes("run", "unbroken")
