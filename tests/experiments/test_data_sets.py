"""One experiment on several data sets, and tables to paste elsewhere."""

import csv
import shlex
from pathlib import Path

import pytest
from helpers import JSON, QUICK, number_pairs, sets, settings_of, write_tsv

CONFIG = """
vars: {lang: a_1}
task: {name: text, train: "${lang}.tsv", test: "${lang}-test.tsv", held_out: true}
"""


def test_only_declared_names_are_replaced(refused):
    Path("sub").mkdir()
    Path("sub/c.yaml").write_text(
        "vars: {root: data, width: 32}\nmodel: {d_model: '${width}'}\n"
        "task: {name: text, train: ['${root}/${other}.tsv']}"
    )
    settings = settings_of("sub/c.yaml")
    assert settings["task.train.files"][0]["file"] == str(Path.cwd() / "sub/data/${other}.tsv")
    assert settings["model.d_model"] == 32
    moved = settings_of("sub/c.yaml", "vars.root=/elsewhere")
    assert moved["task.train.files"][0]["file"] == "/elsewhere/${other}.tsv"
    assert "declares no vars.rot" in refused("train", "sub/c.yaml", "--set", "vars.rot=x")


@pytest.fixture(scope="module")
def sweep(made_once, cli):
    def train():
        Path("c.yaml").write_text(CONFIG)
        pairs = number_pairs(90)
        for lang, rows in [("a_1", pairs[:30]), ("b", pairs[30:])]:
            write_tsv(f"{lang}.tsv", rows[5:])
            write_tsv(f"{lang}-test.tsv", rows[:5])
        grid = ["--grid", "vars.lang=a_1,b", "--grid", "model.heads=2,4", "--seeds", 2]
        for line in cli("sweep", "c.yaml", *grid, *sets(*QUICK), "--list").out.splitlines():
            cli(*shlex.split(line)[1:])

    return made_once(train, "sweep") / "runs/c-sweep"


def test_each_group_is_scored_on_its_own_data_and_paired_within_it(sweep, cli):
    groups = cli("compare", sweep, "--split", "test", "--beam", 2, *JSON).lines
    assert [group["settings"]["vars.lang"] for group in groups] == ["a_1", "b", "a_1", "b"]
    assert [group.get("tested_against") for group in groups] == [None, None, 0, 1]
    for group in groups[:2]:
        evaluated = [
            cli("evaluate", f, "--split", "test", "--beam", 2, *JSON).json for f in group["folders"]
        ]
        assert group["chrf"]["values"] == [scores["chrf"] for scores in evaluated]
        assert (group["split"], group["beam"]) == ("test", 2)


def test_tables_to_paste(sweep, cli):
    first = cli("compare", sweep, *JSON).lines[0]
    row = next(csv.DictReader(cli("compare", sweep, "--format", "csv").out.splitlines()))
    assert (row["vars.lang"], row["model.heads"]) == ("a_1", "2")
    assert [float(row[f"chrf_seed_{seed}"]) for seed in (0, 1)] == first["chrf"]["values"]

    mean = f"{first['chrf']['mean']:.1f}"
    markdown = cli("compare", sweep, "--format", "markdown").out.splitlines()
    assert len(markdown) == 6 and len({line.count("|") for line in markdown}) == 1
    assert markdown[2].startswith(r"| vars.lang=a\_1, model.heads=2 | 2 |") and mean in markdown[2]
    latex = cli("compare", sweep, "--format", "latex").out
    assert r"vars.lang=a\_1" in latex and r"exact \%" in latex and rf"{mean} $\pm$" in latex
