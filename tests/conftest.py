import gc
import io
import json
import os
import shutil
import signal
import sys
from contextlib import chdir, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
import torch
import typer
from corpora import inflections, names
from filelock import FileLock
from helpers import PYTHON, TINY, WARM_FOLDER, number_pairs, sets, warm_python_server, write_tsv
from hypothesis import HealthCheck, settings

from transformer_cli.cli.app import app
from transformer_cli.fast.optimize import Tricks
from transformer_cli.model.attention import ATTENTIONS
from transformer_cli.model.positions import SCHEMES
from transformer_cli.provenance import registry
from transformer_cli.system.machine import collect_garbage_rarely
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

COMMAND = typer.main.get_command(app)  # calling `app` would build this anew each time
CACHE_WORKS = {}  # by a model's config


def pytest_configure():
    # The models here are too small to share, and spinning threads suffer on a busy machine.
    os.environ.update(OMP_NUM_THREADS="1", COLUMNS="80", FORCE_COLOR="")
    torch.set_num_threads(1)
    # The tests may have been started under nohup, or in the background, which ignore these.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """As the program itself does: what the imports made is not scanned again and again."""
    gc.freeze()
    collect_garbage_rarely()


def pytest_unconfigure():
    shutil.rmtree(WARM_FOLDER)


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
        mock.patch.object(sys, "executable", PYTHON),  # for a sweep's jobs and for workers
        pytest.raises(SystemExit) as stop,
    ):
        COMMAND([str(argument) for argument in arguments], prog_name="transformer-cli")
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
def _warm_python():
    with warm_python_server() if sys.platform == "linux" else nullcontext():
        yield


@pytest.fixture(autouse=True, scope="session")
def _no_wait_for_the_disk():
    """Only a power cut would tell. The processes that tests start do still wait."""
    with mock.patch.object(os, "fsync", os.fstat):  # which also refuses a closed file
        yield


@pytest.fixture(autouse=True, scope="session")
def _not_the_users_cache(tmp_path_factory):
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(tmp_path_factory.mktemp("cache"))):
        yield


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path):
    with chdir(tmp_path):
        yield


@pytest.fixture(autouse=True)
def _cache_tried_once(request):
    """Every model that is loaded tries the KV cache, and the same code gives the same verdict.

    A test that may run other code, through `monkeypatch` or a plug-in, tries it afresh.
    """
    try_cache = Tricks.kv_cache.func

    def remembered(tricks):
        if "monkeypatch" in request.fixturenames or registry.PARTS:
            return try_cache(tricks)
        config = repr(tricks.model.config)
        if config not in CACHE_WORKS:
            CACHE_WORKS[config] = try_cache(tricks)
        return CACHE_WORKS[config]

    with mock.patch.object(Tricks.kv_cache, "func", remembered):
        yield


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
def made_once(tmp_path_factory, worker_id):
    """Gives a call that runs `make` in a folder of that name, once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent

    def folder_made_by(make, name):
        folder = shared / f"made-{name}"
        with FileLock(shared / f"{name}.lock"):
            if not (folder / "done").exists():
                shutil.rmtree(folder, ignore_errors=True)  # what another worker's failure left
                folder.mkdir()
                with chdir(folder):
                    make()
                (folder / "done").touch()
        return folder

    return folder_made_by


@pytest.fixture(scope="session")
def copy_run(made_once):
    """The default run."""
    return made_once(lambda: run_cli("train"), "copy") / "runs" / "copy"


@pytest.fixture(scope="session")
def text_run(made_once):
    """A small, half-trained translator, whose outputs are varied and uncertain."""

    def train():
        write_tsv("pairs.tsv", [*number_pairs(400), ("你好，世界 [red] $x_1$", "再见 :smile:")] * 2)
        Path("text.yaml").write_text(
            "task: {name: text, train: pairs.tsv, tokenizer: bpe, vocab_size: 110}\n"
            "train: {folds: 1}"
        )
        length = sets("train.epochs=4", "train.batch_size=16")
        rates = sets("train.warmup_steps=5", "train.muon_lr=0.03", "train.lr=0.02")
        run_cli("train", "text.yaml", *sets(*TINY), *length, *rates)

    return made_once(train, "text") / "runs" / "text"


@pytest.fixture(scope="session")
def names_run(made_once):
    """The default run on twenty pairs: a pointer, in folds. Line 7 of its file is spoiled."""

    def train():
        pairs = [("name", "citation"), *names(20)]
        pairs[6] = (pairs[6][0], pairs[6][1].replace(",", ";"))
        write_tsv("names.tsv", pairs)
        run_cli("train", "names.tsv")

    return made_once(train, "names") / "runs" / "names"


@pytest.fixture(scope="session")
def inflection_run(made_once):
    def train():
        write_tsv("forms.tsv", [("lemma", "form", "tags"), *inflections(60)])
        columns = ["task.train.columns=[lemma, form]", "task.train.features=tags"]
        run_cli("train", "forms.tsv", *sets(*columns, "train.folds=1", "train.steps=80"))

    return made_once(train, "inflection") / "runs" / "forms"
