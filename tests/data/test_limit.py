from itertools import pairwise
from pathlib import Path

import pytest
from helpers import JSON, QUICK, data_of, number_pairs, sets, stopped_after, write_tsv


def corpus_of(*settings):
    return data_of("pairs.tsv", *settings).task.corpus


def pairs_in(rows):
    return {(row.source, row.target) for row in rows}


@pytest.mark.parametrize(
    "settings", [[], ["task.valid=valid.tsv"], ["train.folds=2"], ["task.held_out=true"]]
)
def test_a_smaller_limits_pairs_are_among_a_larger_ones_and_validation_stays(settings):
    pairs = number_pairs(110)
    write_tsv("pairs.tsv", [*pairs[:100], (pairs[0][0], "a second reference")])
    write_tsv("valid.tsv", pairs[100:])
    corpora = [corpus_of(f"task.limit={limit}", *settings) for limit in (5, 20, 60)]
    assert [len(corpus.training) for corpus in corpora] == [5, 20, 60]
    for smaller, larger in pairwise(corpora):
        assert pairs_in(smaller.training) < pairs_in(larger.training)
        assert smaller.validation == larger.validation
        assert larger.held_out and not pairs_in(larger.validation) & pairs_in(larger.training)


def test_neither_the_seed_nor_the_order_of_the_lines_chooses_the_pairs():
    write_tsv("pairs.tsv", number_pairs(60))
    first = pairs_in(corpus_of("task.limit=10").training)
    write_tsv("pairs.tsv", number_pairs(60)[::-1])
    assert pairs_in(corpus_of("task.limit=10", "seed=7").training) == first


def test_it_is_as_if_the_file_had_no_other_rows():
    write_tsv("pairs.tsv", number_pairs(400))
    write_tsv("valid.tsv", number_pairs(410)[400:])
    limited = data_of("pairs.tsv", "task.valid=valid.tsv", "task.limit=30")
    write_tsv("few.tsv", [(row.source, row.target) for row in limited.task.corpus.training])
    few = data_of("few.tsv", "task.valid=valid.tsv")
    assert (limited.config.model, limited.config.train) == (few.config.model, few.config.train)
    assert (limited.pairs, limited.folds) == (few.pairs, few.folds)


def test_a_limited_run_resumes_and_is_scored_on_the_held_out_rows(cli):
    write_tsv("pairs.tsv", number_pairs(100))
    with stopped_after(3):
        cli("train", "pairs.tsv", *sets(*QUICK, "task.limit=20", "train.folds=1"), status=130)
    trained = cli("train", "--resume", Path("runs/pairs"), *JSON).json
    evaluated = cli("evaluate", "runs/pairs", *JSON).json
    assert trained["validation_examples"] == evaluated["examples"] == 5
    assert evaluated["seen_in_training"] == 0


def test_a_limit_that_cannot_be_met(cli, refused):
    write_tsv("pairs.tsv", number_pairs(40))
    report = cli("train", "pairs.tsv", "--dry-run", *sets("task.limit=500"), *JSON).json
    assert report["pairs_kept"] == 38 and "are only 38" in report["notes"][-1]
    assert "task.limit" in refused("train", "pairs.tsv", *sets("task.limit=0"))
    assert "no effect" in refused("train", "copy", *sets("task.limit=10"))
