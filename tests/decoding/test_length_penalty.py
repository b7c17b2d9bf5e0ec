"""Beam search ranks with a length penalty of 1, unless a stored run or the user has another."""

import json
from pathlib import Path

from helpers import JSON, QUICK, record_of, sets, text_task


def test_a_stored_penalty_holds_for_the_run_and_its_export(cli):
    train = ["train", text_task(), *sets(*QUICK, "model.pointer=false"), "--out"]
    cli(*train, "run")
    record = record_of("run")
    assert record["result"]["length_penalty"] == 1
    record["result"]["length_penalty"] = 2
    Path("run/run.json").write_text(json.dumps(record))

    cli("export", "run", "--to", "export")
    for model in ("run", "export"):
        default, two, one = (
            cli("decode", model, "forty", "--beam", 3, "--n-best", 3, *option, *JSON).json
            for option in ([], ["--length-penalty", 2], ["--length-penalty", 1])
        )
        assert default == two != one
        beam, greedy = (cli("evaluate", model, "--beam", n, *JSON).json for n in (3, 1))
        assert (beam["beam"], beam["length_penalty"], greedy["length_penalty"]) == (3, 2, None)
    assert "beam 3, length penalty 2" in cli("evaluate", "run", "--beam", 3).out
    cli("train", "text.yaml", "--from", "run", *sets("train.steps=1"), "--out", "child")
    assert record_of("child")["result"]["length_penalty"] == 1
    cli(*train, "plain", "--set", "seed=1")  # with the same seed, it would not be counted
    compared = cli("compare", "run", "plain", "--split", "valid", "--beam", 2)
    assert "its own length penalty (1, 2)" in compared.err
