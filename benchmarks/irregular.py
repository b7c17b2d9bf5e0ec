"""Twenty irregular columns of the kinds that people clean, as generators of random pairs.

They are model-labelled: a language model wrote the generators, and so decided each right answer.
Every column has several forms, and some are so rare that twenty rows may miss them.

They come in ten couples of a like kind. A seeded coin gave one of each couple to TUNING and the
other to HELD_OUT, before any setting was chosen. Never choose a setting by its score on HELD_OUT.

PURE_COPYING was declared at the same time. There, every target is pieces of its source, in either
case, plus fixed text, by a rule that needs no knowledge of the world. Knowing that `Sir` is a
title, `GmbH` a legal form or `teal` a colour is such knowledge.
"""

from datetime import date, timedelta
from random import Random

from rewrites import STATES, Pair, Rewrite, city, digits, first, host, last, moment, word, words

TRADES = "Systems,Foods,Logistics,Labs,Partners,Energy,Media,Steel,Health,Motors,Capital,Design"
BRANDS = "Norvik,Acme,BlueFinch,Orla,TerraPro,Kessler,Mio,Halden & Co,ZENO,Pure Leaf,Vanta,O'Dell"
GOODS = """Water Bottle,Shampoo,Desk Lamp,Olive Oil,Backpack,Yoga Mat,Ground Coffee,Phone Case,
Frying Pan,Hand Cream,Dog Food,Rain Jacket,Storage Box,Wall Paint,USB-C Cable,Bath Towel"""
PRAISE = "Organic,Premium,Heavy Duty,Classic,Travel,Eco,Pro 2,Extra Soft,2-in-1,Waterproof"
COLOURS = "Black,White,Red,Blue,Green,Grey,Navy,Pink,Teal,Beige,Dark Green,Rose Gold"
JOURNALS = """Nature,Journal of Applied Ecology,Phys. Rev. B,The Lancet,Cognition,PLoS ONE,
Econometrica,IEEE Trans. Inf. Theory,Annals of Statistics,Language and Speech"""
BROWSERS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/118.0.0.0",
    "Mozilla/5.0 (X11; Linux x86_64; rv:109.0) Gecko/20100101 Firefox/119.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_1 like Mac OS X) Mobile/15E148",
    "python-requests/2.31.0",
]
MERCHANTS = {
    "groceries": "ALDI,LIDL,TESCO STORES,WHOLE FOODS,KROGER,CORNER MARKET,SAFEWAY",
    "transport": "UBER TRIP,SHELL OIL,CITY METRO,LYFT RIDE,AMTRAK,PARKING GARAGE",
    "eating out": "STARBUCKS,PIZZA HUT,CAFE ROMA,SUSHI BAR,BURGER KING,TACO TRUCK",
    "bills": "VODAFONE,CITY WATER,COMCAST,STATE ELECTRIC,GAS UTILITY",
    "health": "CVS PHARMACY,DENTAL CARE,WALGREENS",
}
JOBS = {
    "engineering": "Software Engineer,Backend Developer,DevOps Engineer,QA Tester,Programmer",
    "sales": "Account Executive,Sales Manager,Sales Rep,Key Account Manager,Business Developer",
    "finance": "Accountant,Financial Analyst,Controller,Payroll Clerk,Auditor",
    "people": "Recruiter,HR Manager,HR Generalist,Talent Partner",
    "legal": "Counsel,Paralegal,Compliance Officer",
}


def one_of(random: Random, listed: str) -> str:
    return random.choice(listed.split(",")).strip()


def weighted[Item](random: Random, *choices: tuple[int, Item]) -> Item:
    """Each choice comes with its chance, in percent."""
    return random.choices([item for _, item in choices], [chance for chance, _ in choices])[0]


def sometimes(random: Random, percent: int, text: str) -> str:
    return weighted(random, (percent, text), (100 - percent, ""))


def surname(random: Random) -> str:
    plain = last(random)
    return weighted(
        random, (86, plain), (8, f"{plain}-{last(random)}"), (3, "O'Neill"), (3, "McAllister")
    )


