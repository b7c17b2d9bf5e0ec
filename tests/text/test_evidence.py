"""A text rule is on only where the pairs allow it, so it never changes an answer."""

import json
from pathlib import Path
from random import Random

import pytest
from corpora import (
    NOUNS,
    VERBS,
    config_for,
    inflections,
    invented,
    names,
    preprocessor_for,
    pronunciations,
    reading,
    sentences,
)
from helpers import QUICK, sets

from transformer_cli import load


def test_a_classifier_never_answers_with_a_number():
    labelled = [(source.lower()[:-1], source.split()[2]) for source, _ in sentences(1500)]
    preprocessor = preprocessor_for([pair for pair in labelled if not pair[0][-1].isdigit()])
    [source] = preprocessor.encode_line("cook 4 eggs", "").sources
    assert not source.hidden and preprocessor.split("4").texts == ["4"]


def test_numbers_are_not_hidden_if_many_targets_spell_them_out():
    random, digits = Random(0), "null eins zwei drei vier fünf sechs sieben acht neun".split()  # noqa: SIM905
    pairs = []
    for source, target in sentences(1500):
        number = str(random.randrange(1000, 9999))
        spelled = " ".join(digits[int(digit)] for digit in number)
        if random.random() < 0.3:
            pairs.append((f"{source[:-1]} extension {number}.", f"{target[:-1]} {spelled}."))
        else:
            pairs.append((f"{source[:-1]} order {number}.", f"{target[:-1]} {number}."))
    line = "The dog sees the cat extension 4711."
    assert reading(preprocessor_for(pairs), line) == [line]


def test_sources_of_two_sentences_with_one_answer_stay_whole():
    pairs = sentences(1500)
    pairs[::12] = [(f"The car is {noun}. What is my car?", f"{noun}.") for noun in NOUNS * 11][:125]
    assert reading(preprocessor_for(pairs), pairs[0][0]) == [pairs[0][0]]


def test_a_language_tag_goes_with_every_sentence():
    pairs = [(f">>{'de' if n % 2 else 'fr'}<< {a}", b) for n, (a, b) in enumerate(sentences(1500))]
    assert reading(
        preprocessor_for(pairs), ">>de<< The dog sees the cat. The man helps the bird."
    ) == [
        ">>de<< The dog sees the cat.",
        ">>de<< The man helps the bird.",
    ]


def test_capitals_between_spaces_are_not_folded():
    rows = [(a.title(), b.title(), tags) for a, b, tags in inflections(500)]
    pairs = [
        (" ".join([*a, *(f"[{t}]" for t in tags.split(";"))]), " ".join(b)) for a, b, tags in rows
    ]
    preprocessor = preprocessor_for(pairs, "task.tokenizer=word")
    assert all(reading(preprocessor, source) == [source] for source, _ in pairs)


@pytest.fixture(scope="module")
def prose(tmp_path_factory):
    """It knows `who`, `it` and `r` in lower case, and has seen every letter in both."""
    pairs = sentences(1500)
    pairs[::10] = [(f"The {noun} who calls it r helps.", f"EHT {noun} TI.") for noun in NOUNS * 13][
        :150
    ]
    pairs += [("The abcdefghijklmnopqrstuvwxyz ABCDEFGHIJKLMNOPQRSTUVWXYZ-2.", "EHT X Y.")]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("prose"))
        return preprocessor_for(pairs)


@pytest.mark.parametrize(
    "line",
    [
        "pH helps the dog.",
        "mRNA helps the dog.",
        "eBay helps the dog.",
        "The WHO calls the IT driver.",
        "The man calls ls -R.",
        "The man finds SnO2.",
    ],
)
def test_a_word_that_is_cased_on_purpose_stays_as_typed(line, prose):
    assert prose.rules.truecasing and prose.rules.cleaned(line) == line


def test_the_dashes_of_a_command_stay_where_they_are():
    random = Random(0)
    pairs = [
        (f"{verb} -r -f {invented(random)} . -v", f"{invented(random)} {noun} x y")
        for verb in VERBS * 20
        for noun in NOUNS
    ]
    line = "sees -r -f my-file"
    preprocessor = preprocessor_for([*pairs, (line, "a b c d")], "task.tokenizer=bpe")
    assert reading(preprocessor, line) == [line]


def test_turkish_pairs_its_own_capitals():
    words = ["iki", "ışık", "için", "kapı", "bir", "ev"]
    random = Random(0)
    sources = [["Bu", *random.choices(words, k=5)] for _ in range(900)]
    sources += [["İki", "ev", "bir"], ["Işık", "ev", "bir"]] * 3
    pairs = [
        (" ".join(words) + ".", " ".join(invented(Random(w)) for w in words) + ".")
        for words in sources
    ]
    rules = preprocessor_for(pairs, "task.tokenizer=bpe").rules
    assert rules.cleaned("iki ev bir.") == "İki ev bir."
    assert rules.cleaned("BU IŞIK İÇİN.") == "Bu ışık için."


