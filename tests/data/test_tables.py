"""Tables as people save them."""

import bz2
import csv
import json
import lzma
from pathlib import Path

import pytest
from helpers import JSON, QUICK, data_of, sets, text_task, write_tsv

from transformer_cli.config.schema import Split
from transformer_cli.data.splits import read_split
from transformer_cli.errors import InputError

PAIRS = [('"Hi," he said.', "Hallo; sagte er."), ("1,5 l", "007"), ("café", "Café")]


def read(name, content=None, **keys):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [
        (row.source, row.target)
        for row in read_split(Split(file=name, **keys), "train").rows
        if row.source or row.target
    ]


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
        (
            "a.tsv",
            "Saved\tMay\nsource\ttarget\na\tb\n",
            {"header": True},
            "line 1 looks like a title",
        ),
        ("a.tsv", "en\tde\na\tb\n", {"columns": ("en", "fr")}, "column fr.*'en', 2: 'de'"),
        ("a.csv", "a,b\nc\rd,e\nf,g\n", {}, "line 2: a carriage return"),
        ("a.csv", 'a,b\n"' + ("c" * 40_000 + "\n") * 4 + '",d\n', {}, "line 2: a cell is longer"),
        ("a.tsv", "Hund\tHunde\tN;PL\n", {}, r"(?s)'N;PL'.*features=3.*\[\[1, 2\], 3\]"),
        ("a.csv", "1,5;a\n2,5;b\n", {}, r"task\.train\.delimiter"),
        ("a.csv", 'a,b\nc,d\n"e,f\n', {}, "line 3"),
        ("a.csv", "a,b\nc, or d,e\nf,g\n", {}, "line 2: 3 comma-separated"),
        ("a.jsonl", '{"a": "x", "b": "y", "c": "z"}', {}, "(?s)1: a.*2: b.*3: c.*columns"),
        ("a.jsonl", '{"a": "x", "b": ["y", "z"]}', {}, "b.1, .*b.2, "),
        ("a.jsonl", '[\n{"a": "x", "b": "y"}\n]', {}, "line 1.*one object on each line"),
        ("a.json", '[\n{"a": "x", "b": "y"},\n]', {}, "not valid JSON.*line [23]"),
        ("a.zip", "PK", {}, r"\.zip file is an archive"),
        ("a.xlsx", "PK", {}, r"no \.xlsx workbook"),
        ("a.xls", "", {}, r"no \.xls workbook"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_doubtful_table_names_the_cause(name, text, keys, pattern):
    with pytest.raises(InputError, match=pattern):
        read(name, text, **keys)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Source\tTarget\nAda Lovelace\tLovelace, A.\n", {}),
        ("My list\t\nen\tde\nAda Lovelace\tLovelace, A.\n", {"header": True}),
        ("Full name\tCitation\n" + "Ada Lovelace\tLovelace, A.\n" * 5, {}),
    ],
)
def test_a_header_is_no_pair(text, keys):
    assert set(read("a.tsv", text, **keys)) == {("Ada Lovelace", "Lovelace, A.")}


@pytest.mark.parametrize(
    ("text", "keys"), [("sep=;\n1,5;a\n2,5;b\n", {}), ("1,5;a\n2,5;b\n3;c\n", {"quoted": False})]
)
def test_semicolons(text, keys):
    assert read("a.csv", text, **keys)[:2] == [("1,5", "a"), ("2,5", "b")]


def test_our_decimal_commas_leave_no_doubt_of_the_delimiter():
    assert read("a.csv", "a;b;b;0,9;\nc;d;d;1,0;\n", columns=(1, 2)) == [("a", "b"), ("c", "d")]


def test_a_line_without_a_tab_has_no_answer_yet():
    Path("a.tsv").write_text("a\tb\nc\nd\te\nf\tg\n")
    assert "1 row has no answer yet, first on line 2" in data_of("a.tsv").notes[0]


def test_json_files_are_read_in_one_direction():
    Path("a.jsonl").write_text('{"en": "one", "de": "eins"}')
    Path("b.jsonl").write_text('{"de": "zwei", "en": "two"}')
    rows = read_split(Split(files=[Split(file="a.jsonl"), Split(file="b.jsonl")]), "train").rows
    assert [(row.source, row.target) for row in rows] == [("one", "eins"), ("two", "zwei")]


@pytest.mark.parametrize(("name", "text"), [("a.csv", '"a\nb",c\n'), ("a.jsonl", '["a\\nb", "c"]')])
def test_line_breaks_in_a_cell_are_counted(name, text, cli):
    assert read(name, text) == [("a b", "c")]
    assert (
        "line breaks inside a cell in 1 of"
        in cli("train", name, "--dry-run", *JSON).json["notes"][0]
    )


def test_a_pronunciation_dictionary_has_variants_and_comments():
    text = ";;; notes\nread R EH1 D\nread(2) R IY1 D # verb\nzoo  Z UW1\n"
    assert read("cmudict.dict", text) == [
        ("read", "R EH1 D"),
        ("read", "R IY1 D"),
        ("zoo", "Z UW1"),
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_one_json_array_gives_its_rows(indent):
    records = [{"a": source, "b": target} for source, target in PAIRS] * 1000
    assert read("a.json", json.dumps(records, indent=indent)) == PAIRS * 1000
    assert read("a.json", json_lines(PAIRS)) == PAIRS


def test_what_pandas_writes():
    assert read("a.jsonl", '{"a": "x", "b": NaN}\n{"a": "y", "b": "NaN"}') == [
        ("x", ""),
        ("y", "NaN"),
    ]
    for header in (",English,German", "Unnamed: 0,raw,target", ",0,1"):
        assert read("a.csv", f"{header}\n0,one,eins\n4,two,zwei\n") == [
            ("one", "eins"),
            ("two", "zwei"),
        ]


def test_the_apostrophe_that_guards_a_cell_of_a_csv_is_dropped():
    ours = "a,b,output,confidence,unusual\n1 53,'+1 53,'+1 53,0.9,\n'tis,''=x,,,\n"
    assert read("a.csv", ours) == [("1 53", "+1 53"), ("'tis", "'=x")]
    assert read("a.tsv", "1 53\t'+1 53\n") == [("1 53", "'+1 53")]


def test_a_tsv_with_a_line_break_in_a_cell():
    assert read("a.tsv", 'a\tb\n"c\nd"\te\nf\tg\n') == [("a", "b"), ("c d", "e"), ("f", "g")]


def test_a_header_that_is_guessed_is_named_even_with_numbered_columns():
    Path("a.tsv").write_text("source\ttarget\na\tb\n")
    [remark] = read_split(Split(file="a.tsv", columns=(1, 2)), "train").notes
    assert "line 1 is taken as the header" in remark and "task.train.header" in remark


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
