"""Tables as people save them."""

import bz2
import csv
import json
import lzma
from pathlib import Path

import pytest
from helpers import JSON, QUICK, data_of, sets, text_task, write_tsv

from transformer_cli.config.schema import Split
from transformer_cli.data.corpus import read_split
from transformer_cli.errors import InputError

PAIRS = [('"Hi," he said.', "Hallo; sagte er."), ("1,5 l", "007"), ("café", "Café")]


def read(name, content=None, **keys):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [row[:2] for row in read_split(Split(file=name, **keys), "train") if any(row[:2])]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_csv(delimiter, quoting):
    with Path("a.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(PAIRS)
    assert read("a.csv") == PAIRS


@pytest.mark.parametrize(
    ("shape", "columns"),
    [
        (lambda a, b: {"en": a, "de": b}, "auto"),
        (lambda a, b: {"target": b, "source": a}, "auto"),
        (lambda a, b: [a, b], "auto"),
        (lambda a, b: {"translation": {"en": a, "de": b}}, "auto"),
        (
            lambda a, b: {"id": 1, "translation": {"de": b, "en": a}},
            ("translation.en", "translation.de"),
        ),
    ],
)
def test_json_lines(shape, columns):
    assert read("a.jsonl", json_lines(shape(*pair) for pair in PAIRS), columns=columns) == PAIRS


def test_json_keys_may_change_their_order_and_numbers_keep_their_spelling():
    assert read("a.jsonl", '{"a": "x", "b": 1.50}\n\n{"b": "z", "a": "y"}') == [
        ("x", "1.50"),
        ("y", "z"),
    ]


@pytest.mark.parametrize(("suffix", "compress"), [(".bz2", bz2.compress), (".xz", lzma.compress)])
def test_compressed_files(suffix, compress):
    assert read(f"a.csv{suffix}", compress(b"a,b\nc,d\n")) == [("a", "b"), ("c", "d")]


@pytest.mark.parametrize("text", ["a\tb\t\nc\td\ne\tf\n", "a\tb\t\t\nc\td\t\t\ne\tf\n"])
def test_trailing_tabs(text):
    assert read("a.tsv", text) == [("a", "b"), ("c", "d"), ("e", "f")]


def test_named_columns_need_no_guess():
    text = "My list\t\t\n\nid\tSwedish\tEnglish\n1\thej\thi\n"
    assert read("a.tsv", text, columns=("English", "Swedish")) == [("hi", "hej")]


@pytest.mark.parametrize(
    ("name", "text", "keys", "pattern"),
    [
        ("a.tsv", "My list\t\nen\tde\na\tb\n", {"header": True}, "line 1 looks like a title"),
        ("a.tsv", "My list\nen\tde\na\tb\n", {"header": True}, "line 1: no tab"),
        (
            "a.tsv",
            "Saved\tMay\nsource\ttarget\na\tb\n",
            {"header": True},
            "line 1 looks like a title",
        ),
        ("a.tsv", "en\tde\na\tb\n", {"columns": ("en", "fr")}, "column fr.*'en', 'de'"),
        ("a.tsv", "sentence1\tsentence2\na\tb\n", {}, "looks like a header"),
        ("a.csv", "1,5;a\n2,5;b\n", {}, r"task\.train\.delimiter"),
        ("a.csv", 'a,b\nc,d\n"e,f\n', {}, "line 3"),
        ("a.csv", "a,b\nc, or d,e\nf,g\n", {}, "line 2: 3 comma-separated"),
        ("a.jsonl", '{"a": "x", "b": "y", "c": "z"}', {}, "'a', 'b', 'c'.*columns"),
        ("a.jsonl", '{"a": "x", "b": ["y", "z"]}', {}, "'b.1', 'b.2'"),
        ("a.json", '[\n{"a": "x", "b": "y"}\n]', {}, "line 1.*one object on each line"),
        ("a.zip", "PK", {}, r"\.zip file is an archive"),
        ("a.xlsx", "PK", {}, r"\.xlsx file is a spreadsheet"),
    ],
)
def test_a_doubtful_table_names_the_cause(name, text, keys, pattern):
    with pytest.raises(InputError, match=pattern):
        read(name, text, **keys)


def test_a_split_may_be_a_list_of_files(cli):
    for name, text in [
        ("a.csv", "x,y\na,b"),
        ("b.jsonl", '{"x": "c", "y": "d"}'),
        ("s", "e"),
        ("t", "f"),
    ]:
        Path(name).write_text(text)
    files = "[{file: a.csv, header: true}, b.jsonl, {source: s, target: t}]"
    Path("c.yaml").write_text(f"task: {{name: text, train: {files}}}")
    assert [example[:2] for example in data_of("c.yaml").validation] == [
        ("a", ["b"]),
        ("c", ["d"]),
        ("e", ["f"]),
    ]
    named = cli("train", "c.yaml", "--dry-run", *JSON).json["files"]["train"]
    assert [Path(path).name for path in named] == ["a.csv", "b.jsonl", "s", "t"]
    cli("train", "c.yaml", *sets(*QUICK, "train.steps=1"))
    assert cli("evaluate", "c.yaml", *JSON).json["examples"] == 3
    assert cli("train", "--resume", "runs/c", *sets("train.steps=2"), *JSON).json["steps"] == 2


def test_the_first_pair_is_shown_in_case_it_is_a_header(cli):
    train = ["train", text_task(), *sets(*QUICK, "train.steps=1")]
    write_tsv("pairs.tsv", [("eng", "deu"), ("a", "b")])
    assert "'eng' → 'deu'" in cli(*train, "--dry-run").out
    assert "'eng' → 'deu'" in cli(*train).err
