"""Which run a config stands for."""

import shutil
import subprocess
from contextlib import chdir
from pathlib import Path
from random import Random

import pytest
from helpers import (
    JSON,
    PROGRAM,
    QUICK,
    ROOT,
    edited_source,
    number_pairs,
    record_of,
    sets,
    stopped_after,
    text_task,
    write_tsv,
)
from workbooks import save_workbook

from transformer_cli import load
from transformer_cli.runs.lookup import NoRunError, find_run

TRAIN = ["train", *sets(*QUICK), *JSON]
SMALL = "model: {d_model: 8, d_ff: 8, encoder_layers: 1, decoder_layers: 1}\n"


def write_config(name, file, steps=2):
    task = f"task: {{name: text, train: {file}, tokenizer: word}}\n"
    Path(name).write_text(task + SMALL + f"train: {{steps: {steps}, eval_examples: 1}}\n")


def test_a_run_on_other_data_never_stands_in(cli, refused):
    for name, word in [("de", "zwei"), ("de2", "zwo"), ("fr", "deux")]:
        write_tsv(f"{name}.tsv", [("two", word)])
        write_config(f"{name}.yaml", f"{name}.tsv")
    cli("train", "de.yaml", "--set", "task.train=de2.tsv", *JSON)
    assert "No finished run" in refused("decode", "fr.yaml", "two")
    assert "runs/de: it was trained on other data" in refused("decode", "de.yaml", "two")
    cli("decode", "de.yaml", "two", "--set", "task.train=de2.tsv")
    swapped = sets("task.train=de2.tsv", "task.train.columns=[2, 1]")
    assert "other data" in refused("decode", "de.yaml", "two", *swapped)


def test_a_run_of_another_task_never_stands_in(cli, refused):
    cli(*TRAIN, "--set", "task.name=reverse")
    assert "runs/copy: its task is reverse" in refused("decode", "copy", "3 1 4 5")
    cli("decode", "copy", "3 1 4 5", "--set", "task.name=reverse")


def test_a_file_is_known_by_all_that_it_says_and_not_by_a_spelled_default(cli, refused):
    plain = Path(text_task()).read_text() + "\n"
    Path("c.yaml").write_text(plain + "train: {epochs: 3}")
    cli(*TRAIN, "c.yaml")
    assert "train.steps=12" in cli("decode", "c.yaml", "one").err
    assert "No finished run" in refused("decode", "text.yaml", "one")
    Path("c.yaml").write_text(plain + "seed: 0")
    cli("decode", "c.yaml", "one", *sets(*QUICK))
    assert "needs a value" in refused("train", "--resume", "runs/c", *sets("train.lr=auto"))


def test_a_stand_in_shows_its_overrides(cli):
    cli(*TRAIN)
    assert "train.steps=12" in cli("decode", "copy", "1").err
    with pytest.warns(UserWarning, match=r"model\.d_model=32"):
        load("copy")


def test_changed_or_missing_data_is_named_and_the_folder_still_decodes(cli, refused):
    cli(*TRAIN, text_task())
    write_tsv("pairs.tsv", number_pairs(61))
    assert "runs/text: it was trained on other data, or the data has changed" in refused(
        "decode", "text.yaml", "two"
    )
    Path("pairs.tsv").unlink()
    assert "runs/text: the config's data cannot be read" in refused("decode", "text.yaml", "two")
    assert cli("decode", "runs/text", "two", *JSON).json["source"] == "two"


def test_a_changed_history_is_not_the_configs_run(cli, refused):
    Path("c.yaml").write_text(SMALL + "train: {steps: 6, lr: 0.01, eval_examples: 2}")
    cli("train", "c.yaml", *JSON)
    cli("train", "c.yaml", *sets("train.steps=3", "train.lr=0.5"), *JSON)
    cli("train", "--resume", "runs/c-2", *sets("train.steps=6", "train.lr=0.01"), *JSON)
    assert cli("decode", "c.yaml", "1").err.startswith("Using runs/c.")
    assert "a resume changed train.steps" in refused("train", "c.yaml", "--out", "runs/c-2")


def test_a_moved_project_finds_its_run_and_its_data(cli):
    Path("old").mkdir()
    with chdir("old"):
        summary = cli(*TRAIN, text_task()).json
    Path("old").rename("new")
    with chdir("new"):
        for model in ("text.yaml", "runs/text"):
            assert cli("evaluate", model, *JSON).json["chrf"] == pytest.approx(summary["chrf"])
        assert cli(*TRAIN, "text.yaml", "--out", "runs/text").json == summary
        assert (
            cli("train", "--resume", "runs/text", *sets("train.steps=13"), *JSON).json["steps"]
            == 13
        )


def test_a_users_file_outlives_a_changed_default_and_a_changed_recipe(cli):
    Path("mine.yaml").write_text("extends: reverse-long\n" + SMALL + "train: {steps: 2}")
    cli("train", "mine.yaml", *JSON)
    later_release = edited_source(
        "source",
        ("transformer_cli/config/schema.py", "muon_lr: Rate = 0.015", "muon_lr: Rate = 0.02"),
        ("configs/reverse-long.yaml", "positions: relative", "positions: rotary"),
    )
    call = [*PROGRAM, "decode", "mine.yaml", "1"]
    result = subprocess.run(call, env=later_release, capture_output=True, text=True)
    assert result.returncode == 0 and "Using runs/mine" in result.stderr
    assert "model.positions=relative" in result.stderr


