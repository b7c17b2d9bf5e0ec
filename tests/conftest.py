import io
import json
import signal
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import pytest
import torch
from corpora import inflections, names
from filelock import FileLock
from helpers import TINY, number_pairs, sets, write_tsv
from hypothesis import HealthCheck, settings

from transformer_cli.cli.app import app
from transformer_cli.model.attention import ATTENTIONS
from transformer_cli.model.positions import SCHEMES
from transformer_cli.provenance import registry
from transformer_cli.tasks.puzzles import PUZZLES

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        [only] = self.lines
        return only


def run_cli(*arguments, stdin=b"", status=0):
    """Runs the program in this process, and checks its exit status unless that is None."""
    out, err = io.StringIO(), io.StringIO()
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        pytest.raises(SystemExit) as stop,
    ):
        app([str(argument) for argument in arguments], prog_name="transformer-cli")
    result = Result(stop.value.code, out.getvalue(), err.getvalue())
    assert status is None or result.status == status, result
    return result


@pytest.fixture(scope="session")
def cli():
    return run_cli


@pytest.fixture
def refused():
    """Runs a command that must end as a usage error, and gives its message."""

    def run(*arguments, **options):
        result = run_cli(*arguments, status=2, **options)
        assert result.out == ""
        return result.err

    return run


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """The models here are too small to share, and spinning threads suffer on a busy machine."""
    torch.set_num_threads(1)
    with mock.patch.dict("os.environ", OMP_NUM_THREADS="1", COLUMNS="80", FORCE_COLOR=""):
        yield


@pytest.fixture(autouse=True, scope="session")
def _hang_ups_are_heard():
    """Even if the tests were started under nohup."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def forget_plugins():
    """Gives a call that unregisters every user's part, as a new process would begin."""
    tables = [PUZZLES, ATTENTIONS, SCHEMES, registry.PARTS]
    built_in = [dict(table) for table in tables]

    def forget():
        registry.FILES.clear()
        for table, content in zip(tables, built_in, strict=True):
            table.clear()
            table.update(content)

    yield forget
    forget()


@pytest.fixture(scope="session")
def copy_run(tmp_path_factory):
    """The default run."""
    with chdir(folder := tmp_path_factory.mktemp("copy")):
        run_cli("train")
    return folder / "runs" / "copy"


@pytest.fixture(scope="session")
def text_run(tmp_path_factory):
    """A small, half-trained translator, whose outputs are varied and uncertain."""
    with chdir(folder := tmp_path_factory.mktemp("text")):
        write_tsv("pairs.tsv", [*number_pairs(400), ("你好，世界 [red] $x_1$", "再见 :smile:")] * 2)
        (folder / "text.yaml").write_text(
            "task: {name: text, train: pairs.tsv, tokenizer: bpe, vocab_size: 110}\n"
            "train: {folds: 1}"
        )
        run_cli(
            "train",
            "text.yaml",
            *sets(
                *TINY,
                "train.epochs=4",
                "train.batch_size=16",
                "train.warmup_steps=5",
                "train.muon_lr=0.03",
                "train.lr=0.02",
            ),
        )
    return folder / "runs" / "text"


@pytest.fixture(scope="session")
def names_run(tmp_path_factory, worker_id):
    """The default run on twenty pairs: a pointer, in folds. Line 7 of its file is spoiled."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "names"  # one for all workers
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"), chdir(folder):
        if (folder / "runs").exists():
            return folder / "runs" / "names"
        pairs = [("name", "citation"), *names(20)]
        pairs[6] = (pairs[6][0], pairs[6][1].replace(",", ";"))
        write_tsv("names.tsv", pairs)
        run_cli("train", "names.tsv")
    return folder / "runs" / "names"


@pytest.fixture(scope="session")
def inflection_run(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("inflection")):
        write_tsv("forms.tsv", [("lemma", "form", "tags"), *inflections(60)])
        columns = ["task.train.columns=[lemma, form]", "task.train.features=tags"]
        run_cli("train", "forms.tsv", *sets(*columns, "train.folds=1", "train.steps=80"))
    return folder / "runs" / "forms"