def person(random: Random) -> tuple[str, str, str]:
    """A name as it was typed, its given name and its surname."""
    given = weighted(random, (95, first(random)), (5, f"{first(random)}-{first(random)}"))
    particle = one_of(random, "van,de,von,van der,de la,da,bin")
    family = sometimes(random, 18, f"{particle} ") + surname(random)
    title = sometimes(random, 35, one_of(random, "Dr.,Dr,Mr.,Mrs,Ms.,Prof.,Prof. Dr.,Sir") + " ")
    middle = weighted(random, (75, ""), (15, f" {first(random)[0]}."), (10, f" {first(random)}"))
    suffix = sometimes(random, 12, random.choice([" Jr.", ", PhD", " III", ", MD"]))
    typed = weighted(
        random,
        (85, f"{title}{given}{middle} {family}{suffix}"),
        (15, f"{family}, {title}{given}{middle}"),
    )
    return typed, given, family


def surname_among_titles(random: Random) -> Pair:
    typed, _, family = person(random)
    return typed, family


def name_for_an_index(random: Random) -> Pair:
    typed, given, family = person(random)
    return typed, f"{family}, {given}"


def plain_person(random: Random) -> tuple[str, str, str]:
    given, family = first(random), surname(random)
    typed = weighted(
        random,
        (62, f"{given} {family}"),
        (15, f"{given} {first(random)} {family}"),
        (8, f"{given} {first(random)[0]}. {family}"),
        (15, f"{family}, {given}"),
    )
    return typed, given, family


def mailbox(random: Random) -> Pair:
    typed, given, family = plain_person(random)
    return typed, f"{given} {family} <{given.lower()}.{family.lower()}@example.org>"


def link_to_a_profile(random: Random) -> Pair:
    typed, given, family = plain_person(random)
    return typed, f"[{given} {family}](/people/{family.lower()}_{given[0].lower()})"


def company(random: Random) -> tuple[str, str]:
    """As it was typed, and without its legal form."""
    trade = one_of(random, TRADES)
    name = weighted(
        random,
        (40, f"{last(random)} {trade}"),
        (20, word(random).title() + word(random)),
        (15, f"{last(random)} & {last(random)}"),
        (15, f"{city(random)} {word(random).title()} {trade}"),
        (10, f"{word(random)[:3].upper()} {trade}"),
    )
    form = weighted(
        random,
        (45, random.choice([" Inc.", ", Inc.", " Inc", " LLC", ", LLC", " Ltd", " Ltd."])),
        (25, random.choice([" Corporation", " Corp.", " GmbH", " Limited"])),
        (15, random.choice([" plc", " S.A.", " AG", " B.V.", " Pty Ltd", " GmbH & Co. KG"])),
        (15, ""),
    )
    return name + form, name


def company_without_its_form(random: Random) -> Pair:
    typed, name = company(random)
    return typed + sometimes(random, 8, f" ({city(random)})"), name


def company_as_a_key(random: Random) -> Pair:
    typed, name = company(random)
    key = "-".join(name.replace("& ", "").lower().split())
    return weighted(random, (85, typed), (15, typed.upper())), key


def address(random: Random) -> tuple[str, str, str]:
    """As it was typed, its city and its postcode."""
    town, state, code = city(random), random.choice(STATES.split()), digits(random, 5)
    road = weighted(random, (80, last(random)), (20, f"{random.randint(4, 19)}th"))
    road = sometimes(random, 15, "N ") + f"{road} {one_of(random, 'St,St.,Street,Ave,Road,Blvd')}"
    number = random.randint(1, 10 ** random.randint(2, 5))
    line = weighted(random, (92, f"{number} {road}"), (8, f"PO Box {number}"))
    line += sometimes(random, 25, f", {one_of(random, 'Apt,Suite,Unit')} {random.randint(1, 400)}")
    line = sometimes(random, 10, f"c/o {first(random)} {last(random)}, ") + line
    ending = sometimes(random, 12, f"-{digits(random, 4)}") + sometimes(random, 12, ", USA")
    return f"{line}, {town}{sometimes(random, 85, ',')} {state} {code}{ending}", town, code


def city_in_an_address(random: Random) -> Pair:
    typed, town, _ = address(random)
    return typed, town


def postcode_in_an_address(random: Random) -> Pair:
    typed, _, code = address(random)
    return typed, code


def product(random: Random) -> tuple[str, str, str]:
    """A title, its size and its colour. Either may be missing."""
    amount = weighted(random, (80, str(5 * random.randint(1, 150))), (20, "1.5"))
    unit, colour = one_of(random, "ml,ml,g,g,oz,kg,L,cm"), one_of(random, COLOURS)
    size = sometimes(random, 75, f"{amount}{sometimes(random, 50, ' ')}{unit}")
    colour = sometimes(random, 75, colour)
    name = f"{one_of(random, BRANDS)} {sometimes(random, 50, one_of(random, PRAISE) + ' ')}"
    details = [size, colour, sometimes(random, 20, f"Pack of {random.randint(2, 12)}")]
    random.shuffle(details)
    between = weighted(random, (45, ", "), (25, " - "), (25, " "), (5, " | "))
    title = between.join(filter(None, [name + one_of(random, GOODS), *details]))
    return title, size and f"{amount} {unit}", colour.lower()


