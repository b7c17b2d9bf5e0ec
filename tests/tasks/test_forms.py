"""From pairs that show forms of one thing, and from a glossary, to training data."""

import pickle
from dataclasses import replace
from pathlib import Path

import pytest
from corpora import config_for, names
from helpers import JSON, QUICK, data_of, sets

from transformer_cli.errors import InputError
from transformer_cli.runs.folder import Run
from transformer_cli.tasks.preparing import restore

MONTHS = {"Jan": 1, "Mar": 3, "May": 5, "Jun": 6, "Jul": 7, "Aug": 8}
DATES = [(f"{n} {m} 19{n + 40}", f"{n}/{MONTHS[m]}/19{n + 40}") for m in MONTHS for n in (14, 27)]
STATES = "state,code\nTexas,TX\nOhio,OH\nUtah,UT\nNew Jersey,NJ\n"
PEOPLE = [
    (f"{name}, {state}", f"{name} ({code})")
    for (name, _), (state, code) in zip(
        names(12), [("Texas", "TX"), ("Ohio", "OH")] * 6, strict=True
    )
]
GLOSSARY = "task.glossary=states.csv"


def texts_made(data):
    spell, batches = data.preprocessor.source.decode, data.batches(0)
    return [(spell(p.source[1:]), spell(p.target)) for n in range(1, 30) for p in batches(n)]


def test_months_that_the_pairs_lack_are_trained_on_and_are_ordinary():
    data = pickle.loads(pickle.dumps(data_of(config_for(DATES))))
    assert any(" Oct " in source and "/10/" in target for source, target in texts_made(data))
    preprocessor = data.preprocessor
    assert not preprocessor.unusual(preprocessor.encode_line("14 Oct 1954", ""))
    assert not preprocessor.unusual_output("14/10/1954")
    assert preprocessor.unusual(preprocessor.encode_line("14 October 1954", ""))


def test_a_run_swaps_forms_on_resuming_only_if_it_began_so():
    data = data_of(config_for(DATES))
    assert texts_made(restore(data.task, data.config, data.preprocessor)) == texts_made(data)
    earlier = replace(data.preprocessor, swaps_forms=False)
    assert not restore(data.task, data.config, earlier).glossaries


def test_a_dry_run_names_the_forms(cli):
    rules = cli("train", config_for(DATES), "--dry-run", *JSON).json["rules"]
    [evidence] = [rule["evidence"] for rule in rules if rule["name"] == "forms_of_months"]
    assert "12 of 12 pairs" in evidence and "Jan → 1" in evidence


def test_the_rows_of_a_glossary_are_trained_on_but_not_its_header():
    Path("states.csv").write_text(STATES)
    made = texts_made(data := data_of(config_for(PEOPLE), GLOSSARY))
    assert "states.csv, line 1 is taken as the header" in data.notes[-1]
    found = {(source.split(", ")[1], target[-3:-1]) for source, target in made}
    assert found == {("Texas", "TX"), ("Ohio", "OH"), ("Utah", "UT"), ("New Jersey", "NJ")}


def test_a_glossary_serves_pairs_that_copy_nothing():
    Path("states.csv").write_text(STATES)
    pairs = [("Texas", "TX"), ("Ohio", "OH"), ("New Jersey", "NJ")]
    assert ("Utah", "UT") in texts_made(data_of(config_for(pairs), GLOSSARY))


def test_a_long_glossary_gets_more_steps_unless_they_are_given():
    Path("states.csv").write_text(STATES + "".join(f"Zone {n},Z{n}\n" for n in range(46)))
    assert 500 <= data_of(config_for(PEOPLE), GLOSSARY).steps < 510
    assert data_of(config_for(PEOPLE), GLOSSARY, "train.steps=7").steps == 7


def test_a_glossary_that_is_of_no_use_is_pointed_out():
    Path("states.csv").write_text(STATES)
    assert "task.glossary is not used" in data_of(config_for(names(12)), GLOSSARY).notes[-1]
    Path("states.csv").write_text("Texas\nOhio\n")
    with pytest.raises(InputError, match="no row with two forms"):
        data_of(config_for(PEOPLE), GLOSSARY)


def test_a_run_keeps_no_glossary_and_notices_a_change(cli):
    glossary = Path("states.csv")
    glossary.write_text(STATES)
    cli("train", config_for(PEOPLE), "--out", "run", *sets(*QUICK, GLOSSARY, "train.folds=1"))
    assert not any(b"Jersey" in path.read_bytes() for path in Path("run").rglob("*.*"))
    assert Run.open(Path("run")).restore_data().glossaries
    glossary.write_text(STATES.replace("NJ", "NY"))
    with pytest.raises(InputError, match=r"rows of task\.glossary"):
        Run.open(Path("run")).restore_data()
    glossary.unlink()
    with pytest.raises(InputError, match="there is no file"):
        Run.open(Path("run")).restore_data()
    assert cli("decode", "run", "Ann, Utah", *JSON).json["source"] == "Ann, Utah"
