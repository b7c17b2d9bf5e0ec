"""Made-up corpora, and the preprocessor that `auto` learns from one."""

from datetime import date, timedelta
from pathlib import Path
from random import Random

from helpers import data_of, write_tsv

from transformer_cli.text.preprocessor import Preprocessor

NOUNS = "dog cat man woman child bird horse farmer teacher driver baker singer".split()  # noqa: SIM905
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


def names(count, seed=0):
    """`Ada Lovelace` gives `Lovelace, A.`."""
    random = Random(seed)
    people = [[invented(random, random.randint(3, 8)).title() for _ in "ab"] for _ in range(count)]
    return [(f"{first} {last}", f"{last}, {first[0]}.") for first, last in people]


def tags_of_names(count):
    """`Kira Corbin` gives `KiCo`, and so does `Kira Ann Corbin`."""
    people = [source.split() for source, _ in names(count)]
    middles = [["Ann"] * (n % 3 == 0) for n in range(count)]
    return [
        (" ".join([first, *middle, last]), first[:2] + last[:2])
        for (first, last), middle in zip(people, middles, strict=True)
    ]


def orders_in_messages(count, words=36):
    random, pairs = Random(0), []
    for _ in range(count):
        order, text = str(random.randrange(10**5, 10**6)), random.choices(NOUNS + VERBS, k=words)
        text.insert(random.randrange(words), f"order {order}")
        pairs.append((" ".join(text).capitalize() + ".", order))
    return pairs


def inflections(count, seed=0):
    """A lemma, its form and its tags."""
    random, endings = Random(seed), {"N;SG": "", "N;PL": "en", "V;PST": "te"}
    drawn = [(invented(random), random.choice([*endings])) for _ in range(count)]
    return [(lemma, lemma + endings[tags], tags) for lemma, tags in drawn]


def preprocessor_for(pairs, *settings):
    """As a run would store it and read it back."""
    return Preprocessor.from_stored(data_of(config_for(pairs), *settings).preprocessor.stored())


def reading(preprocessor, line):
    """The sentences that the model gets."""
    return [preprocessor.as_read(source) for source in preprocessor.encode_line(line, "").sources]