def size_or_nothing(random: Random) -> Pair:
    title, size, _ = product(random)
    return title, size


def colour_or_nothing(random: Random) -> Pair:
    title, _, colour = product(random)
    return title, colour


def ip_address(random: Random) -> str:
    return ".".join(str(random.randint(1, 254)) for _ in range(4))


def path_in_an_access_log(random: Random) -> Pair:
    """150 to 260 characters."""
    while True:
        path = "/" + "/".join(words(random, 1, 3))
        path += weighted(random, (65, ""), (20, f"/{digits(random, 4)}"), (15, ".html"))
        query = sometimes(random, 35, f"?{word(random)}={digits(random, 2)}")
        method = weighted(random, (70, "GET"), (22, "POST"), (4, "PUT"), (4, "DELETE"))
        user = weighted(random, (80, "-"), (20, first(random).lower()))
        origin = weighted(random, (70, f"https://{host(random)}/{word(random)}"), (30, "-"))
        line = (
            f"{ip_address(random)} - {user} [{moment(random):%d/%b/%Y:%H:%M:%S} +0000] "
            f'"{method} {path}{query} HTTP/1.1" {one_of(random, "200,200,200,302,404,500")} '
            f'{random.randint(0, 90_000)} "{origin}" "{random.choice(BROWSERS)}"'
        )
        if 150 <= len(line) <= 260:
            return line, path


def order_in_a_service_log(random: Random) -> Pair:
    """150 to 260 characters."""
    while True:
        order = digits(random, random.randint(5, 8))
        fields = [
            weighted(
                random, (70, f"order={order}"), (25, f"order #{order}"), (5, f"order: {order}")
            ),
            f"user={first(random).lower()}{digits(random, 2)}",
            f"took {random.randint(2, 9000)}ms",
            sometimes(random, 70, f"from {ip_address(random)}"),
            sometimes(random, 60, f"trace={random.getrandbits(64):016x}"),
            sometimes(random, 40, f"invoice={digits(random, 6)}"),
            f'msg="{" ".join(words(random, 4, 12))}"',
        ]
        random.shuffle(fields)
        level = weighted(random, (60, "INFO"), (25, "WARN"), (15, "ERROR"))
        start = f"{moment(random):%Y-%m-%dT%H:%M:%SZ} {level} [{word(random)}-{digits(random, 1)}]"
        line = " ".join(filter(None, [start, *fields]))
        if 150 <= len(line) <= 260:
            return line, order


def citation(random: Random) -> tuple[str, str, str]:
    """As it was typed, its first author's surname and its year."""
    authors = [(surname(random), first(random)[0]) for _ in range(random.randint(1, 4))]
    year, journal = str(random.randint(1950, 2024)), one_of(random, JOURNALS)
    title = " ".join(words(random, 3, 9)).capitalize()
    volume, issue, page = random.randint(1, 120), random.randint(1, 12), random.randint(1, 1500)
    pages = f"{page}-{page + random.randint(3, 30)}"
    with_dots = ", ".join(f"{family}, {initial}." for family, initial in authors)
    without_dots = ", ".join(f"{family} {initial}" for family, initial in authors)
    typed = weighted(
        random,
        (55, f"{with_dots} ({year}). {title}. {journal}, {volume}({issue}), {pages}."),
        (28, f"{without_dots}. {title}. {journal}. {year};{volume}({issue}):{pages}."),
        (12, f'{with_dots} "{title}." {journal} {volume}.{issue} ({year}): {pages}.'),
        (5, f"{with_dots}, {year}. {title}. {journal} {volume}, pp. {pages}."),
    )
    doi = sometimes(random, 20, f" doi:10.{digits(random, 4)}/{digits(random, 6)}")
    return typed + doi, authors[0][0], year


def year_of_a_citation(random: Random) -> Pair:
    typed, _, year = citation(random)
    return typed, year


def key_of_a_citation(random: Random) -> Pair:
    typed, family, year = citation(random)
    return typed, f"{family.lower()}{year}"


