"""Several configs in a sweep, keys that suit only some points, and what a comparison shows."""

import shlex
import signal
from pathlib import Path
from unittest import mock

import pytest
from helpers import JSON, PYTHON, QUICK, number_pairs, sets, write_tsv

from transformer_cli import compare, sweep
from transformer_cli.experiments.trend import trend_of

BRIEF = sets(*QUICK, "train.steps=1")


def folders_of(cli, *arguments):
    lines = cli("sweep", *arguments, "--seeds", 1, "--list").out.splitlines()
    words = [shlex.split(line) for line in lines]
    return [Path(line[line.index("--out") + 1]).name.removesuffix(",seed=0") for line in words]


def train_points(cli, *arguments):
    """As the sweep would, but in this process."""
    for line in cli("sweep", *arguments, "--list").out.splitlines():
        cli(*shlex.split(line)[1:])


def varied(cli, *runs):
    return [group["varied"] for group in cli("compare", *runs, *JSON).lines]


def test_a_key_is_left_out_where_it_has_no_effect_and_that_point_runs_once(cli):
    grid = ["--grid", "train.optimizer=adamw,muon", "--grid", "train.muon_lr=0.01,0.02"]
    assert folders_of(cli, "copy", *grid) == [
        "train.muon_lr=0.01,train.optimizer=muon",
        "train.muon_lr=0.02,train.optimizer=muon",
        "train.optimizer=adamw",
    ]
    assert "train.muon_lr is left out" in cli("sweep", "copy", *grid, "--list").err


def test_each_way_in_which_a_key_can_have_no_effect(text_run, cli):
    write_tsv("pairs.tsv", number_pairs(30))
    Path("a.yaml").write_text("vars: {n: 1}\ntask: {name: text, train: pairs.tsv, limit: '1${n}'}")
    Path("b.yaml").write_text(f"from: {text_run}\ntask: {{name: text, train: pairs.tsv}}")
    for grid, other in [("task.limit=5,9", "copy"), ("vars.n=5,9", "b.yaml")]:
        key, stem = grid.partition("=")[0], Path(other).stem
        assert folders_of(cli, "a.yaml", other, "--grid", grid) == [
            f"a,{key}=5",
            f"a,{key}=9",
            stem,
        ]
    # The parent decides the shape, and one of these values happens to be its own.
    shapes = folders_of(cli, "a.yaml", "b.yaml", "--grid", "model.d_model=32,16")
    assert shapes == ["a,model.d_model=32", "a,model.d_model=16", "b"]
    # `auto` gives the first config no pointer.
    assert folders_of(cli, "a.yaml", "names", "--grid", "model.pointer_states=1,2") == [
        *("a", "names,model.pointer_states=1", "names,model.pointer_states=2")
    ]


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["copy", "reverse", "--grid", "task.limit=5,9"], "no effect"),
        (["copy", "--grid", "vars.n=1,2"], "declares no"),
        (["copy", "--grid", "train.optimizer=muon,adamw", *sets("train.muon_lr=0.1")], "no effect"),
        (["copy", "copy"], "the same"),
        (["copy", "nowhere.yaml"], "nowhere.yaml"),
    ],
)
def test_what_is_still_refused(arguments, word, refused):
    assert word in refused("sweep", *arguments)
    assert not Path("runs").exists()


def test_configs_with_one_name_get_folders_of_their_own(cli):
    for heads in (1, 2):
        Path(str(heads)).mkdir()
        Path(f"{heads}/c.yaml").write_text(f"model: {{heads: {heads}}}")
    assert len(set(folders_of(cli, "1/c.yaml", "2/c.yaml"))) == 2


def test_each_config_of_a_sweep_is_trained_as_itself_and_python_can_do_it(cli):
    Path("a.yaml").write_text("model: {heads: 1, dropout: 0.1}")
    Path("b.yaml").write_text("model: {heads: 2}")
    overrides = dict(setting.split("=") for setting in QUICK)
    with mock.patch("sys.executable", PYTHON), mock.patch.object(signal, "signal", None):
        found = sweep(["a.yaml", "b.yaml"], {"train.lr": [0.02]}, overrides, seeds=1, jobs=2)
    assert [group.labels for group in found.groups] == [["config=a.yaml"], ["config=b.yaml"]]
    assert [group.settings["model.heads"] for group in found.groups] == [1, 2]
    assert "<td>config=a.yaml</td>" in found._repr_html_()

    call = ["sweep", "a.yaml", "b.yaml", "--grid", "train.lr=0.02", *sets(*QUICK), "--seeds", 1]
    assert "2 runs in runs/a-b-sweep, 0 still to train" in cli(*call).err
    with pytest.raises(ValueError, match="`grid`"):
        sweep("copy", {"model.heads": 2})


