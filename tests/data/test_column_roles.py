"""Which columns of a half-done table are taken as answers, and as their inputs."""

import csv
from pathlib import Path
from random import Random

import pytest
from corpora import invented

from transformer_cli.config.schema import Split
from transformer_cli.data.column_roles import choose_roles
from transformer_cli.errors import InputError

ROWS = 60


def person(number):
    random = Random(number)
    first, last, city = (invented(random).title() for _ in range(3))
    phone, country = str(random.randrange(10**8, 10**9)), random.choice(["DE", "FR"])
    return {
        "id": f"{number:03}",
        "first": first,
        "last": last,
        "phone": phone,
        "country": country,
        "address": f"{random.randrange(99)} {invented(random)} road, {city}",
        "notes": invented(random),
        "email": f"{first[0]}.{last}@example.org".lower(),
        "initials": first[0] + last[0],
        "city": city,
        "dial": f"+{49 if country == 'DE' else 33} {phone}",
        "code": f"{last}-{number:03}",
        "kind": random.choice(["new", "old"]),
    }


def roles(filled, inputs=(), answers=(), full="id first last phone country address"):
    """`filled` says in how many rows each further column is filled."""
    filled = dict.fromkeys(full.split(), ROWS) | filled
    with Path("a.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(filled)
        for row in range(ROWS):
            writer.writerow(person(row)[name] * (row < count) for name, count in filled.items())
    found, chosen = choose_roles(Split(file="a.csv", header=True), "(blank)", inputs, answers)
    return {found.name(each.answer): " ".join(map(found.name, each.inputs)) for each in chosen}


@pytest.mark.parametrize(
    ("answer", "inputs"),
    [
        ("email", "first last"),
        ("initials", "first last"),
        ("city", "address"),
        ("dial", "phone country"),
        ("code", "id last"),
        ("kind", "first last phone country address"),
    ],
)
def test_the_inputs_are_what_the_answers_draw_on(answer, inputs):
    assert roles({answer: 20}) == {answer: inputs}


def test_every_partly_filled_column_is_an_answer_and_none_is_an_input():
    assert roles({"email": 10, "city": 55}) == {"email": "first last", "city": "address"}
    assert roles({"email": 10, "initials": 12}, answers=["initials"]) == {"initials": "first last"}


def test_data_with_gaps_and_a_few_remarks_are_no_answers():
    assert roles({"last": 52, "phone": 58, "notes": 2, "email": 20}) == {"email": "first last"}
    assert roles({"city": 2}, full="address") == {"city": "address"}


def test_a_few_slips_do_not_hide_an_answer_column_and_one_that_is_left_is_named():
    people = [person(n) for n in range(30)]
    people[0]["last"] = people[1]["last"] = "Other"
    ends = {"first": 30, "last": 30, "address": 30, "phone": 28, "email": 20, "city": 18}
    rows = [[p[name] * (n < end) for name, end in ends.items()] for n, p in enumerate(people)]
    Path("a.tsv").write_text("\n".join(map("\t".join, [ends, *rows])))
    found, chosen = choose_roles(Split(file="a.tsv"), None, [], [])
    assert [found.name(each.answer) for each in chosen] == ["email", "city"]
    assert "The gaps in 'phone' are left" in found.notes[-1]


def test_what_the_user_names_counts():
    assert roles({"email": 20, "notes": 9}, ["last", "notes"]) == {"email": "last notes"}
    assert roles({"city": ROWS}, answers=[7]) == {"city": "address"}
    assert roles({"city": ROWS}, ["ADDRESS"], full="id address") == {"city": "address"}


@pytest.mark.parametrize(
    ("first", "is_header"),
    [("product,kind", True), ("kale,veg", False), ("red pear,pear", False), ("7 up,drink", False)],
)
def test_a_first_row_is_the_header_unless_something_speaks_against_it(first, is_header):
    Path("a.csv").write_text(f"{first}\nfig,fruit\nleek,veg\nplum,\n")
    found, _ = choose_roles(Split(file="a.csv"), None, [], [])
    assert bool(found.header) == is_header


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ("ref,code,2025,2026,total", 1),
        ("ref,code,10,20,total", 1),
        ("ref,code,2025-01-01,Price €,total", 1),
        ("ref,code,old,new,total,,Rate,0.19", 1),
        ("Rate,0.19\nref,code,2025,2026,total", 2),
        ("ab-77,AB77,2025,2026,4051", 0),
        ("none,AB77,10,20,30", 0),
    ],
)
def test_a_header_may_have_numbers(top, line):
    rows = [f"ab-{n},{f'AB{n}' * (n < 8)},{n * 7},{n * 9},{n * 16}" for n in range(20)]
    Path("a.csv").write_text("\n".join([top, *rows]))
    found, [chosen] = choose_roles(Split(file="a.csv"), None, [], [])
    assert (found.header_line, chosen.inputs, chosen.answer) == (line, [0], 1)


@pytest.mark.parametrize(
    ("filled", "named", "cause"),
    [
        ({"email": 0}, {}, "No column is partly filled"),
        ({"email": 0}, {"answers": ["email"]}, "'email' of a.csv has no answers yet"),
        ({"email": 9}, {"answers": ["mail"]}, "no column 'mail'.*7: 'email'"),
        ({"email": 9}, {"answers": ["email"], "inputs": [7]}, "cannot be both"),
        ({"email": 9}, {"answers": ["email"], "full": ""}, "No column could be the input"),
    ],
)
def test_refusals(filled, named, cause):
    with pytest.raises(InputError, match=cause):
        roles(filled, **named)
