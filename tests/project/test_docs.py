import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, code_blocks, number_pairs, sets, settings_of, write_tsv
from openpyxl import Workbook, load_workbook

from transformer_cli import limits
from transformer_cli.config.schema import KEYS, Split
from transformer_cli.config.shipped import shipped_configs

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_commands(page, cli, shorten=()):
    """`shorten` is added to each command that trains."""
    lines = [
        line for block in code_blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()
    ]
    lines = [line for line in lines if "t5" not in line]  # those need a download
    outputs = []
    for program, command, *rest in (shlex.split(line, comments=True) for line in lines):
        assert program == "transformer-cli"
        rest += shorten if command in ("train", "fill", "sweep") else []
        if command == "sweep":  # its runs, in this process, and for one seed
            rest += ["--seeds", "1", *(sets("task.limit=40") if "numbers" in rest else [])]
            for line in cli(command, *rest, "--list").out.splitlines():
                cli(*shlex.split(line)[1:])
        rest += ["--samples", "2"] if command == "evaluate" and "--without-head" in rest else []
        outputs.append(
            cli(command, *rest, status=int("--verify" in rest and "=false" in rest[-1])).out
        )
    return outputs


def test_the_tour(cli):
    shorten = sets("train.steps=5", "train.eval_examples=4")
    outputs = run_commands("docs/how-it-works.md", cli, shorten)
    assert len(outputs) >= 15 and all(outputs)
    assert "4 1 3" in outputs[1] and "the pointer" in outputs[-1]


def test_train_on_your_own_data(cli):
    for name, text in zip(
        ["emails", "forms", "sentences"], code_blocks("docs/your-own-data.md", "yaml"), strict=True
    ):
        Path(f"{name}.yaml").write_text(text)
    workbook = Workbook()
    workbook.active.append(["id", "phone", "clean"])
    for row in range(12):
        workbook.active.append([f"{row:03}", f"55.{row:02}", f"55-{row:02}" if row < 8 else None])
    workbook.save("phones.xlsx")
    workbook.save("new.xlsx")
    write_tsv("forms.tsv", [("Tag", "Tagen", "N;DAT;PL"), ("Tag", "Tages", "N;GEN;SG")])
    write_tsv("words.tsv", [("bonjour", "b ɔ̃ ʒ u ʁ"), ("oiseau", "w a z o")])
    rows = [("English", "German"), *number_pairs(24)]
    Path("sentences.csv").write_text("".join(f"{a},{b}\n" for a, b in rows))
    shutil.copy(ROOT / "data/numbers.txt", "input.txt")
    outputs = run_commands(
        "docs/your-own-data.md", cli, sets("train.steps=3", "train.eval_every=3", "train.folds=2")
    )
    assert all(outputs) and len(outputs[-1].splitlines()) == 4
    header, first, *_ = load_workbook("phones-filled-2.xlsx").active.values
    assert header == ("id", "phone", "clean", "output", "confidence", "unusual")
    assert first[0] == "000"
    assert settings_of("emails.yaml")["task.train.columns"] == [["first", "last"], "email"]


def test_the_layouts_of_data_files():
    Path("other.yaml").write_text(code_blocks("docs/configs.md", "yaml")[-1])
    assert settings_of("other.yaml")["task.train.files"][1]["columns"] == [2, 4]


def test_after_training(cli):
    pairs = number_pairs(40)
    for name, rows in [("general", pairs[:20]), ("special", pairs[20:])]:
        write_tsv(f"{name}.tsv", rows)
        Path(f"{name}.yaml").write_text(
            f"task: {{name: text, train: {name}.tsv, test: {name}.tsv}}"
        )
    for name, side in zip(["sources.txt", "targets.txt"], zip(*pairs, strict=True), strict=True):
        Path(name).write_text("\n".join(side))
    shorten = sets("train.steps=4", "train.eval_every=4", "model.pointer=false", "train.folds=1")
    outputs = run_commands("docs/after-training.md", cli, shorten)
    assert len(outputs) == 11 and all(outputs) and "p=" in outputs[4]


def test_the_lab(cli, forget_plugins):
    Path("mine.py").write_text(code_blocks("docs/lab.md", "python")[0])
    outputs = run_commands("docs/lab.md", cli, sets("train.steps=5", "train.eval_examples=4"))
    assert sum("Validation scores" in output for output in outputs) >= 7
    assert "4 4 2 2 7 7" in outputs[-1] and Path("report.html").exists()


def test_the_python_examples(copy_run):
    shutil.copytree(copy_run, "runs/copy")
    names = {}
    for block in code_blocks("docs/commands.md", "python"):
        exec(block, names)
    assert names["log_probs"].shape == (1, 1, 11)


def test_every_key_is_listed_with_its_defaults():
    page = (ROOT / "docs/configs.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\S+)` \| `?(\S+?)`? \| `?(\S+?)`? \| .+ \|$", page, re.MULTILINE)
    assert {row[0] for row in rows} == {re.sub("valid|test", "train", key) for key in KEYS}
    for column, text in [(1, ""), (2, "task: {name: text, train: x}")]:
        Path("c.yaml").write_text(text)
        defaults = {k: json.dumps(v).strip('"') for k, v in settings_of("c.yaml").items()}
        defaults.pop("task.train.file", None)
        layout = ("columns", "header", "quoted", "delimiter") if text else ()
        defaults |= {f"task.train.{key}": getattr(Split(file="x"), key) for key in layout}
        assert {row[0]: row[column] for row in rows if row[column] != "–"} == defaults
    assert all(f"`{name}`" in page for name in shipped_configs())


def test_every_limit_is_stated():
    page = (ROOT / "docs/limits.md").read_text("utf-8")
    values = [value for name, value in vars(limits).items() if name.isupper()]
    assert [value for value in values if f" {value:,} " not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = (
            re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        )
        assert anchor in [
            re.sub(r"[^\w-]", "", text.lower().replace(" ", "-")) for text in headings
        ]
