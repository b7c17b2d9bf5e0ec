"""A made pair must be one that the user's rule would give, whatever that rule is."""

import re
import unicodedata
from datetime import date, datetime, timedelta
from random import Random

import pytest
from babel.dates import format_date
from corpora import invented

from transformer_cli.text.copying import with_both_cases
from transformer_cli.text.forms import Texts, find_swaps, glossaries_for, swapped
from transformer_cli.text.glossaries import users_glossary
from transformer_cli.text.hallucination import Hallucinator
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import Characters

# Among these, one is inside another, or begins as another ends, or is in a rule's fixed text.
NAMES = """Al Ann Anna Annabel Jo Olsen Sam Adams Martin Martinez Tina Eva Valle Li Lindqvist Morgan
Example Dearing Müller Zoltán Chloé Kira Corbin James Church Finch Mary Oliver Schmidt Userkaf
Katherine Rodriguez Nakamura Okafor Papadopoulos Thompson Yamamoto Ingrid Quentin Bianchi Edwards
Gustav Hopper Ibrahim Jackson Kowalski Lovelace Novak Patel Rahman Turing Vasquez Walker"""
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def name(random):
    return random.choice(NAMES.split())


def person(random):
    return " ".join(name(random) for _ in range(random.choice([2, 2, 3])))


def number(random):
    return str(random.randrange(1, 10 ** random.randint(2, 8)))


def amount(random):
    return f"{int(number(random)):,}.{random.randrange(100):02}"


def day(random):
    return f"{random.randint(1, 28)}/{random.randint(1, 12)}/{random.randint(1950, 2030)}"


def compact_day(random):
    return "{2}{1:0>2}{0:0>2}".format(*day(random).split("/"))


def named_day(random):
    return f"{random.randint(1, 28)} {random.choice(MONTHS)} {random.randint(1950, 2030)}"


def phone(random):
    return "({}{}{}) {}{}{}-{}{}{}{}".format(*random.choices("0123456789", k=10))


def letter(random):
    return f"{random.choice(['sender', 'receiver'])} {name(random)} {name(random)}"


def sentence(random):
    parts = [name(random), f"order {number(random)}", f"invoice {number(random)}", name(random)]
    return " ".join(random.sample(parts, 4))


def cited(random):
    parts = [str(random.randint(1950, 1999)), str(random.randint(3000, 9999)), name(random)]
    return " ".join(random.sample(parts, 3))


def path(random):
    return f"/{invented(random)}/{invented(random)}/{name(random)}.txt"


FIRST_CUES, LAST_CUES = ["one", "top", "pre", "old"], ["two", "end", "new", "low"]


def cued(random):
    return f"{random.choice(FIRST_CUES + LAST_CUES)}: {name(random)} {name(random)}"


def on_words(rule):
    return lambda text: rule(*re.split("[ /]", text))


def on_names(rule):
    return lambda text: rule(text.split()[0], text.split()[-1])


def initials(text):
    return "".join(word[0] for word in text.split())


def plain(text):
    return unicodedata.normalize("NFD", text).encode("ascii", "ignore").decode().lower()


def plural(word):
    return word + ("es" if word.endswith(("s", "z", "ch")) else "s")


