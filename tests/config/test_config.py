import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from helpers import JSON, ROOT, sets, settings_of

from transformer_cli.config.settings import nested
from transformer_cli.config.shipped import shipped_configs
from transformer_cli.errors import InputError

TEXT = "task: {name: text, train: a.tsv}\n"


def loaded(text, *overrides, name="c.yaml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return settings_of(name, *overrides)


def test_numbers_and_paths_mean_what_they_say():
    assert loaded("train: {lr: 1e-4}")["train.lr"] == 1e-4
    assert loaded('train: {lr: "0.001"}')["train.lr"] == 0.001
    assert loaded("train: {steps: 1_000}")["train.steps"] == 1000
    assert loaded("train: {steps: 1e3}")["train.steps"] == 1000
    assert loaded("seed: 010")["seed"] == 10
    found = loaded("task: {name: text, train: {source: no, target: 010}}")
    assert [Path(found[f"task.train.{side}"]).name for side in ("source", "target")] == [
        "no",
        "010",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffseed: 3\n",
        "seed: 3\r\nmodel:\r\n",
        "---\n# note\nseed: 3 # why\n...\n",
        "train: {}\nseed: 3\n---\n",
    ],
)
def test_a_file_as_people_save_it(text):
    assert loaded(text) == settings_of("copy", "seed=3")


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "task:\nmodel:\ntrain:\n"])
def test_empty_means_the_defaults(text):
    assert loaded(text) == settings_of("copy")


@pytest.mark.parametrize("task", ["reverse", "sort", "add"])
def test_a_task_alone_gets_the_settings_of_its_shipped_config(task):
    assert loaded(f"task: {{name: {task}}}") == settings_of(task)


ALIAS_BOMB = "a: &a0 [x, x]\n" + "".join(f"k{n}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("model:\n  d_modle: 64", ["line 2", "model.d_model?"]),
        ("lr: 0.1", ["train.lr?"]),
        ("seed: 1\nmodel: {}\nseed: 2", ["line 3", "twice"]),
        ("model.heads: 2\nmodel: {heads: 4}", ["line 2", "twice"]),
        ("model: {heads: 5, d_model: 64}", ["heads (5)", "d_model (64)"]),
        ("model: {heads: 4, d_model: 12, positions: rotary}", ["even"]),
        ("model: {dropout: 1.5}", ["model.dropout", "less than 1"]),
        ("train: {lr: .nan}", ["train.lr", "number"]),
        ("train: {lr: nan}", ["train.lr", "finite"]),
        ("train:\n  lr: 0,001", ["line 2", "train.lr", "'0,001'"]),
        ("train: {steps: 1.5}", ["train.steps", "whole number"]),
        ("train: {steps: ten}", ["train.steps", "whole number"]),
        ("task: {min_length: 11}", ["min_length (11)", "max_length (10)"]),
        ("task: {name: copi}", ["task.name", "copy"]),
        ("task: copy", ["section", "task.name"]),
        ("task: {vocab_size: 100}", ["task.vocab_size", "no effect"]),
        ("task: {name: add, symbols: 5}", ["task.symbols", "no effect"]),
        ("train: {epochs: 3}", ["train.epochs", "no effect"]),
        ("train: {optimizer: adamw, muon_lr: 0.1}", ["train.muon_lr", "no effect"]),
        ("train: {patience: 2}", ["train.patience", "train.best_by"]),
        (TEXT + "train: {steps: 5, epochs: 5}", ["not both"]),
        ("task: {name: text}", ["task.train", "needed"]),
        ("task: {name: text, train: {source: a}}", ["task.train", "target"]),
        ("task: {name: text, train: {file: a, columns: [0, 1]}}", ["columns", "from 1"]),
        ("model:\n\td_model: 8", ["line 2", "YAML"]),
        ("seed: 1\n---\nseed: 2", ["single document"]),
        ("- a\n- b", ["key: value"]),
        ("seed: [1]", ["single value"]),
        ("seed: !!python/object/apply:os.getpid []", ["single value"]),
        ("extends: c.yaml", ["cycle"]),
        ("extends: nowhere", ["nowhere", "copy"]),
        ("model: {positions: alibi}", ["model.positions", "rotary"]),
        ("model: {dorpout: 0}", ["model.dropout?"]),
        ("model: {clip: 1}", ["configs --keys"]),
        ("task: {max_length: 100000}", ["task.max_length", "2048"]),
        pytest.param("a: " + "[" * 20_000, ["nested", "limit"], id="deep"),
        pytest.param(ALIAS_BOMB, ["aliases", "limit"], id="aliases"),
        ("model: &a {x: *a}", ["aliases", "limit"]),
        pytest.param("# padding\n" * 20_000, ["limited"], id="large"),
        ("seed: 1".encode("utf-16"), ["UTF-8"]),
    ],
)
def test_a_mistake_is_named(text, words):
    with pytest.raises(InputError) as error:
        loaded(text)
    assert all(word in str(error.value) for word in ["c.yaml", *words]), error.value


@pytest.mark.parametrize("override", ["seed", "seed=", "=3", "extends=copy", "model=3", "x.y=1"])
def test_a_bad_override_is_named(override):
    with pytest.raises(InputError, match=f"--set '{override}'"):
        settings_of("copy", override)


