import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
import torch
from safetensors.torch import load_file

from transformer_cli import make_model
from transformer_cli.config.recipe import read_recipe
from transformer_cli.tasks.preparing import prepare, settings_for
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.trainer import Trainer

ROOT = Path(__file__).parent.parent
# PYTHON starts with torch imported; see warm_python.py. For a true start, use sys.executable.
WARM_FOLDER = Path(tempfile.mkdtemp(prefix="warm-python-"))
PYTHON = str(WARM_FOLDER / "python") if sys.platform == "linux" else sys.executable
PROGRAM = [PYTHON, "-m", "transformer_cli"]
JSON = ["--format", "json"]
CPU = torch.device("cpu")
SCHEMES = ["sinusoidal", "learned", "rotary", "relative", "buckets", "none"]
ABLATIONS = ["model.norm=post", "model.norm=none"] + [
    f"model.{part}=false"
    for part in ("residuals", "scale_attention", "scale_embeddings", "causal_mask", "padding_mask")
]
TINY = [
    "model.d_model=32",
    "model.d_ff=32",
    "model.encoder_layers=1",
    "model.decoder_layers=1",
    "train.eval_examples=16",
]
QUICK = [*TINY, "train.steps=12", "train.batch_size=9", "train.eval_every=5"]


def sets(*settings):
    return [word for setting in settings for word in ("--set", setting)]


def settings_of(name, *overrides):
    return settings_for(read_recipe(name, overrides))


def data_of(name, *overrides):
    return prepare(read_recipe(name, overrides))


def trainer_of(name, *overrides):
    return Trainer(data_of(name, *overrides), Ranks("cpu"))


@contextmanager
def at_step(number, action):
    """Calls `action(trainer)` as that step begins."""
    step = Trainer.step

    def act_and_step(trainer, count):
        if count == number:
            action(trainer)
        return step(trainer, count)

    with mock.patch.object(Trainer, "step", act_and_step):
        yield


def stopped_after(step, number=signal.SIGINT):
    return at_step(step + 1, lambda _: signal.raise_signal(number))


def record_of(run):
    return json.loads(Path(run, "run.json").read_text())


def metrics_of(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def edited_source(folder, *edits):
    """Copies the project, makes each (file, old, new) edit, and gives the environment to run it."""
    for name in ("transformer_cli", "configs"):
        shutil.copytree(ROOT / name, Path(folder, name))
    for file, old, new in edits:
        text = Path(folder, file).read_text("utf-8")
        assert text.count(old) == 1, (file, old)
        Path(folder, file).write_text(text.replace(old, new), "utf-8")
    return os.environ | {"PYTHONPATH": str(Path(folder).resolve())}


def number_pairs(count):
    lines = (ROOT / "data/numbers/train.tsv").read_text("utf-8").splitlines()
    return [tuple(line.split("\t")) for line in lines[:count]]


def write_tsv(path, pairs):
    Path(path).write_bytes("".join("\t".join(pair) + "\n" for pair in pairs).encode())


def text_task(pairs=None):
    """Writes a small corpus in the working folder, and gives the name of its config."""
    write_tsv("pairs.tsv", pairs or number_pairs(60))
    Path("text.yaml").write_text("task: {name: text, train: pairs.tsv, held_out: true}")
    return "text.yaml"


def randomized(model, seed=0):
    """Every parameter gets a value, since biases of 0 and gains of 1 would hide mistakes."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            noise = torch.randn(parameter.shape, generator=generator)
            parameter.copy_(noise * 0.2 + name.endswith("norm.weight"))
    return model.eval()


def random_model(vocabulary=12, positions="sinusoidal", seed=0, **options):
    model = make_model(vocabulary, vocabulary, 32, 48, 4, 0.0, positions=positions, **options)
    return randomized(model, seed)


def largest_difference(one, other):
    """In an ensemble, between the first members."""
    first, second = (load_file(min(Path(run).rglob("model.safetensors"))) for run in (one, other))
    assert first.keys() == second.keys()
    return max((first[name] - second[name]).abs().max().item() for name in first)


def same_bytes(one, other, names=("model.safetensors", "metrics.jsonl")):
    """In an ensemble, those of every member."""
    names = [path.relative_to(one) for name in names for path in Path(one).rglob(name)]
    assert names
    return all(Path(one, name).read_bytes() == Path(other, name).read_bytes() for name in names)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def spawn(*arguments, program=PROGRAM, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*program, *map(str, arguments)], **pipes | options)


def pid_behind(process):
    """Of the process that does the work, for one that was started with PYTHON."""
    return int((WARM_FOLDER / str(process.pid)).read_text())


@contextmanager
def warm_python_server():
    """Makes PYTHON work."""
    tests, folder = str(ROOT / "tests"), str(WARM_FOLDER)
    code = (
        f"import sys; sys.path.append({tests!r}); import warm_python as w; w.stand_in({folder!r})"
    )
    command = shlex.join([sys.executable, "-P", "-c", code])
    Path(PYTHON).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    Path(PYTHON).chmod(0o700)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(f"{folder}/socket")
    listener.listen()
    server = subprocess.Popen(
        [sys.executable, "-P", f"{tests}/warm_python.py", PYTHON, str(listener.fileno())],
        stdin=subprocess.PIPE,
        pass_fds=[listener.fileno()],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        start_new_session=True,  # a Ctrl-C reaches a child through its stand-in, and only once
    )
    listener.close()  # so if the server fails, stand-ins fail too, and do not wait
    with server:
        yield


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def code_blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def nearly(row, tolerance=1e-4):
    """A line of `decode`'s JSON, give or take rounding."""
    numbers = [key for key in ("logprob", "confidence") if row[key] is not None]
    return row | {key: pytest.approx(row[key], rel=1e-5, abs=tolerance) for key in numbers}
