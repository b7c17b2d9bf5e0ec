import os
import pty
import select
import subprocess
from itertools import count, islice
from pathlib import Path
from unittest import mock

import pytest
import torch
from helpers import JSON, ROOT, nearly, number_pairs, spawn
from rich.cells import cell_len

from transformer_cli import load
from transformer_cli.cli import app
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_stream


def test_json_has_a_line_for_each_input(copy_run, cli):
    rows = cli("decode", copy_run, "--input", ROOT / "data/copy.txt", *JSON).lines
    assert [row["output"] for row in rows] == (ROOT / "data/copy.txt").read_text().splitlines()
    assert all(r["source"] == r["output"] and r["finished"] and -2 < r["logprob"] < 0 for r in rows)


def test_plain_is_a_filter(copy_run, cli):
    result = cli("decode", copy_run, "--format", "plain", stdin="\ufeff1 2 3\r\n\n \n4".encode())
    assert result.out == "1 2 3\n\n\n4\n"
    assert cli("decode", copy_run, "--format", "plain").out == ""


def test_with_no_text_it_shows_examples(copy_run, text_run, cli):
    assert cli("decode", copy_run, "--samples", 3).out.count("✓") == 3
    rows = cli("decode", text_run, "--samples", 2, *JSON).lines
    assert len(rows) == 2
    assert all((row["source"], row["expected"]) in number_pairs(400) for row in rows)


def test_untrained_weights_need_no_run_and_get_marked_wrong(cli):
    result = cli("decode", "copy", "3 1 4", "--untrained")
    assert "untrained" in result.err and "✗" in result.out and "«" in result.out
    assert not Path("runs").exists()


def test_a_cut_output_says_so(copy_run, cli):
    call = ["decode", copy_run, "1 2 3 4 5", "--max-length", 3]
    row = cli(*call, *JSON).json
    assert (row["output"], row["finished"]) == ("1 2 3", False)
    assert "1 2 3 «» … (cut)" in cli(*call).out
    assert "1 output cut" in cli(*call, "--format", "plain").err


def test_an_input_longer_than_training_is_pointed_out(copy_run, cli):
    assert "longer than anything" in cli("decode", copy_run, "1 " * 11).err
    assert "longer than anything" not in cli("decode", copy_run, "1 " * 10).err


def test_bad_lines_are_named_before_any_output(copy_run, refused):
    message = refused("decode", copy_run, "1", "1 12")
    assert "text 2: '12'" in message and "0 1 2 3 4 5 6 7 8 9" in message
    assert "'</s>'" in refused("decode", copy_run, "1 </s>")
    assert "not UTF-8" in refused("decode", copy_run, "\udcff")
    Path("in.txt").write_text("1\n" * 5000 + "1 " * 2049)
    assert "in.txt, line 5001: 2,049 tokens" in refused("decode", copy_run, "--input", "in.txt")


@pytest.mark.parametrize(
    "options",
    [
        ["--beam", 0],
        ["--n-best", 3, "--beam", 2],
        ["--n-best", 2, "--beam", 2, "--format", "plain"],
        ["--length-penalty", "nan"],
        ["--max-length", 10**9],
        ["--trace", "--temperature", 1],
        ["--input", "-"],
    ],
)
def test_options_that_cannot_work_are_refused(options, copy_run, refused):
    assert options[0] in refused("decode", copy_run, "1", *options)


def test_unknown_words_are_counted(text_run, cli):
    result = cli("decode", text_run, "one Ω two Ж", *JSON)
    assert result.json["output"] and "2 unknown tokens" in result.err


@pytest.mark.parametrize("beam", [1, 4])
def test_batch_size_and_cache_change_nothing(beam, text_run, cli):
    texts = [source for source, _ in number_pairs(12)] + ["one " * 40]
    call = ["decode", text_run, *texts, "--beam", beam, *JSON]
    expected = cli(*call).lines
    for options in (["--batch-size", 1], ["--batch-size", 5], ["--no-cache"]):
        for row, other in zip(cli(*call, *options).lines, expected, strict=True):
            assert row == nearly(other)


