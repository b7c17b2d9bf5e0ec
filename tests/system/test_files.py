"""Replacing a file leaves it what it was in all but its content."""

import os
from pathlib import Path

import pytest

from transformer_cli.system.files import replacing, write_atomically
from transformer_cli.system.outputs import writing_output

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and XDG_CACHE_HOME")


def test_the_mode_and_the_link_stay_and_a_kept_copy_is_as_private(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("real").write_text("mine")
    Path("real").chmod(0o600)
    Path("link").symlink_to("real")
    with writing_output(Path("link"), print) as stream:
        stream.write(b"new")
    assert Path("link").is_symlink() and Path("real").read_text() == "new"
    assert Path("link-1").read_text() == "mine"
    assert {Path(name).stat().st_mode & 0o777 for name in ("real", "link-1")} == {0o600}


def test_of_two_writers_one_wins_whole():
    with replacing(Path("a")) as first:
        first.write(b"first " * 5000)
        write_atomically(Path("a"), b"second")
        assert Path("a").read_bytes() == b"second"
    assert Path("a").read_bytes() == b"first " * 5000
    assert list(Path().iterdir()) == [Path("a")]


def test_what_a_killed_writer_left_is_used_up():
    Path("a.partial").write_text("a long, torn file")
    write_atomically(Path("a"), b"new")
    assert list(Path().iterdir()) == [Path("a")] and Path("a").read_bytes() == b"new"
