import unicodedata
from pathlib import Path

import pytest
import sacrebleu
from helpers import JSON, QUICK, data_of, number_pairs, sets, text_task, write_tsv

from transformer_cli import train
from transformer_cli.decoding.backend import Hypothesis
from transformer_cli.decoding.translator import Output
from transformer_cli.evaluation.metrics import Metrics
from transformer_cli.tasks.preparing import task_of
from transformer_cli.text.tokenizers import END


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
    assert "changed" in refused("evaluate", "runs/text")


@pytest.mark.parametrize(
    ("reference", "expected"),
    [("Ein Hund.", "13a"), ("一只狗在跑。", "zh"), ("犬が走っている。", "char"), ("สุนัขวิ่ง", "char")],
)
def test_bleu_gets_a_tokeniser_that_suits_the_language(reference, expected):
    assert Metrics.suiting([[reference]], False).bleu_tokenizer == expected
    assert Metrics.suiting([[reference]], True).bleu_tokenizer == "none"


def test_lengths_mark_the_trained_range(copy_run, cli, refused):
    rows = cli("evaluate", copy_run, "--lengths", "10,20", "--samples", 10).out.splitlines()[-2:]
    assert rows[0].split()[:3] == ["10", "10", "100%"] and rows[0].split()[-1] == "trained"
    assert rows[1].split()[:3] == ["20", "10", "0.0%"] and "outside training" in rows[1]
    for lengths in ("ten", "0", "5000", ""):
        assert "--lengths" in refused("evaluate", copy_run, "--lengths", lengths)
    assert "together" in refused("evaluate", copy_run, "--source", "s")


@pytest.mark.parametrize("task", ["copy", "sort", "add"])
def test_no_generated_validation_or_test_sequence_is_trained_on(task):
    data = data_of(task, "task.max_length=4", "seed=5")
    names = data.preprocessor.source.names
    trained = {" ".join(names(p.source)) for step in range(1, 200) for p in data.batches(0)(step)}
    own = task_of(data.config.task)
    valid, test = ({e.source for e in own.examples(s)} for s in ("valid", "test"))
    assert min(len(valid), len(test)) > 500
    assert not valid & trained and not test & trained and not valid & test


def test_lengths_too_short_to_spare_are_left_out_or_marked(copy_run, cli):
    scores = cli("evaluate", copy_run, "--samples", 200, *JSON).json
    assert scores["seen_in_training"] == 0 and scores["by_length"][0]["min_length"] == 3
    call = ["evaluate", copy_run, "--lengths", "1,3", "--samples", 20]
    assert [b["seen_in_training"] for b in cli(*call, *JSON).json["by_length"]] == [20, 0]
    assert "20 seen in training" in cli(*call).out
    assert "all 16 validation sources" in cli("train", *sets(*QUICK, "task.max_length=1")).out


def test_overlap_with_training_is_counted(cli):
    write_tsv("valid.tsv", number_pairs(64)[57:])
    train = ["train", text_task(), *sets(*QUICK, "task.valid=valid.tsv")]
    assert cli(*train, "--dry-run", *JSON).json["seen_in_training"] == 3
    assert "3 of the validation sources" in cli(*train, "--dry-run").out
    assert "3 of the validation sources" in cli(*train).out
    assert cli(*train, "--out", "runs/text", *JSON).json["seen_in_training"] == 3
    assert cli("evaluate", "runs/text", *JSON).json["seen_in_training"] == 3
    assert "3 of their sources" in cli("evaluate", "runs/text").out
    Path("pairs.tsv").unlink()
    assert cli("evaluate", "runs/text", *JSON).json["seen_in_training"] is None


class Echo:
    """A back end that returns each source."""

    works_in_background = False

    def search(self, requests, _):
        return [[Hypothesis([n for n in own.ids if n > END], -1.0, True)] for own in requests]


def test_every_reference_counts(copy_run, cli):
    sources = ["1 2 3 4 5", "6 7 8 9", "5 5 5 5"]
    first, second = ["1 2 3 4 5", "6 7 8", "5 5 5 4"], ["1 2 3", "6 7 8 9", "5 5"]
    for name, lines in [
        ("s", sources),
        ("a", first),
        ("b", second),
        ("ss", sources * 2),
        ("ab", first + second),
    ]:
        Path(name).write_text("\n".join(lines))
    call = ["evaluate", copy_run, *JSON]
    scores = cli(*call, "--source", "s", "--reference", "a", "--reference", "b").json
    assert (scores["examples"], scores["references"], scores["exact_match"]) == (3, 2, 2 / 3)
    assert scores["bleu"] == sacrebleu.corpus_bleu(sources, [first, second], tokenize="none").score
    assert (scores["wer"], scores["cer"]) == (1 / 13, 1 / 23) and "nrefs:2" in scores["signature"]
    line_by_line = cli(*call, "--source", "ss", "--reference", "ab").json
    assert (line_by_line["examples"], line_by_line["exact_match"]) == (6, 2 / 6)

    write_tsv("table.tsv", zip(sources * 2, first + second, strict=True))
    model = train(
        {"task": {"name": "text", "train": "table.tsv"}}, {"train.steps": 1, "train.folds": 1}
    )
    model.translator.backend = Echo()
    table = model.evaluate()
    assert (table.examples, table.exact_match, table.rows, table.row_accuracy) == (
        3,
        2 / 3,
        6,
        2 / 6,
    )


def test_a_split_may_have_several_references(cli):
    for name, text in [("s", "one\ntwo"), ("a", "eins\nzwei"), ("b", "ein\n")]:
        Path(name).write_text(text + "\n")
    cli("train", text_task(), *sets(*QUICK, "task.valid={source: s, target: [a, b]}"))
    scores = cli("evaluate", "runs/text", *JSON).json
    assert (scores["examples"], scores["references"]) == (2, 2)
    assert cli("decode", "runs/text", *JSON).lines[0]["references"] == ["eins", "ein"]


def test_unicode_equivalent_text_scores_as_equal():
    text = "fünf Hündinnen läuten früh"
    references = [[unicodedata.normalize("NFD", text)]]
    scores = Metrics.suiting(references, False).scores([Output(text, 0, True, 0)], references)
    assert scores == pytest.approx({"exact_match": 1, "bleu": 100, "chrf": 100, "wer": 0, "cer": 0})


@pytest.mark.parametrize(
    ("reference", "telling"),
    [
        ("einundzwanzig", ("exact_match", "chrf", "cer")),
        ("a b ɑ̃ d ɔ n e", ("exact_match", "wer")),
        ("Ein Hund rennt über die Wiese.", ("exact_match", "bleu", "chrf", "wer")),
        ("一只狗在草地上跑来跑去。", ("exact_match", "bleu", "chrf", "cer")),
    ],
)
def test_tables_show_the_scores_that_suit_the_data(reference, telling):
    assert Metrics.suiting([[reference]], False).telling == telling


def test_a_score_that_says_nothing_is_left_to_json(text_run, cli):
    assert "BLEU" not in cli("evaluate", text_run, "--samples", 3).out
    assert cli("evaluate", text_run, "--samples", 3, *JSON).json["bleu"] == 0
