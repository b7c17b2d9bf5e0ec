from pathlib import Path

import pytest
import sacrebleu
from helpers import QUICK, number_pairs, sets, text_task, write_tsv

from transformer_cli.config.loading import load_config
from transformer_cli.decoding.scores import bleu_tokenizer

JSON = ["--format", "json"]


def test_scores_equal_sacrebleus_on_decodes_output(copy_run, cli):
    sources = ["1 2 3 4 5 6", "7 8 9 1 2", "", "4 4 5 6 7 8 9 0"]
    references = ["1 2 3 4 5 6", "7 8 9 1 3", "", "4 4 5 6 7 9 0"]
    for name, lines in [("s", sources), ("r", references)]:
        Path(name).write_text("\n".join(lines) + "\n")
    outputs = cli(
        "decode", copy_run, "--input", "s", "--beam", 2, "--format", "plain"
    ).out.splitlines()
    scores = cli("evaluate", copy_run, "--source", "s", "--reference", "r", "--beam", 2, *JSON).json
    assert (scores["examples"], scores["exact_match"]) == (3, 1 / 3)
    assert scores["bleu"] == sacrebleu.corpus_bleu(outputs, [references], tokenize="none").score
    assert scores["chrf"] == sacrebleu.corpus_chrf(outputs, [references]).score
    assert "tok:none" in scores["signature"]
    assert [(b["max_length"], b["exact_match"]) for b in scores["by_length"]] == [
        (5, 0),
        (6, 1),
        (8, 0),
    ]


def test_the_validation_split_is_the_one_that_training_used(cli, refused):
    summary = cli("train", text_task(), *sets(*QUICK), *JSON).json
    scores = cli("evaluate", "text.yaml", *JSON).json
    assert scores["chrf"] == pytest.approx(summary["chrf"]) and "tok:13a" in scores["signature"]
    assert sum(bucket["examples"] for bucket in scores["by_length"]) == scores["examples"] == 3
    assert "no task.test" in refused("evaluate", "text.yaml", "--split", "test")
    assert "synthetic" in refused("evaluate", "text.yaml", "--lengths", "5")
    write_tsv("pairs.tsv", number_pairs(200))
    assert "changed" in refused("evaluate", "text.yaml")


@pytest.mark.parametrize(
    ("reference", "expected"),
    [("Ein Hund.", "13a"), ("一只狗在跑。", "zh"), ("犬が走っている。", "char"), ("สุนัขวิ่ง", "char")],
)
def test_bleu_gets_a_tokeniser_that_suits_the_language(reference, expected):
    assert bleu_tokenizer(load_config("numbers"), [reference]) == expected
    assert bleu_tokenizer(load_config("multi30k"), [reference]) == "none"


def test_lengths_mark_the_trained_range(copy_run, cli, refused):
    rows = cli("evaluate", copy_run, "--lengths", "10,20", "--samples", 10).out.splitlines()[-2:]
    assert rows[0].split()[:3] == ["10", "10", "100%"] and rows[0].split()[-1] == "trained"
    assert rows[1].split()[:3] == ["20", "10", "0.0%"] and "outside training" in rows[1]
    for lengths in ("ten", "0", "5000", ""):
        assert "--lengths" in refused("evaluate", copy_run, "--lengths", lengths)
    assert "together" in refused("evaluate", copy_run, "--source", "s")