def test_later_layers_win():
    loaded("extends: reverse\nseed: 1\nmodel: {heads: 2, d_ff: 7}", name="base/b.yaml")
    config = loaded("extends: base/b.yaml\nmodel: {heads: 8}", "seed=2", "seed=3")
    assert tuple(config[key] for key in ("task.name", "model.d_ff", "model.heads", "seed")) == (
        "reverse",
        7,
        8,
        3,
    )


def test_a_long_chain_of_extends_is_refused():
    for number in range(40):
        Path(f"{number}.yaml").write_text(f"extends: {number + 1}.yaml")
    with pytest.raises(InputError, match="chain of 32"):
        settings_of("0.yaml")


def test_inherited_keys_that_no_longer_apply_are_dropped():
    text = loaded("extends: sort\n" + TEXT + "train: {epochs: 2}")
    assert text["train.epochs"] == 2
    assert not {"task.symbols", "train.steps"} & text.keys()
    assert "train.epochs" not in settings_of("multi30k", "train.steps=5")
    assert "task.tokenizer" not in settings_of("multi30k", "task.name=sort")
    assert "train.muon_lr" not in settings_of("copy", "train.optimizer=adamw")
    assert "task.train.source" not in settings_of("multi30k", "task.train=a.tsv")
    assert "task.symbols" not in loaded("task: {symbols: 5}", "task.name=add")
    with pytest.raises(InputError, match="no effect"):
        settings_of("reference", "train.muon_lr=0.1")


def test_paths_follow_the_file_that_names_them():
    loaded(TEXT, name="base/b.yaml")
    task = loaded(
        "extends: ../base/b.yaml\ntask: {valid: v.tsv}", "task.test=t.tsv", name="x/c.yaml"
    )
    paths = [
        Path(task[f"task.{s}.file"]).relative_to(Path.cwd()) for s in ("train", "valid", "test")
    ]
    assert paths == [Path("base/a.tsv"), Path("x/v.tsv"), Path("t.tsv")]


@pytest.mark.parametrize("name", shipped_configs())
def test_a_printed_or_resolved_config_is_the_same_config(name, cli):
    config = settings_of(name)
    assert loaded(cli("configs", name).out, name="elsewhere/printed.yaml") == config
    assert loaded(yaml.safe_dump(nested(config)), name="elsewhere/resolved.yaml") == config
    assert name in cli("configs").out


def test_help_and_config_errors_do_not_import_torch():
    calls = [["--help"], ["train", "--help"], ["configs"], ["configs", "--keys"]]
    calls += [
        [command, "copy", *sets("model.heads=5")]
        for command in ("train", "decode", "inspect-masks", "sweep")
    ]
    script = f"""
import sys
from transformer_cli.cli.app import app
statuses = []
for call in {calls}:
    try:
        app(call)
    except SystemExit as stop:
        statuses.append(stop.code)
print(statuses, "torch" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.splitlines()[-1] == "[0, 0, 0, 0, 2, 2, 2, 2] False"


def test_copy_does_not_hide_another_tasks_defaults():
    assert settings_of("copy", "task.name=add") == settings_of("add")
    assert loaded("extends: copy\n" + TEXT) == loaded(TEXT)


def test_the_last_override_wins_over_a_whole_split():
    assert "task.valid.file" not in settings_of("numbers", "task.valid=a.tsv", "task.valid=null")


def test_an_identical_copy_of_a_shipped_config_behaves_like_it(cli):
    assert loaded(cli("configs", "copy").out, "task.name=add") == settings_of("add")


def test_the_values_that_copy_shows_are_its_defaults():
    shown = re.sub(r"(?m)^( *)# (\w+: )", r"\1\2", (ROOT / "configs/copy.yaml").read_text())
    assert shown.count("\n  d_model: 64") == 1
    assert loaded(shown) == settings_of("copy")


@pytest.mark.parametrize("parent", ["numbers", "multi30k", "base.yaml"])
def test_what_describes_a_parents_files_goes_with_them(parent):
    base = "task: {name: text, train: {file: a, header: true}, valid: v, test: t, tokenized: true}"
    loaded(base, name="base.yaml")
    extended = loaded(f"extends: {parent}\ntask: {{train: mine.tsv}}")
    for found in (extended, settings_of(parent, "task.train=mine.tsv")):
        assert [key for key in found if key.count(".") == 2] == ["task.train.file"]
        assert found["task.tokenized"] is False
    assert "task.test.file" in loaded("extends: base.yaml\ntask: {valid: w}")


def test_a_command_lists_the_keys(cli):
    rows = {row["key"]: row for row in cli("configs", "--keys", *JSON).lines}
    assert rows["model.heads"]["copy"] == "4" and "d_model" in rows["model.heads"]["meaning"]
    shown = cli("configs", "--keys").out
    assert "train.warmup_steps" in shown and max(map(len, shown.splitlines())) <= 80


def test_a_suggestion_comes_from_the_same_section(refused):
    assert "clip_norm" not in refused("train", "--set", "model.nrom=post")
    assert "model.heads?" in refused("train", "--set", "train.heads=2")
