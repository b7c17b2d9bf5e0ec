import os
import subprocess
import sys
import zipfile
from pathlib import Path

from helpers import ROOT, snapshot

USE = """
import transformer_cli
from transformer_cli.config.recipe import read_recipe
from transformer_cli.config.shipped import documented_keys, shipped_configs
from transformer_cli.tasks.preparing import prepare
assert documented_keys()
pairs = prepare(read_recipe("numbers")).given_pairs
print(transformer_cli.__file__, *shipped_configs(), pairs)
"""


def test_the_wheel_carries_the_configs_and_the_numbers_corpus():
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(Path().glob("*.whl"))).extractall("site")
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    home, *names, pairs = subprocess.check_output(
        [sys.executable, "-c", USE], env=environment, text=True
    ).split()
    assert Path(home).is_relative_to(Path.cwd())
    assert names == sorted(path.stem for path in (ROOT / "configs").iterdir())
    assert pairs == "8100"


def test_the_numbers_corpus_is_what_its_script_writes():
    subprocess.run([sys.executable, ROOT / "data/make_numbers.py", "made"], check=True)
    made, shipped = (
        {p.name: c for p, c in snapshot(f).items()} for f in ("made", ROOT / "data/numbers")
    )
    assert made == shipped
    rows = b"".join(made.values()).decode().splitlines()
    assert len(rows) == len(set(rows))
    assert {"twenty-one\teinundzwanzig", "one hundred one\teinhunderteins"} <= set(rows)
