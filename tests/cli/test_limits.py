"""Input past a limit is refused, and running out of memory explained, within 4 GB."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import sets

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")

CAPPED = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))
from transformer_cli.cli.app import app
for call in json.loads(sys.argv[1]):
    with contextlib.redirect_stderr(io.StringIO()) as err:
        try:
            app(call)
        except SystemExit as stop:
            print(json.dumps([stop.code, err.getvalue()]))
"""


def test_limits_and_memory_under_a_cap(copy_run):
    aliases = "".join(f"k{n}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(99))
    Path("aliases.yaml").write_text("k: &a0 [x]\n" + aliases)
    Path("deep.yaml").write_text("a: " + "[" * 40_000)
    Path("line.gz").write_bytes(gzip.compress(b"1" * 10**7) * 500)  # one line of 5 GB
    Path("large.yaml.gz").write_bytes(gzip.compress(b"#\n" * 10**7) * 250)
    run = str(copy_run)
    long_batch = ["task.min_length=2000", "task.max_length=2000", "model.dropout=0.1"]
    cases = [
        (["train", "aliases.yaml"], 2, "limit"),
        (["train", "deep.yaml"], 2, "limit"),
        (["train", "large.yaml.gz"], 2, "limit"),
        (["train", *sets("model.d_model=1000000")], 2, "limit"),
        (["train", *sets("model.encoder_layers=1e9")], 2, "256"),
        (["train", *sets("task.symbols=1e12")], 2, "500000"),
        (["train", *sets("train.batch_size=1e12")], 2, "100000"),
        (["sweep", "copy", "--seeds", "1000000000"], 2, "limit"),
        (["decode", run, "--input", "line.gz"], 2, "line 1"),
        (["decode", run, "1 " * 3000], 2, "limit"),
        (["decode", run, "1", "--beam", "1000000"], 2, "1,000"),
        (
            ["train", *sets(*long_batch, "train.batch_size=128"), "--device", "cpu"],
            1,
            "train.batch_size",
        ),
    ]
    calls = json.dumps([call for call, _, _ in cases])
    result = subprocess.run([sys.executable, "-c", CAPPED, calls], capture_output=True, text=True)
    outcomes = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(outcomes) == len(cases), result.stderr
    for (call, status, word), (found, message) in zip(cases, outcomes, strict=True):
        assert found == status and word in message, (call, message)