RULES = {
    "twice": (person, on_names(lambda a, b: f"{a} {b} <{a.lower()}.{b.lower()}@example.org>")),
    "three times": (name, lambda a: f"{a}{a.upper()}-{a.lower()}"),
    "a source that repeats": (lambda r: "{0} <{0}@x.org>".format(name(r)), on_words(max)),
    "a file's stem": (path, lambda text: text.rpartition("/")[2].partition(".")[0]),
    "one of many cues": (cued, lambda text: text.split()[1 if text[:3] in FIRST_CUES else 2]),
    "initial": (person, on_names(lambda a, b: f"{b}, {a[0]}.")),
    "name and initials": (person, lambda text: f"{text} ({initials(text)})"),
    "initials alone": (person, initials),
    "prefixes alone": (person, on_names(lambda a, b: f"{a[:2]}{b[:2]}".lower())),
    "link": (person, on_names(lambda a, b: f"[{a} {b}](/people/{b.lower()}_{a[0].lower()})")),
    "login": (person, on_names(lambda a, b: f"{a[0]}{b}".lower())),
    "name and prefixes": (person, on_names(lambda a, b: f"{a[:2]}{b[:3]}: {a} {b}")),
    "name and ending": (person, on_names(lambda a, b: f"{b}/{b[-3:]}")),
    "four letters": (person, on_names(lambda a, b: f"{b[:4].upper()}-{a}")),
    "cut to a width": (person, on_names(lambda a, b: f"{a[0]}{b}"[:7].lower())),
    "padded to a width": (name, lambda a: a.ljust(14, ".")),
    "capitals": (person, str.upper),
    "camel case": (person, lambda text: text.replace(" ", "")),
    "fixed words": (person, on_names(lambda a, b: f"Dear {a}, see Martin for an example")),
    "fixed prefix": (name, lambda a: f"user{a.lower()}"),
    "no accents": (person, plain),
    "with and without accents": (name, lambda a: f"{a} <{plain(a)}>"),
    "no vowels": (person, lambda text: re.sub("[aeiou]", "", text)),
    "article": (name, lambda a: f"{'an' if a[0] in 'AEIOU' else 'a'} {a}"),
    "plural": (name, plural),
    "possessive": (
        lambda r: name(r) + r.choice(["", "s"]),
        lambda a: a + ("'" if a.endswith("s") else "'s"),
    ),
    "a keyword selects": (letter, on_words(lambda key, a, b: a if key == "sender" else b)),
    "a copied keyword": (letter, on_words(lambda k, a, b: f"{k}: {a if k == 'sender' else b}")),
    "number after a keyword": (sentence, lambda text: re.search(r"order (\d+)", text)[1]),
    "year among numbers": (cited, lambda text: re.search(r"\b19\d\d", text)[0]),
    "separators in": (number, lambda text: f"{int(text):,}"),
    "separators out": (amount, lambda text: text.replace(",", "")),
    "no trailing zeros": (amount, lambda text: text.rstrip("0").rstrip(".")),
    "zeros in": (number, lambda text: text.zfill(9)),
    "zeros out": (lambda random: number(random).zfill(9), lambda text: str(int(text))),
    "number twice": (number, lambda text: f"{text} (ends in {text[-2:]})"),
    "country code": (phone, lambda text: "+1-" + re.sub(r"\D+", "-", text[1:])),
    "digits only": (phone, lambda text: re.sub(r"\D", "", text)),
    "fixed digits": (sentence, lambda text: re.sub(r"order ", "order 44", text)),
    "padded date": (day, on_words(lambda d, m, y: f"{y}-{m:0>2}-{d:0>2}")),
    "short year": (day, on_words(lambda d, m, y: f"{y[2:]}{m:0>2}{d:0>2}")),
    "digits reordered": (compact_day, lambda text: text[6:] + text[4:6] + text[:4]),
    "month to a name": (day, on_words(lambda d, m, y: f"{d} {MONTHS[int(m) - 1]} {y}")),
    "month to a number": (named_day, on_words(lambda d, m, y: f"{d}.{MONTHS.index(m) + 1}.{y}")),
}


def examples(draw, rule, seed):
    random = Random(seed)
    return [Texts(source, rule(source)) for source in [draw(random) for _ in range(20)]]


def made_pairs(rule_name, seed):
    random = Random(seed)
    texts = examples(*RULES[rule_name], seed)
    written = [text for pair in texts for text in pair]
    tokenizer = with_both_cases(Characters.learn([*written, *MONTHS], 999))
    pairs = [Pair(*map(tokenizer.encode, pair)) for pair in texts]
    hallucinator = Hallucinator(pairs, tokenizer, glossaries_for(texts, None))
    for (source, _), pair in zip(texts * 2, pairs * 2, strict=True):
        yield source, *map(tokenizer.decode, hallucinator.varied(pair, random))


@pytest.mark.parametrize("rule_name", RULES)
def test_a_made_pair_obeys_the_rule(rule_name):
    made = [triple for seed in range(8) for triple in made_pairs(rule_name, seed)]
    rule = RULES[rule_name][1]
    assert [triple for triple in made if rule(triple[1]) != triple[2]] == []
    # Changing nothing would obey every rule.
    assert any(source != new_source for source, new_source, _ in made)


@pytest.mark.parametrize("rule_name", ["twice", "separators out", "padded date", "country code"])
def test_most_pairs_are_changed(rule_name):
    changed = [source != new_source for source, new_source, _ in made_pairs(rule_name, 0)]
    assert sum(changed) > len(changed) / 2


def test_words_that_cannot_matter_are_changed_too():
    folders = [(old[:7], new[:7]) for old, new, _ in made_pairs("a file's stem", 0)]
    assert sum(old != new for old, new in folders) > len(folders) / 2


STATES = {"Texas": "TX", "Ohio": "OH", "Virginia": "VA", "West Virginia": "WV", "Indiana": "IN"}
STATES |= {"New York": "NY", "Maine": "ME", "Georgia": "GA", "Utah": "UT"}
GLOSSARY = users_glossary([*STATES.items()])
DAYS = [date(2003, 1, 1) + timedelta(n) for n in range(0, 3650, 11)]  # years look like months


def dates(pattern, days=DAYS):
    return lambda random: format_date(random.choice(days), pattern, "en")


def read(text):
    """Any day goes with any month."""
    day, month, year = text.split()[-3:]
    return int(day), datetime.strptime(month, "%B").month, int(year)


def on_date(rule):
    return lambda text: rule(*read(text))


def born(random):
    return f"{random.choice(['May', 'June', 'April', 'Ann', 'Sam'])} {in_full(random)}"


