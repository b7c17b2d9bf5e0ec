"""What `auto` makes of a corpus, and text as people type it."""

import unicodedata
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest
from helpers import JSON, QUICK, data_of, number_pairs, same_bytes, sets, stopped_after, write_tsv

from transformer_cli import load
from transformer_cli.config.settings import settings_of
from transformer_cli.data.codec import Codec

NOUNS = [
    "dog",
    "cat",
    "man",
    "woman",
    "child",
    "bird",
    "horse",
    "farmer",
    "teacher",
    "driver",
    "baker",
    "singer",
]
VERBS = ["sees", "follows", "greets", "paints", "helps", "calls", "finds", "feeds"]


def invented(random, length=6):
    return "".join(random.choices("aeioubdgklmnprst", k=length))


def sentences(count):
    """A made-up language that reverses each word. Names and numbers stay as they are."""
    random, pairs = Random(0), []
    for _ in range(count):
        words = ["the", random.choice(NOUNS), random.choice(VERBS), "the", random.choice(NOUNS)]
        extra = [
            ["in", invented(random).title()],
            ["at", str(random.randrange(9999))],
            ["at", "the", "café's"],
        ]
        words += random.choice([*extra, [], [], [], [], []])
        other = [word[::-1].upper() if word.islower() else word for word in words]
        other += ["LA"] * ("cat" in words) + ["ENO ERON"] * ("the" in words[5:] or "feeds" in words)
        pairs.append(("T" + " ".join(words)[1:] + ".", " ".join(other) + "."))
    return pairs


def pronunciations(count, letters="abcdefghijklmnop"):
    random = Random(0)
    words = ["".join(random.choices(letters, k=random.randint(3, 7))) for _ in range(count)]
    return [(word, " ".join(f"{chr(0x250 + ord(c) % 20)}ː" for c in word)) for word in words]


def dates(count):
    days = (date(1900, 1, 1) + timedelta(7 * n) for n in range(count))
    return [(f"{day:%A the %d of %B, %Y}", day.isoformat()) for day in days]


def config_for(pairs):
    write_tsv("pairs.tsv", pairs)
    Path("mine.yaml").write_text("task: {name: text, train: pairs.tsv}")
    return "mine.yaml"


def codec_for(pairs):
    return Codec.from_stored(data_of(config_for(pairs)).codec.stored())


def reading(codec, line):
    return [codec.source.decode(codec.encode_source(s, "").ids) for s in codec.sentences(line)]


@pytest.fixture(scope="module")
def prose(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("prose"))
        return codec_for(sentences(1500))


@pytest.mark.parametrize(
    ("pairs", "kinds"),
    [
        (pronunciations(800), ("char", "word")),
        (pronunciations(800, [chr(0xAC00 + 7 * n) for n in range(900)]), ("nfd", "word")),
        (pronunciations(300) * 3, ("char", "word")),
        (
            [(f"{w} V PST {n} SG", w + "ed"[:n]) for w, _ in pronunciations(200) for n in (1, 2)],
            ("char", "char"),
        ),
        (
            [(source, "yes" if "dog" in source else "no") for source, _ in sentences(800)],
            ("bpe", "word"),
        ),
        (dates(800), ("char", "char")),
        (sentences(800), ("bpe", "bpe")),
    ],
)
def test_each_side_gets_the_tokens_that_suit_it(pairs, kinds):
    codec = codec_for(pairs)
    assert (codec.source.kind, codec.target.kind) == kinds
    assert codec.is_shared == (kinds[0] == kinds[1])


def test_the_dry_run_says_what_was_chosen_and_the_run_stores_it(cli):
    train = ["train", config_for(pronunciations(300)), *sets("model.heads=5", "train.steps=2")]
    chosen = cli(*train, "--dry-run", *JSON).json["chosen"]
    settings = {key: value for choice in chosen for key, value in choice["settings"].items()}
    assert all(choice["reason"] for choice in chosen) and "train.epochs" not in settings
    assert settings["task.target_tokenizer"] == "word" and settings["model.d_model"] % 10 == 0
    assert "symbols between spaces" in cli(*train, "--dry-run").out
    cli(*train)
    assert settings.items() <= settings_of(load("runs/mine").config).items()


def test_more_data_gets_a_larger_model_and_less_regularisation():
    small, large = (data_of(config_for(pronunciations(n))).config for n in (1000, 20_000))
    assert small.model.d_model < large.model.d_model
    assert small.train.weight_decay > large.train.weight_decay
    assert small.train.epochs > large.train.epochs


def test_a_given_tokenizer_wins(cli):
    options = ["task.tokenizer=bpe", "task.target_tokenizer=char"]
    codec = data_of(config_for(pronunciations(300)), *options).codec
    assert (codec.source.kind, codec.target.kind) == ("bpe", "char")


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