def test_a_plain_model_that_copies_reports_a_letter_that_it_lacks():
    pairs = [(source, source + "s") for source, _ in names(300)]
    preprocessor = preprocessor_for(pairs, "model.pointer=false")
    assert reading(preprocessor, "Señor") == ["Se<unk>or"]
    assert preprocessor.unusual(preprocessor.encode_line("Señor Po", ""))


def test_a_word_list_with_a_few_phrases_goes_word_by_word():
    words = [word for word, _ in pronunciations(1000)]
    pairs = [(word, word.replace("a", "e")) for word in words] + [("ab cd", "abcd")] * 15
    segments = preprocessor_for(pairs).split("abc def, ghi jkl")
    assert segments.texts == ["abc", "def", "ghi", "jkl"]
    assert segments.joined(["1", "2", "3", "4"]) == "1 2, 3 4"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("abc.", ["abc"]),
        ("«abc»", ["abc"]),
        ("abc, def !", ["abc", "def"]),
        ("abc-def", ["abc", "def"]),
    ],
)
def test_punctuation_has_no_sound(line, words):
    segments = preprocessor_for(pronunciations(300)).split(line)
    assert segments.joined(segments.texts) == " ".join(words)


@pytest.mark.parametrize(
    ("change", "line"),
    [
        (lambda a, b: (f"{a[:-1]} ②.", f"{b[:-1]} ②."), "The dog sees ② at 4711."),
        (
            lambda a, b: (f"{a[:-1]} at {len(a + b) ** 2}.", f"{b[:-1]} VIELE."),
            "The dog sees at 4711.",
        ),
    ],
    ids=["has the marks", "changes numbers"],
)
def test_in_fine_tuning_the_childs_pairs_decide(change, line, cli):
    cli("train", config_for(sentences(1500)), *sets(*QUICK, "train.steps=1"), "--out", "parent")
    assert reading(load("parent").translator.preprocessor, "The dog at 4711.") == ["The dog at ①."]
    config_for([change(*pair) for pair in sentences(300)])
    cli(
        "train",
        "mine.yaml",
        "--from",
        "parent",
        *sets("train.steps=1", "train.folds=1"),
        "--out",
        "child",
    )
    preprocessor = load("child").translator.preprocessor
    [source] = preprocessor.encode_line(line, "").sources
    assert preprocessor.decode(source.ids, source) == preprocessor.as_read(source) == line


def test_long_formulae_are_strings_and_not_sentences():
    random, elements = Random(0), ["Sn", "SN", "Co", "CO", "O2", "Na", "(OH)", "H2"]
    formulae = ["".join(random.choices(elements, k=random.randint(20, 70))) for _ in range(300)]
    preprocessor = preprocessor_for([(formula, str(formula.count("Sn"))) for formula in formulae])
    assert preprocessor.source.kind == "char"
    assert preprocessor.rules.evidence().keys() == {"normalization"}


def test_a_run_and_its_export_list_no_private_string_and_no_order(cli):
    secret = ("The Xylqavor code is 90817263 quenwhistle.", "EHT Xylqavor EDOC 90817263 ZUMPRAT.")
    pairs, stored = [*sentences(1500), secret], []
    for name, order in [("a", pairs), ("b", pairs[::-1])]:
        cli("train", config_for(order), *sets(*QUICK, "train.steps=1"), "--out", name)
        stored.append(json.loads(Path(name, "vocabulary.json").read_text()))
    assert (
        stored[0]["rules"]["placeholders"]["known"] == stored[1]["rules"]["placeholders"]["known"]
    )
    assert stored[0]["rules"]["truecasing"]["forms"] == stored[1]["rules"]["truecasing"]["forms"]
    cli("export", "a", "--to", "export")
    content = b"".join(
        path.read_bytes() for name in ("a", "export") for path in Path(name).iterdir()
    )
    assert not [
        word for word in (b"ylqavor", b"90817263", b"quenwh", b"ZUMPRAT") if word in content
    ]


def test_the_lexicon_counts_a_bounded_number_of_word_pairs(monkeypatch):
    from transformer_cli.text import lexicon
    from transformer_cli.text.pairs import Row

    random, counted = Random(0), []
    words = [invented(random) for _ in range(500)]
    rows = [
        Row((" ".join(random.choices(words, k=100)),), " ".join(random.choices(words, k=100)))
        for _ in range(1000)
    ]
    monkeypatch.setattr(lexicon, "product", lambda a, b: counted.append(len(a) * len(b)) or [])
    lexicon.learn_lexicon(rows)
    assert 0 < sum(counted) <= lexicon.MOST_MEETINGS
