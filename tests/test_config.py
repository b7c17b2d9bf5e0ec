import subprocess
import sys
from pathlib import Path

import pytest
from helpers import sets

from transformer_cli.config.loading import load_config
from transformer_cli.config.settings import settings_of, to_yaml
from transformer_cli.config.shipped import shipped_configs
from transformer_cli.errors import InputError

TEXT = "task: {name: text, train: a.tsv}\n"


def loaded(text, *overrides, name="c.yaml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(name, overrides)


def test_numbers_and_paths_mean_what_they_say():
    assert loaded("train: {lr: 1e-4}").train.lr == 1e-4
    assert loaded('train: {lr: "0.001"}').train.lr == 0.001
    assert loaded("train: {steps: 1_000}").train.steps == 1000
    assert loaded("train: {steps: 1e3}").train.steps == 1000
    assert loaded("seed: 010").seed == 10
    split = loaded("task: {name: text, train: {source: no, target: 010}}").task.train
    assert (Path(split.source).name, Path(split.target).name) == ("no", "010")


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
    assert loaded(text) == load_config("copy", ["seed=3"])


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "task:\nmodel:\ntrain:\n"])
def test_empty_means_the_defaults(text):
    assert loaded(text) == load_config("copy")


@pytest.mark.parametrize("task", ["reverse", "sort", "add"])
def test_a_task_alone_gets_the_settings_of_its_shipped_config(task):
    assert loaded(f"task: {{name: {task}}}") == load_config(task)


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
        ("model: {d_model: 1000000}", ["parameters", "limit"]),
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
        load_config("copy", [override])


def test_later_layers_win():
    loaded("extends: reverse\nseed: 1\nmodel: {heads: 2, d_ff: 7}", name="base/b.yaml")
    config = loaded("extends: base/b.yaml\nmodel: {heads: 8}", "seed=2", "seed=3")
    assert (config.task.name, config.model.d_ff, config.model.heads, config.seed) == (
        "reverse",
        7,
        8,
        3,
    )


def test_a_long_chain_of_extends_is_refused():
    for number in range(40):
        Path(f"{number}.yaml").write_text(f"extends: {number + 1}.yaml")
    with pytest.raises(InputError, match="chain of 32"):
        load_config("0.yaml")


def test_inherited_keys_that_no_longer_apply_are_dropped():
    text = settings_of(loaded("extends: copy\n" + TEXT + "train: {epochs: 2}"))
    assert text["train.epochs"] == 2
    assert not {"task.symbols", "train.steps"} & text.keys()
    assert "train.epochs" not in settings_of(load_config("multi30k", ["train.steps=5"]))
    assert "task.tokenizer" not in settings_of(load_config("multi30k", ["task.name=sort"]))
    assert "train.muon_lr" not in settings_of(load_config("copy", ["train.optimizer=adamw"]))
    config = load_config("multi30k", ["task.train=a.tsv", "task.valid=null"])
    assert (config.task.train.source, config.task.valid) == (None, None)
    with pytest.raises(InputError, match="no effect"):
        load_config("reference", ["train.muon_lr=0.1"])


def test_paths_follow_the_file_that_names_them():
    loaded(TEXT, name="base/b.yaml")
    task = loaded(
        "extends: ../base/b.yaml\ntask: {valid: v.tsv}", "task.test=t.tsv", name="x/c.yaml"
    ).task
    paths = [
        Path(split.file).relative_to(Path.cwd()) for split in (task.train, task.valid, task.test)
    ]
    assert paths == [Path("base/a.tsv"), Path("x/v.tsv"), Path("t.tsv")]


@pytest.mark.parametrize("name", shipped_configs())
def test_a_printed_or_resolved_config_is_the_same_config(name, cli):
    config = load_config(name)
    assert loaded(cli("configs", name).out, name="elsewhere/printed.yaml") == config
    assert loaded(to_yaml(config), name="elsewhere/resolved.yaml") == config
    assert name in cli("configs").out


def test_help_and_config_errors_do_not_import_torch():
    calls = [["--help"], ["train", "--help"], ["configs"], ["train", "numbers", "--dry-run"]]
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
    assert load_config("copy", ["task.name=add"]) == load_config("add")
    assert loaded("extends: copy\n" + TEXT) == loaded(TEXT)


def test_the_last_override_wins_over_a_whole_split():
    assert load_config("numbers", ["task.valid=a.tsv", "task.valid=null"]).task.valid is None