def test_a_line_is_taken_a_sentence_at_a_time(prose):
    assert prose.sentences("The dog sees Dr. Oz. The cat helps J. Doe! the man calls.") == [
        "The dog sees Dr. Oz. The cat helps J. Doe! the man calls."
    ]
    assert len(prose.sentences("The dog sees the cat. The man calls at 12. The bird helps.")) == 3
    assert len(prose.sentences("a man sees an owl. a dog helps.")) == 2
    assert len(prose.sentences("Prof. Lee sees the cat.")) == 1
    paragraphs = [(f"{a} {a}", f"{b} {b}") for a, b in sentences(300)]
    assert len(codec_for(paragraphs).sentences(paragraphs[0][0])) == 1


def test_a_tokenised_corpus_has_its_input_tokenised():
    tokenised = [
        (a.lower().replace(".", " .").replace("'", " &apos;"), b) for a, b in sentences(600)
    ]
    assert reading(codec_for(tokenised), "The Dog sees the café's cat.") == [
        "the dog sees the café &apos;s cat ."
    ]


def test_case_is_kept_where_the_target_follows_it():
    pairs = [(a.rstrip("."), a) for a, _ in sentences(600)] + [("ABCDEFGHIJKLMNOPQRSTUVWXYZ",) * 2]
    line = "The Dog sees THE CAT"
    assert reading(codec_for(pairs), line)[0].split()[1:] == line.split()[1:]


def test_words_that_the_task_respells_are_not_passed_through():
    pairs = [(a, a.replace("e", "é")) for a, _ in sentences(3000)]
    codec = Codec.from_stored(data_of(config_for(pairs), "task.tokenizer=bpe").codec.stored())
    assert codec.placeholders.kinds == ["number"]


def test_a_name_ends_where_its_script_does(prose):
    assert prose.encode_source("Tom无法打开。", "").hidden == {"Tom": "①"}


def test_a_list_of_words_takes_a_phrase_word_by_word():
    assert reading(codec_for(pronunciations(300)), "Abc  déf") == ["abc", "def"]


def test_names_in_another_script_are_not_passed_through():
    cyrillic = {n: n - 65 + 0x410 for n in range(65, 123)}
    pairs = [(a, b.translate(cyrillic)) for a, b in sentences(3000)]
    assert codec_for(pairs).placeholders.kinds == ["number"]


def test_a_translator_keeps_names_numbers_and_every_sentence(cli):
    cli("train", config_for(sentences(1500)), *sets("train.steps=150", "train.batch_tokens=512"))
    line = (
        "THE DOG SEES THE CAT. The man helps the bird in Zarvok. The bird finds the dog at 47215."
    )
    out = cli("decode", "mine.yaml", "--format", "plain", stdin=f"{line}\n".encode()).out
    assert (
        out == "EHT GOD SEES EHT TAC LA. EHT NAM SPLEH EHT DRIB NI Zarvok. "
        "EHT DRIB SDNIF EHT GOD TA 47215.\n"
    )
    assert (
        len({o.output for o in load("runs/mine").decode([line], beam=3, n_best=3)[0].alternatives})
        == 3
    )


def test_a_word_list_gives_a_useful_model(cli):
    summary = cli("train", config_for(pronunciations(800)), "--set", "train.steps=400", *JSON).json
    assert summary["exact_match"] > 0.8 and summary["warning"] is None
    assert summary["wer"] < 0.1


@pytest.mark.parametrize("pairs", [pronunciations(300), sentences(600)], ids=["joined", "hidden"])
def test_made_pairs_are_the_same_on_resuming(pairs, cli):
    train = ["train", config_for(pairs), *sets(*QUICK), "--device", "cpu"]
    cli(*train, "--out", "whole")
    with stopped_after(4):
        cli(*train, "--out", "run", status=130)
    cli("train", "--resume", "run", "--device", "cpu")
    assert same_bytes("whole", "run")


def test_a_few_pairs_are_learned_and_not_validated(cli):
    result = cli("train", config_for(number_pairs(10)), *JSON)
    assert "So few pairs (10) cannot be validated" in result.err
    assert (result.json["exact_match"], result.json["seen_in_training"]) == (1, 10)
    assert not result.json["stopped_early"]


def test_a_useless_model_says_so_and_names_the_cause(cli):
    pairs, train = pronunciations(400), ["train", "mine.yaml", *sets(*QUICK, "train.steps=100")]
    config_for(pairs)
    assert "task.tokenizer" in cli(*train, "--set", "task.tokenizer=word", *JSON).json["warning"]
    config_for([(a, b) for (a, _), (_, b) in pairwise(pairs)])
    message = cli(*train).err
    assert "learned nothing useful" in message and "aligned" in message
