"""`fetch`, against a server on the loopback interface."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import settings_of, snapshot

from transformer_cli.config.schema import PATH_KEYS
from transformer_cli.data import fetch
from transformer_cli.data.datasets import DATASETS

CONTENT = b"IN: jump twice OUT: I_JUMP I_JUMP\nIN: walk OUT: I_WALK\n"


@pytest.fixture
def mirror(monkeypatch):
    """Serves CONTENT as every SCAN file, or misbehaves as the address's first part says."""
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            manner = self.path.split("/")[1]
            if manner == "silent":
                done.wait(10)
                return
            self.send_response(404 if manner == "absent" else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write({"short": CONTENT[:9], "wrong": CONTENT.lower()}.get(manner, CONTENT))

        def log_message(self, *_):
            pass

    scan, checksum = DATASETS["scan"], hashlib.sha256(CONTENT).hexdigest()
    files = [file._replace(sha256=checksum) for file in scan.files]
    monkeypatch.setitem(DATASETS, "scan", scan._replace(files=files))
    monkeypatch.setattr(fetch, "TIMEOUT_SECONDS", 2)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        done.set()
        server.shutdown()


def test_fetch_puts_scan_where_its_config_looks(mirror, cli, refused):
    assert refused("train", "scan").endswith("transformer-cli fetch scan\n")
    out = cli("fetch", "scan", "--mirror", f"{mirror}/good/").out
    assert "Lake and Baroni" in out and "BSD" in out
    assert (
        Path("data/scan/simple/train.tsv").read_text()
        == "jump twice\tI_JUMP I_JUMP\nwalk\tI_WALK\n"
    )
    assert cli("train", "scan", "--dry-run", "--format", "json").json["pairs_kept"] == 2
    assert "Downloaded" not in cli("fetch", "scan", "--mirror", f"{mirror}/absent").err


@pytest.mark.parametrize(
    ("manner", "cause"),
    [
        ("absent", "404"),
        ("short", "broke off. Try again"),
        ("wrong", "checksum"),
        ("silent", "timed out"),
    ],
)
def test_a_failed_download_leaves_nothing(manner, cause, mirror, cli):
    assert cause in cli("fetch", "scan", "--mirror", f"{mirror}/{manner}", status=1).err
    assert not snapshot(".")


def test_a_users_file_is_not_overwritten(mirror, refused):
    Path("here").mkdir()
    Path("here/LICENSE").write_text("mine")
    assert "LICENSE" in refused("fetch", "scan", "--to", "here", "--mirror", f"{mirror}/good")
    assert snapshot(".") == {Path("here/LICENSE"): b"mine"}


@pytest.mark.parametrize(("name", "count"), [("multi30k", 6), ("g2p", 3)])
def test_a_shipped_config_names_fetched_files(name, count, refused):
    assert refused("train", name).endswith(f"transformer-cli fetch {name}\n")
    fetched = {str(Path.cwd() / "data" / name / file.local) for file in DATASETS[name].files}
    paths = {value for key, value in settings_of(name).items() if key in PATH_KEYS}
    assert len(paths) == count and paths <= fetched