def test_configs_that_differ_in_one_key_are_labelled_by_it(cli):
    for heads in (1, 2):
        Path(f"{heads}.yaml").write_text(f"model: {{heads: {heads}}}")
    train_points(cli, "1.yaml", "2.yaml", *BRIEF, "--seeds", 1, "--out", "s")
    assert varied(cli, "s") == [{"model.heads": 1}, {"model.heads": 2}]


def test_other_data_is_named_even_where_a_setting_tells_the_runs_apart(cli):
    for heads, count in [(1, 20), (2, 21)]:
        write_tsv("pairs.tsv", number_pairs(count))
        cli("train", "pairs.tsv", *BRIEF, *sets(f"model.heads={heads}", "train.folds=1"))
    assert [list(labels) for labels in varied(cli, "runs")] == [["model.heads", "data"]] * 2


def test_runs_that_only_a_default_tells_apart_are_labelled_by_that(cli, monkeypatch):
    from transformer_cli.tasks.puzzles import Copy

    cli("train", *BRIEF)
    monkeypatch.setitem(Copy.defaults, "train.lr", 0.5)
    cli("train", *BRIEF)
    assert varied(cli, "runs") == [{"train.lr": 0.008}, {"train.lr": 0.5}]


@pytest.fixture(scope="module")
def curve(made_once, cli):
    def train():
        write_tsv("pairs.tsv", number_pairs(200))
        settings = sets("train.steps=2", "train.folds=1", "train.eval_examples=4")
        grid = ["--grid", "task.limit=10,40,160"]
        train_points(cli, "pairs.tsv", *grid, *settings, "--seeds", 2, "--out", "s")

    return made_once(train, "curve") / "s"


def test_rows_are_labelled_by_the_limit_and_not_by_what_auto_made_of_it(curve, cli):
    groups = cli("compare", curve, *JSON).lines
    assert [group["varied"] for group in groups] == [{"task.limit": n} for n in (10, 40, 160)]
    assert {"data", "train.weight_decay"} <= groups[0]["settings"].keys()
    result = cli("compare", curve, "--format", "markdown")
    assert result.out.splitlines()[2].startswith("| task.limit=10 | 2 |")
    assert "different examples" not in result.err


def test_a_score_is_drawn_against_a_numeric_setting(curve, cli, refused):
    shown = cli("compare", curve, "--metric", "loss").out
    assert "loss by task.limit, on a log scale" in shown and "loss by step" in shown
    assert "Also different" in shown and max(map(len, shown.splitlines())) <= 80
    alone = cli("compare", curve, "--against", "task.limit", "--save", "c.svg").out
    assert "by task.limit" in alone and "by step" not in alone
    assert ">task.limit<" in Path("c.svg").read_text() and ">step<" not in Path("c.svg").read_text()
    assert "that is: task.limit" in refused("compare", curve, "--against", "model.heads")
    call = ["compare", curve, "--against", "task.limit", "--metric", "train_loss"]
    assert "none for train_loss" in refused(*call)


def test_the_error_bars_are_the_deviations_over_seeds(curve, cli, capsys):
    from matplotlib.axes import Axes

    losses = [group["loss"] for group in cli("compare", curve, "--metric", "loss", *JSON).lines]
    with mock.patch.object(Axes, "errorbar", autospec=True, side_effect=Axes.errorbar) as errorbar:
        compare(curve, metric="loss", save="c.png")
    _, limits, means, spreads = errorbar.call_args.args
    assert limits == [10, 40, 160] and all(spreads)
    assert (means, spreads) == tuple([loss[key] for loss in losses] for key in ("mean", "std"))
    assert Path("c.png").exists() and capsys.readouterr() == ("", "")


def test_a_group_without_the_setting_is_a_level_line(cli):
    grid = ["--grid", "train.optimizer=muon,adamw", "--grid", "train.muon_lr=0.01,0.02"]
    train_points(cli, "copy", *grid, *BRIEF, "--seeds", 1, "--out", "s")
    assert trend_of(compare("s"), None) is None  # two values are clear from the table
    trend = trend_of(compare("s"), "train.muon_lr")
    assert [list(trend.lines), list(trend.levels)] == [
        ["train.optimizer=muon"],
        ["train.optimizer=adamw"],
    ]
    assert "--c--" in cli("compare", "s", "--against", "train.muon_lr", "--metric", "loss").out