def test_a_synthetic_run_of_format_1_is_found_by_its_settings(cli, refused):
    shutil.copytree(ROOT / "tests/stored/format-1", "runs")
    overrides = sets(*record_of("runs/copy")["overrides"])
    assert "Using runs/copy" in cli("decode", "copy", "1", *overrides).err
    assert "runs/copy:" in refused("decode", "copy", "1")
    for name, length in [("config.yaml", "steps: "), ("run.json", '"train.steps": ')]:
        path = Path("runs/copy", name)  # as if it had been trained with that format's default
        path.write_text(path.read_text().replace(f"{length}200", f"{length}100"))
    others = [setting for setting in record_of("runs/copy")["overrides"] if ".steps" not in setting]
    assert find_run("copy", others)[0].path == Path("runs/copy")
    assert "runs/text: its data cannot be checked" in refused("decode", text_task(), "a")


class History:
    """Acts at random, and keeps its own account of what each run is."""

    def __init__(self, cli, monkeypatch, seed):
        self.cli, self.monkeypatch, self.random, self.found = cli, monkeypatch, Random(seed), 0
        self.steps, self.words, self.runs, self.weights = {}, {}, {}, {}
        for name in "ab":
            self.steps[name], self.words[name] = 2, name
            self.write(name)

    def write(self, name):
        write_config(f"{name}.yaml", f"{name}.tsv", self.steps[name])
        write_tsv(f"{name}.tsv", [("one", self.words[name])])

    def edit(self, name):
        self.steps[name] = self.random.choice([2, 3])
        self.write(name)

    def replace_data(self, name):
        self.words[name] = self.random.choice("abc")
        self.write(name)

    def move(self, _):
        here = Path.cwd()
        self.monkeypatch.chdir(here.rename(here.with_name(here.name + "x")))

    def train(self, name):
        override = self.random.choice([None, None, "train.steps=3", "seed=1", "task.train=b.tsv"])
        folder = f"runs/{len(self.runs)}"
        self.runs[folder] = {
            "file_steps": self.steps[name],
            "steps": 3 if override == "train.steps=3" else self.steps[name],
            "word": self.words["b" if override == "task.train=b.tsv" else name],
            "seed": int(override == "seed=1"),
            "changed": False,
        }
        self.attempt(folder, f"{name}.yaml", "--out", folder, *sets(*filter(None, [override])))

    def resume(self, _):
        if self.runs:
            folder = self.random.choice([*self.runs])
            steps = self.random.choice([None, 2, 3, 5, 7])
            self.attempt(folder, "--resume", folder, *sets(*[f"train.steps={steps}"] * bool(steps)))

    def lose_checkpoint(self, _):
        if self.runs:
            Path(self.random.choice([*self.runs]), "checkpoint.safetensors").unlink(missing_ok=True)

    def attempt(self, folder, *arguments):
        with stopped_after(self.random.choice([1, 4, 99, 99])):
            result = self.cli("train", *arguments, *JSON, status=None)
        assert result.status in (0, 2, 130), result
        if result.status == 0:
            before = self.weights.get(folder, (0, None))
            now = (result.json["steps"], Path(folder, "model.safetensors").read_bytes())
            assert now == before or now[0] > before[0]
            self.weights[folder] = now
            self.runs[folder]["changed"] |= now[0] != self.runs[folder]["steps"]

    def check(self):
        for folder, (steps, content) in self.weights.items():
            run, _ = find_run(folder)
            assert run.record.result.steps == steps
            assert (run.store / "model.safetensors").read_bytes() == content
        for name in "ab":
            sound = {
                folder: run
                for folder, run in self.runs.items()
                if folder in self.weights and run["word"] == self.words[name] and not run["changed"]
            }
            exact = [
                f for f, r in sound.items() if (r["steps"], r["seed"]) == (self.steps[name], 0)
            ]
            try:
                run, remarks = find_run(f"{name}.yaml")
            except NoRunError:
                assert not [folder for folder in exact if not record_of(folder)["changes"]]
                continue
            self.found += 1
            assert str(run.path) in sound
            if str(run.path) not in exact:
                assert sound[str(run.path)]["file_steps"] == self.steps[name]
                assert any("seed" in remark or "train.steps" in remark for remark in remarks)


@pytest.mark.parametrize("seed", range(2))
def test_random_histories(seed, cli, monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    history = History(cli, monkeypatch, seed)
    actions = ["train", "resume"] * 3 + ["edit", "replace_data", "move", "lose_checkpoint"]
    for _ in range(30):
        getattr(history, history.random.choice(actions))(history.random.choice("ab"))
        history.check()
    assert history.weights and history.found


def test_a_file_stands_for_the_run_that_was_told_its_columns(cli):
    rows = [("first", "last", "mail"), ("Al", "Bo", "a.bo"), ("Cy", "Do", "c.do")]
    write_tsv("people.tsv", rows)
    cli(*TRAIN, "people.tsv", "--column", "last", "--column", "first", "--answer", "mail")
    result = cli("decode", "people.tsv", "Bo\tAl")
    assert "Using runs/people" in result.err and 'columns=[["last", "first"], "mail"]' in result.err

    write_tsv("people.tsv", [*rows, ("Ed", "Fu", "")])  # a row with no answer changes nothing
    assert "Using runs/people" in cli("decode", "people.tsv", "Bo\tAl").err


def test_a_run_keeps_to_its_sheet_when_another_is_made_active(cli):
    sheets = {name: [["source", "target"], [name, "x"], ["c", "y"]] for name in "ab"}
    save_workbook("book.xlsx", active=1, **sheets)
    cli(*TRAIN, "book.xlsx")
    save_workbook("book.xlsx", active=0, **sheets)
    assert cli("decode", "book.xlsx", *JSON).lines[0]["source"] == "b"
