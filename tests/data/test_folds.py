from collections import Counter
from random import Random

from corpora import config_for, names
from helpers import JSON, QUICK, data_of, sets, snapshot

from transformer_cli.data.corpus import Corpus
from transformer_cli.text.pairs import Row


def folds_of(pairs):
    return Corpus(
        [Row((source,), target) for source, target in pairs], [], held_out=False, folds=4
    ).fold_of


def test_a_further_row_moves_at_most_one_row_over_each_cut():
    pairs = names(60)
    for count in range(4, 60):
        before, after = folds_of(pairs[:count]), folds_of(pairs[: count + 1])
        assert sum(after[source] != fold for source, fold in before.items()) <= 3
        sizes = Counter(after.values()).values()
        assert len(sizes) == 4 and max(sizes) - min(sizes) <= 1


def test_a_row_that_is_too_long_to_learn_is_said_to_be_scored(cli):
    config = config_for([*names(8), ("word " * 14, "long")])
    result = cli(
        "train",
        config,
        *sets(
            *QUICK,
            "train.steps=1",
            "train.folds=2",
            "task.max_length=40",
            "task.tokenizer=char",
        ),
        *JSON,
    )
    assert "longer than task.max_length, but still scored" in result.err
    assert result.json["validation_examples"] == 9


def test_a_dry_run_counts_made_pairs_only_if_they_are_trained_on(cli):
    words = [a + b + "n" for a in "bdfgklmp" for b in "aeiou"]
    sentences = [" ".join(Random(seed).sample(words, 4)) for seed in range(100)]
    config = config_for([(sentence, sentence.replace("n", "rt")) for sentence in sentences])

    def made(folds):
        settings = sets("task.tokenizer=bpe", f"train.folds={folds}")
        report = cli("train", config, "--dry-run", *settings, *JSON).json
        return report["pairs_added"], "lexicon_pairs" in [rule["name"] for rule in report["rules"]]

    assert made(folds=4) == (0, False) and made(folds=1)[0] > 0


def test_a_run_folder_holds_no_row_as_text(names_run):
    content = b"".join(snapshot(names_run).values()).decode(errors="replace")
    assert not [text for pair in names(20) for text in pair if text in content]


def test_a_patience_of_zero_changes_no_other_choice():
    config = config_for(names(20))
    plain, patient = (data_of(config, *more).config.train for more in ([], ["train.patience=0"]))
    assert (patient.best_by, patient.eval_every) == (plain.best_by, plain.eval_every)