def test_n_best_lists_the_output_first(text_run, cli):
    call = ["decode", text_run, "forty", "--beam", 4, "--n-best", 3, "--length-penalty", 0]
    row = cli(*call, *JSON).json
    logprobs = [other["logprob"] for other in row["alternatives"]]
    assert len(logprobs) == 3 and logprobs == sorted(logprobs, reverse=True)
    assert row["alternatives"][0]["output"] == row["output"]
    assert all(f"{logprob:.3f}" in cli(*call).out for logprob in logprobs)


def test_users_text_stays_text_in_a_table(text_run, cli):
    texts = ["[red]a[/s]", ":smile:", "\x1b[2J\r.", "你好，世界"]
    out = cli("decode", text_run, *texts, "--max-length", 2).out
    assert all(text in out for text in ["[red]a[/s]", ":smile:", r"\x1b[2J\r.", "你好，世界"])
    assert len({cell_len(line) for line in out.splitlines()[:-1]}) == 1
    assert cli("decode", text_run, "a\u2028b\x85", *JSON).json["source"] == "a\u2028b\x85"


def test_an_endless_input_streams(copy_run):
    numbers = count()
    lines = (str(number % 10) for number in numbers)
    first, second = islice(
        decode_stream(load(copy_run).translator, lines, Search(batch_size=2), "line"), 2
    )
    assert [result.output for result in first + second] == [str(n % 10) for n in range(64)]
    assert next(numbers) == 64


def test_a_closed_pipe_ends_quietly(copy_run):
    Path("in.txt").write_text("1 2 3\n" * 20_000)
    process = spawn("decode", copy_run, "--input", "in.txt", *JSON)
    assert "1 2 3" in process.stdout.readline()
    process.stdout.close()
    assert process.stderr.read() == f"Using {copy_run}.\n"
    assert process.wait() == 0


def test_a_typed_line_is_answered_at_once(copy_run):
    keyboard, terminal = pty.openpty()
    process = spawn(
        "decode", copy_run, "--format", "plain", stdin=terminal, stderr=subprocess.DEVNULL
    )
    os.write(keyboard, b"4 2\n")
    assert select.select([process.stdout], [], [], 100)[0]
    assert process.stdout.readline() == "4 2\n"
    os.write(keyboard, b"\x04")
    assert process.wait(100) == 0


def test_batches_on_several_threads_come_back_in_order(copy_run, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    texts = [" ".join(str(number * 7919)[: 1 + number % 5]) for number in range(30)]
    torch.set_num_threads(2)
    try:
        results = load(copy_run, "cpu").decode(texts, batch_size=4)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    assert [result.output for result in results] == texts


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (["decode", "copy", "1", "--length-penalty", 3], "--length-penalty has no effect"),
        (["decode", "copy", "--input", ""], "--input is given an empty value"),
        (["train", "--out", ""], "--out is given an empty value"),
        (["decode", "copy", "1", "--beam", 2, "--beam=3"], "--beam is given twice"),
        (["evaluate", "--source", "a", "--source", "b"], "--source is given twice"),
    ],
)
def test_no_option_is_passed_over(call, words, refused):
    assert words in refused(*call)


def test_flags_take_no_value_in_the_help(cli):
    assert "bool" not in cli("train", "--help").out


def test_windows_is_told_not_to_expand_sentences():
    with mock.patch.multiple(
        app, app=mock.DEFAULT, streams=mock.DEFAULT, signal=mock.DEFAULT, gc=mock.DEFAULT
    ) as mocks:
        app.main()
    assert mocks["app"].call_args.kwargs["windows_expand_args"] is False


@pytest.mark.parametrize(
    ("name", "row"), [("p.tsv", "1\t1"), ("p.csv", "1,1"), ("p.jsonl", '["1", "1"]')]
)
def test_a_file_of_pairs_is_not_decoded_as_sentences(name, row, copy_run, cli):
    Path(name).write_text(row + "\n")
    column = ["--column", 1] if name.endswith("jsonl") else []
    assert cli("decode", copy_run, "--input", name, *column, "--format", "plain").out == "1\n"
    Path(name).write_text('["1 2"]' if column else "1 2\n")
    assert cli("decode", copy_run, "--input", name, "--format", "plain").out == "1 2\n"