def address(random):
    return f"{name(random)}, {random.choice([*STATES])}"


def on_address(rule):
    return lambda text: rule(*text.split(", "))


def in_german(pattern):
    return on_date(lambda d, m, y: f"{d}. {format_date(date(y, m, 1), pattern, 'de')}")


in_full = dates("d MMMM y")
WITH_FORMS = {
    "name to number": (in_full, on_date(lambda d, m, y: f"{y}-{m:02}-{d:02}")),
    "a day like its month": (
        dates("d MMMM y", [day for day in DAYS if day.day <= 4 and day.month <= 6]),
        on_date(lambda d, m, y: f"{d}/{m}/{y}"),
    ),
    "a year like its month": (in_full, on_date(lambda d, m, y: f"{m:02}/{y % 100:02}")),
    "a fixed day": (in_full, on_date(lambda d, m, y: f"{y}-{m:02}-01")),
    "capitals": (in_full, on_date(lambda d, m, y: f"{d:02}{MONTHS[m - 1].upper()}{y}")),
    "German": (in_full, in_german("MMMM y")),
    "German with dots": (in_full, in_german("MMM y")),
    "one of two numbers padded": (day, on_words(lambda d, m, y: f"{y} {m} {d:0>2}")),
    "May as a name": (
        born,
        lambda text: f"{text.split()[0]}: {MONTHS[read(text)[1] - 1]} {read(text)[2]}",
    ),
    "May as a name that is dropped": (born, on_date(lambda d, m, y: f"{d}.{m}.{y}")),
    "weekday": (
        dates("EEE d"),
        on_words(lambda w, d: f"{d} {WEEKDAYS[w]}"),
    ),
    "glossary": (address, on_address(lambda town, state: f"{STATES[state]} {town}")),
}
WEEKDAYS = {f"{day:%a}": f"{day:%A}" for day in DAYS}
WITHOUT_FORMS = {
    "a weekday that depends on the date": (
        in_full,
        on_date(lambda d, m, y: f"{date(y, m, d):%A} {d:02}/{m}/{y}"),
    ),
    "quarter": (in_full, on_date(lambda d, m, y: f"{y}-{m:02} Q{(m + 2) // 3}")),
    "next month": (in_full, on_date(lambda d, m, y: f"{d}/{m % 12 + 1}/{y}")),
    "a copied month": (in_full, on_words(lambda d, m, y: f"{m} {d}, {y}")),
    "the later month": (
        lambda random: " ".join(random.sample(MONTHS, 2)),
        lambda text: str(max(map(MONTHS.index, text.split())) + 1),
    ),
    "padded to a width": (day, on_words(lambda d, m, y: f"{date(1, int(m), 1):%B}".ljust(12, "."))),
    "padded after one keyword": (
        lambda random: f"{random.choice(['room', 'seat'])} {random.randint(1, 14)}",
        on_words(lambda key, n: f"{key} {n:0>2}" if key == "room" else f"{key} {n}"),
    ),
    "an article": (
        address,
        on_address(lambda _, state: f"{'an' if state[0] in 'OI' else 'a'} {STATES[state]} town"),
    ),
}


def with_forms_swapped(texts):
    swaps = find_swaps(texts, glossaries_for(texts, GLOSSARY))
    return {made for pair in swaps for made in swapped(pair, swaps[pair])}


@pytest.mark.parametrize("rule_name", WITH_FORMS | WITHOUT_FORMS)
def test_a_pair_with_other_forms_obeys_the_rule(rule_name):
    draw, rule = (WITH_FORMS | WITHOUT_FORMS)[rule_name]
    made = {pair for seed in range(8) for pair in with_forms_swapped(examples(draw, rule, seed))}
    assert [pair for pair in made if rule(pair.source) != pair.target] == []
    assert made or rule_name in WITHOUT_FORMS


def test_one_pair_shows_no_forms_and_two_do():
    texts = [Texts("Ann, Texas", "Ann TX"), Texts("Sam", "Sam"), Texts("Eva, Utah", "Eva UT")]
    assert not with_forms_swapped(texts[:2])
    assert ("Ann, West Virginia", "Ann WV") in with_forms_swapped(texts)


def test_a_thing_that_a_pair_treats_differently_is_not_swapped_in():
    draw, rule = WITH_FORMS["glossary"]
    texts = [pair for pair in examples(draw, rule, 0) if "Ohio" not in pair.source]
    made = with_forms_swapped([*texts, Texts("Eva, Ohio", "Ohio Eva")])
    assert made and not any("Ohio" in pair.source for pair in made)


@pytest.mark.parametrize("rule_name", ["initial", "login", "country code", "padded date"])
def test_month_names_are_not_loaded_where_they_cannot_matter(rule_name):
    glossaries = glossaries_for(examples(*RULES[rule_name], 0), None)
    assert [glossary.name for glossary in glossaries] == ["padded numbers"]
