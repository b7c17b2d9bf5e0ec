import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, code_blocks, number_pairs, settings_of, write_tsv

from transformer_cli import limits
from transformer_cli.config.schema import KEYS
from transformer_cli.config.shipped import shipped_configs
from transformer_cli.data.puzzles import PUZZLES

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_commands(page, cli):
    lines = [line for block in code_blocks(page, "sh") for line in block.splitlines()]
    calls = [shlex.split(line, comments=True) for line in lines]
    return [cli(*call[1:]).out for call in calls if call[:1] == ["transformer-cli"]]


def test_the_tour(cli):
    outputs = run_commands("docs/how-it-works.md", cli)
    assert len(outputs) >= 12 and all(outputs)
    assert "3 5 6 2 9 5 1 4 1 3" in outputs[-1] and "✓" in outputs[-1]


def test_train_on_your_own_data(cli):
    first, other = code_blocks("docs/your-own-data.md", "yaml")
    Path("mine.yaml").write_text(first)
    write_tsv("pairs.tsv", number_pairs(24))
    shutil.copy(ROOT / "data/numbers.txt", "sentences.txt")
    *_, translations = run_commands("docs/your-own-data.md", cli)
    assert len(translations.splitlines()) == 4 and translations.strip()
    Path("other.yaml").write_text(other)
    assert settings_of("other.yaml")["task.valid.columns"] == [2, 4]


def test_the_python_examples(copy_run):
    shutil.copytree(copy_run, "runs/copy")
    names = {}
    for block in code_blocks("docs/commands.md", "python"):
        exec(block, names)
    assert names["log_probs"].shape == (1, 1, 11)


def test_the_example_of_a_new_task(cli, monkeypatch):
    [block] = code_blocks("docs/experiments.md", "python")
    names = {"Puzzle": PUZZLES["copy"].__base__}
    exec(block, names)
    monkeypatch.setitem(PUZZLES, "twice", names["Twice"])
    cli("train", "--set", "task.name=twice", "--set", "task.max_length=3")
    assert cli("decode", "runs/copy", "4 2", "--format", "plain").out == "4 4 2 2\n"


def test_every_key_is_listed_with_its_defaults():
    page = (ROOT / "docs/configs.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\S+)` \| `?(\S+?)`? \| `?(\S+?)`? \| .+ \|$", page, re.MULTILINE)
    assert {row[0] for row in rows} == {re.sub("valid|test", "train", key) for key in KEYS}
    for column, text in [(1, ""), (2, "task: {name: text, train: x}")]:
        Path("c.yaml").write_text(text)
        defaults = {k: json.dumps(v).strip('"') for k, v in settings_of("c.yaml").items()}
        defaults.pop("task.train.file", None)
        assert {row[0]: row[column] for row in rows if row[column] != "–"} == defaults
    assert all(f"`{name}`" in page for name in shipped_configs())


def test_every_limit_is_stated():
    page = (ROOT / "docs/limits.md").read_text("utf-8")
    values = [value for name, value in vars(limits).items() if name.isupper()]
    assert [value for value in values if f" {value:,} " not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
