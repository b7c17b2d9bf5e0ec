import shlex
from pathlib import Path

import pytest
from helpers import JSON, QUICK, nearly, sets, stopped_after

LAB = ["--plugin", "lab.py"]
PARTS = sets("task.name=dates", "model.attention=plain", "model.positions=binary")
TRAIN = ["train", *LAB, *sets(*QUICK, "model.decoder_layers=2"), *PARTS, "--out", "run"]
SOURCE = "july 4 , 1 9 7 6"
HEAD = "import torch\nfrom transformer_cli import *\n"


@pytest.fixture(autouse=True)
def _example(cli, forget_plugins):
    Path("lab.py").write_text(cli("configs", "--example-plugin").out)


def attention_plugin(body):
    lines = ["s = q @ k.transpose(-2, -1) / q.size(-1) ** 0.5", *body.split("; ")]
    code = "".join(f"    {line}\n" for line in lines)
    Path("mine.py").write_text(f"{HEAD}@register_attention('mine')\ndef mine(q, k, v, m):\n{code}")
    return ["--plugin", "mine.py"]


def test_the_example_passes_its_check_and_decodes_as_the_textbook_loop(cli):
    verdicts = cli("check", *LAB, *JSON).lines
    assert [(v["name"], v["passed"], v["matches_reference"]) for v in verdicts] == [
        ("dates", True, None),
        ("plain", True, True),
        ("binary", True, None),
    ]
    cli(*TRAIN)
    for beam in (1, 3):
        call = ["decode", "run", SOURCE, "4 may 2 0 0 0", *LAB, "--beam", beam, *JSON]
        rows = cli(*call).lines
        for row, other in zip(rows, cli(*call, "--no-cache").lines, strict=True):
            assert row == nearly(other)
    assert rows[0]["expected"] == "1 9 7 6 - 0 7 - 0 4"
    assert cli("evaluate", "run", *LAB, "--samples", 9, *JSON).json["seen_in_training"] == 0
    assert cli("inspect-masks", "run", *LAB, "--verify", *JSON).json["passed"]


def test_a_run_names_its_plug_in_and_never_runs_it(cli, refused, forget_plugins):
    with Path("lab.py").open("a") as plugin:
        plugin.write("open('ran', 'w').close()\n")
    with stopped_after(3):
        resume = shlex.split(cli(*TRAIN, status=130).err.splitlines()[-1])[1:]
    forget_plugins()
    Path("ran").unlink()
    for call in (["decode", "run", SOURCE], ["inspect-model", "run", "--untrained"], resume[:3]):
        assert "add --plugin lab.py" in refused(*call)
    assert "--plugin FILE" in refused("train", "run/config.yaml")
    cli("compare", "run")
    assert not Path("ran").exists()
    assert cli(*resume, *JSON).json["steps"] == 12


def test_a_changed_plug_in_says_so(cli, refused):
    cli(*TRAIN)
    Path("lab.py").write_text(Path("lab.py").read_text() + "# a remark\n")
    assert "changed" not in cli("decode", "run", SOURCE, *LAB).err
    Path("lab.py").write_text(Path("lab.py").read_text().replace("** 0.5", "** 0.1"))
    assert "lab.py has changed" in cli("decode", "run", SOURCE, *LAB).err
    assert "lab.py has changed" in refused(
        "train", "--resume", "run", *LAB, *sets("train.steps=20")
    )