def amount_as_a_number(random: Random) -> Pair:
    value = random.uniform(1, 10 ** random.randint(2, 7))
    decimals = weighted(random, (75, 2), (25, 0))
    plain = f"{value:.{decimals}f}"
    number = weighted(random, (75, f"{value:,.{decimals}f}"), (25, plain))
    typed = weighted(
        random,
        (45, f"${number}"),
        (15, f"USD {number}"),
        (15, f"{number} EUR"),
        (10, f"£{number}"),
        (10, number),
        (5, f"approx. ${number}"),
    )
    signed = weighted(random, (85, typed), (10, f"-{typed}"), (5, f"({typed})"))
    return signed, plain if signed == typed else f"-{plain}"


def european_amount(random: Random) -> Pair:
    value = random.uniform(1, 10 ** random.randint(2, 7))
    decimals = weighted(random, (75, 2), (25, 0))
    thousands = weighted(random, (60, "."), (20, " "), (20, ""))
    number = f"{value:,.{decimals}f}".translate({ord(","): thousands, ord("."): ","})
    sign = sometimes(random, 15, "-")
    typed = weighted(
        random,
        (45, f"{sign}{number} €"),
        (20, f"EUR {sign}{number}"),
        (15, f"{sign}{number}€"),
        (10, f"{sign}{number}"),
        (5, f"ca. {sign}{number} Euro"),
        (5, f"{sign}{number} € netto"),
    )
    return typed, f"{sign}{value:.{decimals}f}"


def written_date(random: Random) -> tuple[str, date]:
    day = date(1960, 1, 1) + timedelta(random.randrange(25_000))
    ordinal = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}.get(day.day, "th")
    typed = weighted(
        random,
        (30, f"{day:%B} {day.day}, {day.year}"),
        (25, f"{day.day} {day:%b %Y}"),
        (20, f"{day.month}/{day.day}/{day.year}"),
        (12, day.isoformat()),
        (8, f"{day.day}{ordinal} {day:%B %Y}"),
        (5, f"{day:%a, %d %b %Y}"),
    )
    return typed, day


def mixed_dates_to_iso(random: Random) -> Pair:
    typed, day = written_date(random)
    return typed, day.isoformat()


def mixed_dates_with_dots(random: Random) -> Pair:
    typed, day = written_date(random)
    return typed, f"{day.day}.{day.month}.{day.year}"


def labelled(random: Random, members: dict[str, str]) -> tuple[str, str]:
    """The earlier labels are the commoner ones."""
    label = weighted(random, *zip((32, 26, 22, 14, 6), members, strict=True))
    return one_of(random, members[label]), label


def category_of_a_bank_line(random: Random) -> Pair:
    merchant, label = labelled(random, MERCHANTS)
    start = weighted(random, (50, ""), (30, "POS "), (20, f"CARD {digits(random, 4)} "))
    place = sometimes(random, 60, f" {city(random).upper()}")
    return f"{start}{merchant} #{digits(random, random.randint(3, 5))}{place}", label


def department_of_a_job(random: Random) -> Pair:
    job, label = labelled(random, JOBS)
    rank = sometimes(random, 55, one_of(random, "Senior,Sr.,Junior,Lead,Principal,Interim") + " ")
    detail = weighted(random, (50, ""), (15, " II"), (20, f", {city(random)}"), (15, " (remote)"))
    typed = f"{rank}{job}{detail}"
    return weighted(random, (85, typed), (15, typed.lower())), label


COPYING_COUPLES: list[tuple[Rewrite, Rewrite]] = [
    (mailbox, link_to_a_profile),
    (city_in_an_address, postcode_in_an_address),
    (path_in_an_access_log, order_in_a_service_log),
    (year_of_a_citation, key_of_a_citation),
    (amount_as_a_number, european_amount),
]
OTHER_COUPLES: list[tuple[Rewrite, Rewrite]] = [
    (surname_among_titles, name_for_an_index),
    (company_without_its_form, company_as_a_key),
    (size_or_nothing, colour_or_nothing),
    (mixed_dates_to_iso, mixed_dates_with_dots),
    (category_of_a_bank_line, department_of_a_job),
]
PURE_COPYING = [column for couple in COPYING_COUPLES for column in couple]
_tossed = [
    Random(f"irregular coin {number}").sample(couple, 2)
    for number, couple in enumerate(COPYING_COUPLES + OTHER_COUPLES)
]
TUNING = [couple[0] for couple in _tossed]
HELD_OUT = [couple[1] for couple in _tossed]
