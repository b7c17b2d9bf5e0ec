"""`decode --beam N --trace` watches the search that `decode` runs."""

import math
from itertools import pairwise, permutations

import pytest
from helpers import JSON, number_pairs, write_tsv
from rich.cells import cell_len

from transformer_cli import load

SEARCHES = [
    ["--beam", 2],
    ["--beam", 4, "--length-penalty", 0],
    ["--beam", 3, "--n-best", 3],
    ["--beam", 3, "--max-length", 2, "--no-cache"],
]


@pytest.mark.parametrize("search", SEARCHES, ids=str)
def test_the_traced_search_gives_the_same_outputs(search, text_run, names_run, cli):
    """The second run is an ensemble of pointers."""
    numbers = [source for source, _ in number_pairs(3)]
    for run, texts in [(text_run, numbers), (names_run, ["Al Gore", "Zoë de la Tour", ""])]:
        call = ["decode", run, *texts, *search, "--batch-size", 1, *JSON]
        for plain, traced in zip(cli(*call).lines, cli(*call, "--trace").lines, strict=True):
            assert {key: traced[key] for key in plain} == plain
            finished = [prefix for step in traced["steps"] for prefix in step["finished"]]
            if plain["source"]:
                best = max(finished, key=lambda prefix: prefix["score"])
                assert (best["output"], best["logprob"]) == (plain["output"], plain["logprob"])


def test_each_step_extends_the_prefixes_that_were_kept(text_run):
    model = load(text_run)
    trace = model.trace("sixty-two", beam=3)
    assert trace.greedy.output == model.decode(["sixty-two"])[0].output
    assert [step.step for step in trace.steps] == list(range(1, len(trace.steps) + 1))
    for before, step in pairwise(trace.steps):
        parents = {tuple(prefix.tokens): prefix.logprob for prefix in before.kept}
        assert len(parents) == 3
        for prefix, _ in step.ranked():
            assert prefix.logprob <= parents[tuple(prefix.tokens[:-1])]
        assert all(prefix.tokens[-1] == "</s>" for prefix in step.finished)
        open_and_dropped = [prefix for prefix in step.dropped if prefix.tokens[-1] != "</s>"]
        assert all(a.logprob >= b.logprob for a in step.kept for b in open_and_dropped)
    assert trace.steps[-1].kept == []


def test_a_line_that_is_read_in_parts_has_a_search_for_each(cli):
    words = ["".join(letters) for letters in permutations("abcde")]
    write_tsv("words.tsv", [(word, word.upper()) for word in words])
    call = ["decode", "words.tsv", "bad cab", "--untrained", "--beam", 2, "--max-length", 3, *JSON]
    plain, traced = cli(*call).json, cli(*call, "--trace").json
    assert traced["output"] == plain["output"]
    assert {step["sentence"] for step in traced["steps"]} == {0, 1}


def test_in_the_tours_case_a_beam_finds_what_greedy_search_misses(cli):
    cli("train", "goodbye")
    trace = load("goodbye").trace("bis dann", beam=2)
    assert (trace.greedy.output, trace.output) == ("see you soon", "bye for now")
    shares = [math.exp(trace.greedy.logprob), math.exp(trace.logprob)]
    assert shares == pytest.approx([0.3, 0.4], abs=0.02)

    shown = cli("decode", "goodbye", "bis dann", "--beam", 2, "--trace").out
    rows = {" ".join(line.split()[:3]): line.split()[-1] for line in shown.splitlines() if line}
    assert rows["see you later"] == "dropped" and rows["3 bye for"] == "kept"
    assert max(map(cell_len, shown.splitlines())) <= 80
    assert "bye for now &lt;/s&gt;" in trace._repr_html_()
    assert "&lt;s&gt; see you" in load("goodbye").trace("bis dann")._repr_html_()


def test_what_cannot_be_traced(copy_run, refused):
    call = ["decode", copy_run, "--trace"]
    assert "limited to 100" in refused(*call, "1", "--beam", 101)
    assert "limited to 512" in refused(*call, "1 " * 513, "--beam", 2)
    assert "--temperature" in refused(*call, "1", "--temperature", 1)
