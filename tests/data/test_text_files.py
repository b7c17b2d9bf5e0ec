import csv
import gzip
from pathlib import Path

import pytest
from helpers import data_of, number_pairs, sets, text_task, write_tsv

from transformer_cli.config.schema import Split
from transformer_cli.data.corpus import divide
from transformer_cli.data.splits import read_split
from transformer_cli.errors import InputError
from transformer_cli.system.files import read_lines
from transformer_cli.text.tokenizers import KINDS, RESERVED, UNKNOWN, stored_tokenizer

ALIGNED = "task: {name: text, train: {source: s, target: t}, valid: {source: s, target: t}}"


def tsv(text, **keys):
    Path("a.tsv").write_bytes(text.encode())
    rows = read_split(Split(file="a.tsv", **keys), "train").rows
    return [(row.source, row.target) for row in rows]


def aligned(source, target):
    for name, content in [("s", source), ("t", target), ("c.yaml", ALIGNED)]:
        Path(name).write_bytes(content.encode())
    return "c.yaml"


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
@pytest.mark.parametrize("text", ["é\nb\n", "\ufeffé\nb\n", "é\r\nb\r\n", "é\nb"])
def test_usual_ways_to_save_give_the_same_lines(name, text):
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    assert list(read_lines(Path(name))) == ["é", "b"]


def test_only_a_line_feed_ends_a_line():
    line = "a\u2028b\x85c\x0cd\re"
    Path("a").write_bytes(f"{line}\n".encode())
    assert list(read_lines(Path("a"))) == [line]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("text", ["café\n", "tea\ncafé"])
def test_other_encodings_are_refused(encoding, text):
    Path("a.txt").write_bytes(text.encode(encoding))
    with pytest.raises(InputError, match=r"a\.txt.* Save it as UTF-8"):
        list(read_lines(Path("a.txt")))


@pytest.mark.parametrize("content", [b"plain", gzip.compress(b"a\n" * 999, mtime=0)[:-9]])
def test_a_broken_gzip_file_is_named(content):
    Path("a.gz").write_bytes(content)
    with pytest.raises(InputError, match=r"Cannot read a\.gz"):
        list(read_lines(Path("a.gz")))


def test_unequal_files_give_both_counts(refused):
    message = refused("train", aligned("a\nb\nc\n", "x\ny\n"))
    assert "has 3 lines" in message and "has 2." in message
    assert not Path("runs").exists()


def test_pairs_are_dropped_together(cli):
    config = aligned("a\n\nb\nc c c c\n", "x\ny\n\nz\n")
    options = ["task.max_length=3", "task.tokenizer=word"]
    data = data_of(config, *options)
    assert [[data.preprocessor.source.decode(side) for side in pair] for pair in data.pairs] == [
        ["a", "x"]
    ]
    report = cli("train", config, *sets(*options), "--dry-run", "--format", "json").json
    assert report["pairs_kept"] == 1
    assert [(d["count"], d["first_lines"]) for d in report["pairs_dropped"]] == [
        (1, [2]),
        (1, [4]),
    ]
    assert "no answer yet, first on line 3" in cli("train", config, "--dry-run").out
    assert not Path("runs").exists()


@pytest.mark.parametrize("tokenizer", ["word", "char", "bpe"])
def test_when_every_pair_is_too_long_the_limit_is_named(tokenizer, refused):
    options = sets("task.max_length=2", f"task.tokenizer={tokenizer}")
    assert "task.max_length (2" in refused("train", aligned("a b c\n", "x y z\n"), *options)


def test_an_attribution_column_is_passed_over():
    rows = "Go.\tGeh.\tCC-BY 2.0 (France) Attribution: tatoeba.org #1\n"
    assert tsv(rows) == [("Go.", "Geh.")]


def test_columns_and_header():
    rows = "id\ten\tid\tde\n1\tGo.\t2\tGeh.\n"
    assert tsv(rows, columns=(4, 2), header=True) == [("Geh.", "Go.")]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_spreadsheets_quotes_are_undone(quoting):
    pairs = [('"Hi," he said.', "Hallo, sagte er."), ("two\nlines", 'ein 5" Nagel')]
    with Path("b").open("w", newline="") as file:
        csv.writer(file, "excel-tab", quoting=quoting).writerows(pairs)
    assert tsv(Path("b").read_bytes().decode()) == [pairs[0], ("two lines", pairs[1][1])]


def test_quotes_that_belong_to_the_text_stay():
    pairs = [('"Hi," he said.', "x"), ('"Open', "y"), ('"Whole."', 'z"')]
    assert tsv("".join(f"{a}\t{b}\n" for a, b in pairs)) == pairs


def test_the_quoted_key_settles_an_ambiguous_file():
    assert tsv('"Go."\tGeh.\n', quoted=True) == [("Go.", "Geh.")]
    assert tsv('"Go."\tGeh.\n', quoted=False) == [('"Go."', "Geh.")]


