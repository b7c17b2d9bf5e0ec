"""Any input gives a result or one of our own errors."""

from contextlib import suppress
from pathlib import Path

import yaml
from helpers import settings_of
from hypothesis import given, settings
from hypothesis import strategies as st

from transformer_cli.config.reading import SECTIONS
from transformer_cli.config.schema import KEYS, Split
from transformer_cli.config.settings import nested
from transformer_cli.data.splits import read_split
from transformer_cli.errors import InputError
from transformer_cli.system.files import read_lines
from transformer_cli.text.tokenizers import KINDS, RESERVED, stored_tokenizer, tidy

WORDS = [
    "1",
    "2",
    "0",
    "-1",
    "0.5",
    "1e400",
    "9" * 5000,
    "auto",
    "null",
    "text",
    "add",
    "adamw",
    "no",
]
WORDS += [
    "[1, 2]",
    "{a: b}",
    "{file: x}",
    "[",
    "*a",
    "&a",
    '"\\0"',
    '"\\ud800"',
    "~x/y",
    "cwd:",
    "x" * 300,
]
keys = st.sampled_from([*KEYS, *SECTIONS, "extends"]) | st.text(max_size=5)
values = st.sampled_from(WORDS) | st.text(max_size=8)
trees = st.recursive(
    values, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=6
)
documents = (
    st.binary()
    | st.text("ab:- \n\t[]{}&*!|>'\"#%?,\\").map(str.encode)
    | trees.map(lambda tree: yaml.safe_dump(tree).encode())
    | st.lists(st.builds("{}: {}\n".format, keys, values), max_size=3).map("".join).map(str.encode)
)
sentences = st.text(
    st.characters(codec="utf-8") | st.sampled_from(" \t▁▅\x1f\ufdd001<s>/\r"), max_size=30
)


def assert_survives_storing(config):
    Path("stored.yaml").write_bytes(yaml.safe_dump(nested(config)).encode())
    assert settings_of("stored.yaml") == config


@settings(max_examples=400)
@given(documents)
def test_config_files(content):
    Path("c.yaml").write_bytes(content)
    try:
        config = settings_of("c.yaml")
    except InputError as error:
        assert "c.yaml" in error.message
    else:
        assert_survives_storing(config)


@settings(max_examples=400)
@given(
    st.sampled_from(["copy", "numbers"]),
    st.lists(st.builds("{}={}".format, keys, values) | values, max_size=2),
)
def test_overrides(name, overrides):
    try:
        config = settings_of(name, *overrides)
    except InputError as error:
        assert "--set" in error.message or name in error.message
    else:
        assert_survives_storing(config)


@given(
    st.binary() | st.text('a1\t\n\r" ,;{}[]:').map(str.encode),
    st.sampled_from(["a.tsv", "a.gz", "a.csv", "a.jsonl", "a.xz", "a.bz2"]),
)
def test_the_text_reader(content, name):
    Path(name).write_bytes(content)
    with suppress(InputError):
        examples = read_split(Split(file=name), "train").rows
        assert not any("\n" in e.source + e.target for e in examples)
        assert len(examples) <= content.count(b"\n") + 1


@given(
    st.lists(sentences.filter(lambda s: not set(s) & set("\n\0\ufeff"))),
    st.sampled_from(["\n", "\r\n"]),
)
def test_lines_come_back_as_written(lines, ending):
    lines = [line.rstrip("\r") for line in lines]
    Path("a").write_bytes("".join(line + ending for line in lines).encode())
    assert list(read_lines(Path("a"))) == lines


@given(
    st.sampled_from(["word", "char", "bpe"]),
    st.lists(sentences.filter(tidy), min_size=1, max_size=4),
    sentences,
)
def test_tokenizers_round_trip(kind, corpus, unseen):
    vocabulary = stored_tokenizer(KINDS[kind].learn(corpus, 4000).stored())
    for sentence in corpus:
        assert vocabulary.decode(vocabulary.encode(sentence)) == tidy(sentence)
    assert not {"<pad>", "<s>", "</s>"} & {RESERVED[i] for i in vocabulary.encode(unseen) if i < 4}