def test_a_sweep_passes_its_plug_ins_on(cli):
    sweep = ["sweep", "copy", *LAB, *sets(*QUICK), "--grid", "model.attention=plain", "--seeds", 1]
    assert "--plugin lab.py" in cli(*sweep, "--list").out
    assert cli(*sweep, "--jobs", 2, *JSON).json["runs"] == 1


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("w = s.masked_fill(~m, -1e9).softmax(-2); return w @ v, w", "do not sum to 1"),
        ("w = s.masked_fill(m, -1e9).softmax(-1); return w @ v, w", "masked keys get weight"),
        ("w = s.softmax(-1) * m; return w @ v, w", "do not sum to 1"),
        ("w = s.softmax(-1); return w @ v, w", "masked keys get weight"),
        ("w = s.masked_fill(~m, 0).softmax(-1); return w @ v, w", "masked keys get weight"),
        (
            "w = s.masked_fill(~m, -1e9).softmax(-1); return s.softmax(-1) @ v, w",
            "change the output",
        ),
        ("w = s.masked_fill(~m, -1e9).softmax(-1); return w, w @ v", "shapes are wrong"),
        ("w = s.masked_fill(~m, -1e9).softmax(-1); return w @ v", "two things"),
        ("w = (s + m * 0.0 * s.log()).masked_fill(~m, -1e9).softmax(-1); return w @ v, w", "NaN"),
        ("w = s.masked_fill(~m, -1e9).softmax(-1); return (w @ v).detach(), w", "none flows back"),
        ("w = s.masked_fill(~m, -1e9).softmax(-1); return w.detach() @ v, w", "detached"),
        ("w = s.masked_fill(~m, -1e9).softmax(-1); return w @ k, w", "values do not reach"),
        ("w = s.masked_fill(~m, -1e9).softmax(-1); return v @ w, w", "return v @ w, w"),
    ],
)
def test_check_names_a_typical_mistake(body, words, cli):
    check = ["check", *attention_plugin(body)]
    verdict = cli(*check, *JSON, status=1).json
    assert not verdict["passed"] and any(words in (c["message"] or "") for c in verdict["checks"])
    assert "✗" in cli(*check, status=1).out


@pytest.mark.parametrize(
    ("weights", "matches"),
    [
        ("s.masked_fill(~m, -torch.inf).softmax(-1)", True),
        ("(e := s.exp() * m) / e.sum(-1, keepdim=True)", True),
        ("(3 * s).masked_fill(~m, -1e9).softmax(-1)", False),
        ("(e := s.sigmoid() * m) / e.sum(-1, keepdim=True)", False),
        ("(m / m.sum(-1, keepdim=True)).expand_as(s)", False),
    ],
)
def test_check_passes_a_correct_variation(weights, matches, cli):
    verdict = cli("check", *attention_plugin(f"w = {weights}; return w @ v, w"), *JSON).json
    assert verdict["passed"] and verdict["matches_reference"] == matches


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        (
            "@register_task('t')\nclass T(Puzzle):\n def solve(s, x): return [len(x)]",
            "answers_in_tokens",
        ),
        (
            "@register_task('t')\nclass T(Puzzle):\n def solve(s, x): x.sort(); return x",
            "leaves_source",
        ),
        (
            "@register_positions('p')\nclass P(Positions):\n"
            " def add_to(s, x, at): return x + torch.arange(x.size(1))[:, None].sin() * x",
            "follows_positions",
        ),
        (
            "@register_positions('p')\nclass P(Positions):\n def forward(s, x): return x",
            "adds_order",
        ),
        ("@register_task('t')\nclass T(Puzzle):\n defaults = {'x': 1}\n solve = list", "runs"),
    ],
)
def test_check_knows_the_rules_of_other_parts(code, rule, cli):
    Path("mine.py").write_text(HEAD + code)
    checks = cli("check", "--plugin", "mine.py", *JSON, status=1).json["checks"]
    assert [check["name"] for check in checks if not check["passed"]] == [rule]


def test_a_mistake_shows_the_users_own_lines(refused):
    train = ["train", *sets(*QUICK, "model.attention=mine")]
    message = refused(*train, *attention_plugin("return wieghts"))
    assert 'mine.py", line 6' in message and "return wieghts" in message and "NameError" in message
    assert "trainer.py" not in message
    assert "SyntaxError" in refused(*train, *attention_plugin("return ("))
    assert "no file" in refused(*train, "--plugin", "gone.py")


def test_a_part_cannot_replace_a_built_in_one_or_lose_a_bias(refused):
    relative = sets(*QUICK, "model.attention=plain", "model.positions=relative")
    assert "bias=None" in refused("train", *LAB, *relative)
    Path("mine.py").write_text(HEAD + "register_task('copy')")
    assert "built in" in refused("check", "--plugin", "mine.py")
