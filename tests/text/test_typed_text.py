"""Text as people type it is read as the training text was."""

import unicodedata

import pytest
from corpora import config_for, preprocessor_for, pronunciations, reading, sentences
from helpers import JSON, sets

from transformer_cli import load


@pytest.fixture(scope="module")
def prose(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("prose"))
        return preprocessor_for(sentences(1500))


@pytest.mark.parametrize(
    "typed",
    [
        "The\u00a0dog sees the\u202fcat at the café's.",
        unicodedata.normalize("NFD", "The dog sees the cat at the café's."),
        "Ｔhe ｄｏｇ sees the c\u200bat at the café’s.",
        "THE DOG SEES THE CAT AT THE CAFÉ'S.",
        "The Dog Sees The Cat At The Café'S.",
        "the dog sees the Cat at the café's.",
    ],
)
def test_typed_text_is_read_as_the_clean_text(typed, prose):
    assert reading(prose, typed) == ["The dog sees the cat at the café's."]


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("The dog sees the cat. The man calls at 12. The bird helps.", 3),
        ("a man sees an owl. a dog helps.", 2),
        ("A man named Tom. The dog runs.", 2),
        ("Prof. Lee sees Dr. Oz.", 1),
        ("The dog follows the cat approx. 5 km.", 1),
    ],
)
def test_a_line_is_taken_a_sentence_at_a_time(line, count, prose):
    assert len(reading(prose, line)) == count


def test_a_corpus_of_paragraphs_is_not_split():
    paragraphs = [(f"{a} {a}", f"{b} {b}") for a, b in sentences(300)]
    assert len(reading(preprocessor_for(paragraphs), paragraphs[0][0])) == 1


def test_a_tokenised_corpus_has_its_input_tokenised():
    tokenised = [
        (a.lower().replace(".", " .").replace("'", " &apos;"), b) for a, b in sentences(600)
    ]
    assert reading(preprocessor_for(tokenised), "The Dog sees the café's cat.") == [
        "the dog sees the café &apos;s cat ."
    ]


def test_case_is_kept_where_the_target_follows_it():
    pairs = [(a.rstrip("."), a) for a, _ in sentences(600)] + [("ABCDEFGHIJKLMNOPQRSTUVWXYZ",) * 2]
    line = "The Dog sees THE CAT"
    assert reading(preprocessor_for(pairs), line)[0].split()[1:] == line.split()[1:]


def test_words_that_the_task_respells_are_not_passed_through():
    pairs = [(a, a.replace("e", "é")) for a, _ in sentences(3000)]
    preprocessor = preprocessor_for(pairs, "task.tokenizer=bpe")
    assert preprocessor.rules.placeholders.kinds == ["number", "verbatim"]


def test_a_name_ends_where_its_script_does(prose):
    assert prose.encode_source("Tom无法打开。", "").hidden == {"Tom": "①"}


def test_a_list_of_words_takes_a_phrase_word_by_word():
    assert reading(preprocessor_for(pronunciations(300)), "Abc  déf") == ["abc", "def"]


def test_names_in_another_script_are_not_passed_through():
    cyrillic = {n: n - 65 + 0x410 for n in range(65, 123)}
    pairs = [(a, b.translate(cyrillic)) for a, b in sentences(3000)]
    assert preprocessor_for(pairs).rules.placeholders.kinds == ["number", "verbatim"]


@pytest.fixture(scope="module")
def translator(made_once, cli):
    def train():
        options = sets("train.steps=150", "train.batch_tokens=512")
        cli("train", config_for(sentences(1500)), *options)

    return made_once(train, "translator") / "runs/mine"


def test_a_translator_keeps_names_numbers_and_every_sentence(translator, cli):
    line = (
        "THE DOG SEES THE CAT. The man helps the bird in Zarvok. The bird finds the dog at 47215."
    )
    result = cli("decode", translator, line, *JSON).json
    assert result["output"] == (
        "EHT GOD SEES EHT TAC LA. EHT NAM SPLEH EHT DRIB NI Zarvok. "
        "EHT DRIB SDNIF EHT GOD TA 47215."
    )
    assert result["read"] == [
        "The dog sees the cat.",
        "The man helps the bird in ①.",
        "The bird finds the dog at ①.",
    ]
    assert "read" not in cli("decode", translator, "The dog sees the cat.", *JSON).json
    [ranked] = load(translator).decode([line], beam=3, n_best=3)
    assert len({other.output for other in ranked.alternatives}) == 3


@pytest.mark.parametrize("line", ["12", "3.14", "😀", "https://example.org/a?b=1", "1,000.50"])
def test_what_cannot_be_translated_comes_back_unchanged(line, translator):
    assert load(translator).decode([line])[0].output == line


@pytest.mark.parametrize(
    "kept", ["3.5", "1,200", "12:30", "bo@example.org", "😀", "www.example.org/x"]
)
@pytest.mark.parametrize("frame", ["The dog sees the cat at {}.", "The {} dog sees the cat."])
def test_it_also_comes_through_inside_a_sentence(kept, frame, translator):
    assert kept in load(translator).decode([frame.format(kept)])[0].output


@pytest.mark.parametrize("marker", ["- ", "1. ", "• ", "(a) "])
def test_a_list_marker_stays_in_front(marker, translator):
    marked, plain = load(translator).decode(
        [f"{start}The dog sees the man." for start in (marker, "")]
    )
    assert marked.output == marker + plain.output


def test_the_dry_run_names_each_rule_with_its_evidence(cli):
    dry_run = ["train", config_for(sentences(1500)), "--dry-run"]
    rules = {rule["name"]: rule["evidence"] for rule in cli(*dry_run, *JSON).json["rules"]}
    assert rules.keys() >= {"sentence_splitting", "truecasing", "placeholders", "pass_through"}
    assert all(rules.values()) and "pairs copy a rare name" in rules["placeholders"]
    assert "sentence splitting" in cli(*dry_run).out
    off = sets("task.normalize=false", "task.augment=false")
    assert cli(*dry_run, *off, *JSON).json["rules"] == []