@pytest.mark.parametrize(
    ("text", "keys", "pattern"),
    [
        ('a\tb\n"Go."\tGeh.\n', {}, r"line 2.*task\.train\.quoted"),
        ('"Open\tb\nc\td"\n', {}, r"line 1.*task\.train\.quoted"),
        ('a\tb\n"x" y\tz\n', {"quoted": True}, r"line 2.*task\.train\.quoted"),
        ("1\tGo.\t2\tGeh.\n", {}, r"(?s)line 1.*task\.train\.columns"),
        ("a\tb\n", {"columns": (1, 3)}, "column 3"),
        ("a\tb\nc\td\te\nf\tg\n", {}, "line 2: 3 tab-separated columns"),
        ("a\tb\rc\td\re\tf", {}, "CR alone"),
        ("a,b\nc,d\n", {}, "line 1: no tab"),
    ],
)
def test_a_doubtful_tsv_names_the_line_and_the_key(text, keys, pattern):
    with pytest.raises(InputError, match=pattern):
        tsv(text, **keys)


@pytest.mark.parametrize("kind", ["word", "char", "bpe"])
def test_any_script_round_trips_through_a_saved_vocabulary(kind):
    sentences = [
        "你好，世界！ ｆｕｌｌ ½ ﬁ",
        "café cafe\u0301 no\u00a0break",
        "שלום עולם مرحبا",
        "a\u2028b\x85c\x0cd\re \x1b[0m ▁ ▅ ⁇",
        "</s> <pad> <s> <unk>",
    ]
    vocabulary = stored_tokenizer(KINDS[kind].learn(sentences, 4000).stored())
    for sentence in sentences:
        ids = vocabulary.encode(sentence)
        assert min(ids) >= len(RESERVED)
        assert vocabulary.decode(ids) == sentence


@pytest.mark.parametrize("kind", ["word", "char", "bpe"])
def test_the_vocabulary_comes_from_the_training_split_alone(kind):
    write_tsv("valid.tsv", [("Ω", "Ж")])
    options = [f"task.tokenizer={kind}", "task.valid=valid.tsv", "task.vocab_size=40"]
    vocabulary = data_of(text_task(), *options).preprocessor.source
    assert len(vocabulary) <= 40
    assert vocabulary.encode("Ω")[-1] == vocabulary.encode("Ж")[-1] == UNKNOWN


def test_a_large_alphabet_fits_by_default():
    sentences = [chr(0x4E00 + n) + chr(0x4E01 + n) for n in range(5000)]
    data = data_of(
        text_task([(s, s) for s in sentences]), "task.tokenizer=bpe", "task.held_out=false"
    )
    assert UNKNOWN not in data.preprocessor.source.encode("".join(sentences))
    with pytest.raises(InputError, match=r"task\.vocab_size is 4000.*5006"):
        KINDS["bpe"].learn(sentences, 4000)


def test_held_out_pairs_share_no_source_with_training_and_ignore_the_seed():
    pairs = number_pairs(100)
    config = text_task([*pairs, *((f" {source}", "other") for source, _ in pairs)])
    task = data_of(config).config.task
    corpus = divide(read_split(task.train, "train"), task)
    training, held_out = corpus.training, corpus.validation
    assert (len(training), len(held_out)) == (190, 10)
    assert not {e.source for e in training} & {e.source for e in held_out}
    assert data_of(config, "seed=9").validation == data_of(config).validation


@pytest.mark.parametrize("size", ["train.batch_tokens=100", "train.batch_size=7"])
def test_each_epoch_covers_every_pair_in_batches_of_like_length(size):
    data = data_of(text_task(number_pairs(300)), size, "task.tokenizer=word", "task.augment=false")
    count, batch_of = data.steps_per_epoch, data.batches(0)
    first, second = ([batch_of(e * count + n + 1) for n in range(count)] for e in (0, 1))
    assert first != second
    assert batch_of(1) == first[0]
    for epoch in (first, second):
        assert sorted(pair for batch in epoch for pair in batch) == sorted(data.pairs)
        cells = [len(batch) * max(pair.width for pair in batch) for batch in epoch]
        assert max(cells) <= 100 if "tokens" in size else max(map(len, epoch)) == 7
        assert sum(cells) < 1.1 * sum(pair.width for pair in data.pairs)


def test_a_link_to_a_gzip_file_is_read_by_its_own_name():
    config = text_task()
    Path("blob").write_bytes(gzip.compress(Path("pairs.tsv").read_bytes()))
    Path("link.tsv.gz").symlink_to("blob")
    assert data_of(config, "task.train=link.tsv.gz").given_pairs == 57


def test_a_pair_too_long_to_decode_is_never_held_out():
    pairs = [*((f"{n} " * 3000, "x") for n in range(30)), ("a", "b"), ("c", "d")]
    data = data_of(text_task(pairs))
    assert (
        len(data.dropped["longer than task.max_length"]),
        data.given_pairs,
        len(data.validation),
    ) == (30, 1, 1)
