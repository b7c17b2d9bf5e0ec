"""Thirty rewrites of the kind that people do in a spreadsheet, as generators of random pairs.

They come in fifteen couples of a like kind. A seeded coin gave one of each couple to TUNING and the
other to HELD_OUT, before any setting was chosen. Never choose a setting by its score on HELD_OUT.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from random import Random

Pair = tuple[str, ...]  # the input columns, and then the target
Rewrite = Callable[[Random], Pair]

FIRST_NAMES = """Ada Alan Amara Andrés Anna Bao Ben Carlos Chen Chloé Daniel Deepa Elena Elizabeth
Emil Eva Fatima Felix Grace Gustav Hana Hugo Ian Ingrid Isabel Jamal Jo Jonathan Kai Katherine Kofi
Lars Leila Li Lucas Margaret Mei Mohammed Nadia Niels Noor Olga Omar Paul Priya Quentin Rosa Ruth
Sam Sofia Søren Tariq Tom Uma Victor Wei William Ximena Yuki Yusuf Zoe Zoltán"""
LAST_NAMES = """Abbott Adeyemi Ali Andersson Baker Bianchi Brown Castillo Chatterjee Cohen Davis
Dubois Edwards Evans Fernández Fischer Fox Garcia Gupta Hansen Hopper Ibrahim Ito Jackson Jensen Kim
Kowalski Lee Lindqvist Lovelace Martin Müller Nakamura Ng Nguyen Novak Okafor Olsen Papadopoulos
Patel Quinn Rahman Rodriguez Rossi Schmidt Silva Smith Tanaka Thompson Turing Underwood Varga
Vasquez Walker Williams Wu Xu Yamamoto Young Zhang Zimmermann"""
WORDS = """account annual archive area audit backup balance batch bill budget cache chart client
code copy cost count customer daily data date draft entry error export field file final first form
group id image index invoice item job key last level limit line list log map max meeting menu name
net new note number offer old order page payment photo plan price profile project quarter query
queue rate report result review row sales score size start status stock summary tax team test time
total type unit update user value view week width work year zone"""
CITIES = """Albany,Ann Arbor,Austin,Baton Rouge,Boise,Boston,Chicago,Dallas,Denver,Des Moines,
El Paso,Eugene,Fargo,Fort Worth,Helena,Houston,Jacksonville,Kansas City,Las Vegas,Lincoln,Madison,
Miami,Nashville,New York,Oakland,Omaha,Phoenix,Portland,Reno,Salem,Salt Lake City,San Diego,
Santa Fe,Seattle,Springfield,Tampa,Tucson,Tulsa,Wichita,York"""
STATES = "AL AZ CA CO FL GA IA ID IL KS LA MA MI MT ND NE NM NV NY OH OK OR TN TX UT WA WI"


def first(random: Random) -> str:
    return random.choice(FIRST_NAMES.split())


def last(random: Random) -> str:
    return random.choice(LAST_NAMES.split())


def words(random: Random, fewest: int, most: int) -> list[str]:
    return random.sample(WORDS.split(), random.randint(fewest, most))


def word(random: Random) -> str:
    return random.choice(WORDS.split())


def digits(random: Random, count: int) -> str:
    return "".join(random.choices("0123456789", k=count))


def city(random: Random) -> str:
    return random.choice(CITIES.split(",")).strip()


def street(random: Random) -> str:
    return f"{last(random)} {random.choice(['Street', 'Road', 'Avenue', 'Lane', 'Drive'])}"


def host(random: Random) -> str:
    return f"{word(random)}.{random.choice(['com', 'org', 'net', 'io', 'de'])}"


def moment(random: Random) -> datetime:
    return datetime(1930, 1, 1) + timedelta(seconds=random.randrange(3_000_000_000))


def surname_and_initial(random: Random) -> Pair:
    given, family = first(random), last(random)
    return f"{given} {family}", f"{family}, {given[0]}."


def given_name_first(random: Random) -> Pair:
    given, family = first(random), last(random)
    return f"{family}, {given}", f"{given} {family}"


def initials(random: Random) -> Pair:
    names = [first(random) for _ in range(random.randint(1, 2))] + [last(random)]
    return " ".join(names), "".join(f"{name[0]}." for name in names)


def surname_in_capitals(random: Random) -> Pair:
    title = random.choice(["", "", "Dr. ", "Prof. ", "Ms "])
    family = last(random)
    return f"{title}{first(random)} {family}", family.upper()


def name_from_email(random: Random) -> Pair:
    given, family = first(random), last(random)
    return f"{given}.{family}@{host(random)}".lower(), f"{given} {family}"


def company_from_email(random: Random) -> Pair:
    user = random.choice([first(random), f"{first(random)}.{last(random)}"]).lower()
    domain = host(random)
    return f"{user}@{domain}", domain.partition(".")[0].title()


def email_from_two_columns(random: Random) -> Pair:
    given, family = first(random), last(random)
    return given, family, f"{given[0]}{family}@example.com".lower()


def label_from_two_columns(random: Random) -> Pair:
    town, code = city(random), digits(random, 5)
    return town, code, f"{code} {town.upper()}"


def product_code(random: Random) -> Pair:
    letters = "".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=3))
    number = digits(random, 5)
    return f"{letters}{number}", f"{letters.upper()}-{number}"


def invoice_number(random: Random) -> Pair:
    year, number = random.randint(1998, 2030), random.randint(1, 10 ** random.randint(1, 4))
    return f"INV-{year}-{number:05}", f"{number}/{year}"


def phone_number(random: Random) -> Pair:
    parts = digits(random, 3), digits(random, 3), digits(random, 4)
    form = random.choice(["({}) {}-{}", "{}.{}.{}", "{}{}{}"])
    return form.format(*parts), "+1-{}-{}-{}".format(*parts)


def masked_card(random: Random) -> Pair:
    groups = [digits(random, 4) for _ in range(4)]
    return random.choice([" ", "-", ""]).join(groups), f"**** {groups[-1]}"


def file_stem(random: Random) -> Pair:
    stem = "_".join(words(random, 1, 2))
    suffix = random.choice(["txt", "csv", "pdf", "xlsx", "py"])
    return f"/{'/'.join(words(random, 1, 3))}/{stem}.{suffix}", stem


def windows_path(random: Random) -> Pair:
    drive, parts = random.choice("CDEF"), words(random, 2, 3)
    return "\\".join([f"{drive}:", *parts]), "/".join(["/mnt", drive.lower(), *parts])


def host_of_address(random: Random) -> Pair:
    start, domain = random.choice(["http://", "https://", "https://www."]), host(random)
    return f"{start}{domain}/{'/'.join(words(random, 0, 2))}", domain


def id_in_query(random: Random) -> Pair:
    number = str(random.randint(1, 10 ** random.randint(2, 6)))
    fields = [f"id={number}", f"page={random.randint(1, 40)}"]
    random.shuffle(fields)
    return f"/{word(random)}?{'&'.join(fields)}", number


def city_of_address(random: Random) -> Pair:
    town, state = city(random), random.choice(STATES.split())
    return f"{random.randint(1, 2000)} {street(random)}, {town}, {state} {digits(random, 5)}", town


def house_number_last(random: Random) -> Pair:
    number, road, town = random.randint(1, 300), street(random), city(random)
    return f"{number} {road}, {town}", f"{road} {number}"


def iso_date(random: Random) -> Pair:
    day = moment(random)
    return f"{day.day}/{day.month}/{day.year}", f"{day:%Y-%m-%d}"


def short_date(random: Random) -> Pair:
    day = moment(random)
    return f"{day:%Y%m%d}", f"{day.month}/{day.day}/{day:%y}"


def timestamp(random: Random) -> Pair:
    time = moment(random)
    return f"{time:%Y-%m-%d %H:%M:%S}", f"{time:%d.%m.%Y %H:%M}"


def month_and_year(random: Random) -> Pair:
    day = moment(random)
    return f"{day:%A, %B} {day.day}, {day.year}", f"{day:%b-%y}"


def in_brackets(random: Random) -> Pair:
    inside = " ".join(words(random, 1, 2))
    parts = [*words(random, 1, 2), f"({inside})", *words(random, 0, 1)]
    return " ".join(parts).capitalize(), inside


def weight_in_text(random: Random) -> Pair:
    amount = random.choice([str(random.randint(1, 900)), f"{random.uniform(0, 90):.1f}"])
    unit = random.choice(["kg", "g", "lb"])
    parts = [*words(random, 1, 2), f"{amount}{unit}", *words(random, 0, 2)]
    return " ".join(parts), f"{amount} {unit}"


def snake_case(random: Random) -> Pair:
    head, *rest = words(random, 2, 4)
    return head + "".join(map(str.title, rest)), "_".join([head, *rest])


def pascal_case(random: Random) -> Pair:
    parts = words(random, 1, 4)
    return "_".join(parts), "".join(map(str.title, parts))


def slug(random: Random) -> Pair:
    parts = words(random, 2, 4)
    return " ".join(parts).title() + random.choice(["", "", "!", "?"]), "-".join(parts)


def proper_case(random: Random) -> Pair:
    name = f"{first(random)} {last(random)}"
    return random.choice([str.upper, str.lower, str.title])(name), name


def thousands_separators(random: Random) -> Pair:
    number = random.randint(1, 10 ** random.randint(3, 8))
    return str(number), f"{number:,}"


def euro_amount(random: Random) -> Pair:
    amount = random.uniform(1, 10 ** random.randint(2, 6))
    return f"EUR {amount:,.2f}", f"{amount:.2f} €".replace(".", ",")


COUPLES: list[tuple[Rewrite, Rewrite]] = [
    (surname_and_initial, given_name_first),
    (initials, surname_in_capitals),
    (name_from_email, company_from_email),
    (email_from_two_columns, label_from_two_columns),
    (product_code, invoice_number),
    (phone_number, masked_card),
    (file_stem, windows_path),
    (host_of_address, id_in_query),
    (city_of_address, house_number_last),
    (iso_date, short_date),
    (timestamp, month_and_year),
    (in_brackets, weight_in_text),
    (snake_case, pascal_case),
    (slug, proper_case),
    (thousands_separators, euro_amount),
]
_tossed = [Random(f"coin {number}").sample(couple, 2) for number, couple in enumerate(COUPLES)]
TUNING = [couple[0] for couple in _tossed]
HELD_OUT = [couple[1] for couple in _tossed]


def draw(rewrite: Rewrite, examples: int, tests: int, seed: int) -> tuple[list[Pair], list[Pair]]:
    """Pairs to train on, and pairs with other inputs to score."""
    random = Random(f"{rewrite.__name__} {seed}")
    pairs: dict[Pair, Pair] = {}
    while len(pairs) < examples + tests:
        pair = rewrite(random)
        pairs[pair[:-1]] = pair
    drawn = list(pairs.values())
    return drawn[:examples], drawn[examples:]
