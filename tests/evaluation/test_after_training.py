"""Errors, paired tests, scoring given outputs, sampling, and following a run."""

import json
import math
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
from helpers import (
    JSON,
    QUICK,
    at_step,
    metrics_of,
    number_pairs,
    sets,
    stopped_after,
    text_task,
    write_tsv,
)

from transformer_cli import load
from transformer_cli.data.batches import make_batch
from transformer_cli.decoding.translator import Output
from transformer_cli.evaluation.metrics import Metrics
from transformer_cli.evaluation.paired import mcnemar, p_values


def write_lines(**files):
    for name, lines in files.items():
        Path(name).write_text("".join(line + "\n" for line in lines))
    return ["--source", "s", "--reference", "r"]


def test_the_worst_outputs_and_the_commonest_substitutions(copy_run, cli, refused):
    files = write_lines(s=["1 2 3", "4 5 6 7", "5 9 9"], r=["1 2 3", "4 8 6 7", "8 0 9"])
    call = ["evaluate", copy_run, *files, "--errors", 1]
    found = cli(*call, "--outputs", "o.jsonl", *JSON).json
    assert [(e["source"], e["edits"]) for e in found["errors"]] == [("5 9 9", 2)]
    assert found["substitutions"][0] == {"expected": "8", "output": "5", "count": 2}
    assert "«5 9» 9" in cli(*call).out
    rows = [json.loads(line) for line in Path("o.jsonl").read_text().splitlines()]
    assert rows[1] == {
        "source": "4 5 6 7",
        "output": "4 5 6 7",
        "references": ["4 8 6 7"],
        "exact": False,
        "confidence": pytest.approx(1, abs=0.1),
        "unusual": [],
    }
    assert [row["exact"] for row in rows] == [True, False, False]
    assert "overwrite" in refused(*call, "--outputs", "r")


def test_the_p_values_are_those_of_the_sacrebleu_program(cli):
    for out, steps in [("a", 30), ("b", 33)]:
        cli("train", *sets(*QUICK, f"train.steps={steps}"), "--out", out)
        cli("evaluate", out, "--split", "test", "--outputs", f"{out}.jsonl")
        rows = [json.loads(line) for line in Path(f"{out}.jsonl").read_text().splitlines()]
        write_lines(
            **{f"{out}.txt": [r["output"] for r in rows], "r": [r["references"][0] for r in rows]}
        )
    first, second = cli("compare", "a", "b", "--split", "test", *JSON).lines
    options = ["r", "-i", "a.txt", "b.txt", "-m", "bleu", "chrf", "-tok", "none", "--paired-bs"]
    program = [sys.executable, "-m", "sacrebleu", *options, "--format", "text"]
    theirs = re.findall(r"p = (\d\.\d+)", subprocess.check_output(program, text=True))
    assert "p_value" not in first
    assert [f"{second['p_value'][name]:.4f}" for name in ("bleu", "chrf")] == theirs
    cli("train", *sets(*QUICK, "task.max_length=9"), "--out", "c")
    groups = cli("compare", "c", "a", "b", "--split", "test", *JSON).lines
    assert [group.get("tested_against") for group in groups] == [None, None, 1]


def test_a_run_does_not_differ_from_its_copy(cli):
    write_tsv("test.tsv", number_pairs(9))
    for out, every in [("a", 12), ("b", 20)]:
        options = sets(*QUICK, f"train.eval_every={every}", "task.test=test.tsv")
        cli("train", text_task(), *options, "--out", out)
    call = ["compare", "a", "b", "--split", "test"]
    assert cli(*call, *JSON).lines[1]["p_value"] == {"exact_match": 1, "bleu": 1, "chrf": 1}
    assert "p=1.000" in cli(*call).out


def test_with_seeds_every_pair_must_show_the_difference():
    references = [[f"a b c d {n}"] for n in range(20)]
    poor, fair, good = (
        [Output(own[0] if n < right else "a", 0, True, 0) for n, own in enumerate(references)]
        for right in (5, 8, 20)
    )

    def p(baselines, others):
        return p_values(baselines, others, references, Metrics.suiting(references, True))

    assert p([poor], [good])["exact_match"] == pytest.approx(2 / 2**15)
    assert p([poor, poor], [good, fair]) == p([poor], [fair])
    assert set(p([poor, good], [good, fair]).values()) == {1}
    assert mcnemar(2, 8) == pytest.approx(0.109375)


def test_the_score_of_a_decoded_output_is_its_logprob(text_run, cli, refused):
    decoded = load(text_run).decode([source for source, _ in number_pairs(150)] + [""])
    decoded = [result for result in decoded if result.finished]
    call = [
        "score",
        text_run,
        *write_lines(s=[d.source for d in decoded], r=[d.output for d in decoded]),
    ]
    rows = cli(*call, *JSON).lines
    assert len(rows) > 100
    assert [row["logprob"] for row in rows] == pytest.approx([d.logprob for d in decoded], abs=1e-4)
    assert all(len(row["tokens"]) == len(row["token_logprobs"]) for row in rows)
    write_lines(r=["one"])
    assert "has 1." in refused(*call)


def test_the_table_marks_the_least_likely_tokens(copy_run, cli):
    out = cli("score", copy_run, *write_lines(s=["1 2 3 4", "5 6 7"], r=["1 2 3 4", "5 9 7"])).out
    assert "1 2 3 4 </s>" in out and "5 «9»" in out


@pytest.mark.parametrize(("temperature", "top_p"), [(1.0, None), (2.0, None), (1.0, 0.6)])
def test_sampled_first_tokens_follow_the_models_distribution(temperature, top_p, cli):
    cli("train", *sets(*QUICK))
    translator, draws = load("runs/copy", "cpu"), 3000
    batch = make_batch(
        [translator.translator.preprocessor.encode_pair("1 2 3", "", "")], translator.device
    )
    with torch.no_grad():
        chances = (translator.model(*batch.inputs)[0, 0, 2:] / temperature).softmax(0).tolist()
    wanted = {}
    for chance, token in sorted(
        zip(chances, ["", *translator.translator.preprocessor.target.tokens[3:]], strict=True)
    )[::-1]:
        wanted[token] = chance * (sum(wanted.values()) < (top_p or 1))
    wanted[""] += wanted.pop("<unk>")  # which is left out of the text
    options = {"temperature": temperature, "top_p": top_p, "seed": 1, "max_length": 1}
    counts = Counter(result.output for result in translator.decode(["1 2 3"] * draws, **options))
    assert len(counts) > 1
    for token, chance in wanted.items():
        expected = draws * chance / sum(wanted.values())
        assert abs(counts[token] - expected) <= 4 * math.sqrt(expected)


def test_a_sample_follows_its_seed_and_not_its_batch(text_run, cli, refused):
    texts = [source for source, _ in number_pairs(6)] * 2

    def outputs(*arguments):
        return cli("decode", text_run, *arguments, "--format", "plain").out.splitlines()

    warm = ["--temperature", 1, "--seed", 3]
    sampled = outputs(*texts, *warm)
    assert sampled == outputs(*texts, *warm, "--batch-size", 1) and sampled[:6] != sampled[6:]
    assert outputs(texts[4], *warm) == [sampled[4]]
    assert sampled != outputs(*texts, "--temperature", 1, "--seed", 4)
    assert outputs(*texts, "--temperature", 1e-5) == outputs(*texts) != sampled
    assert "--seed" in cli("decode", text_run, "one", "--temperature", 1).err
    assert "--temperature" in refused("decode", text_run, "one", "--top-p", 0.5)
    assert "--beam" in refused("decode", text_run, "one", *warm, "--beam", 2)


def test_compare_draws_a_run_that_is_still_training(cli):
    with stopped_after(11):
        cli("train", *sets(*QUICK), "--out", "run", status=130)
    with Path("run/metrics.jsonl").open("a") as log:
        log.write('{"step": 1')
    shown = cli("compare", "run", "--metric", "loss").out
    assert "run, unfinished" in shown and "aaa" in shown


def test_tensorboard_has_every_validation_once_after_a_kill(cli):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    def die(_):
        raise KeyboardInterrupt

    options = sets(*QUICK, "train.eval_every=2", "train.checkpoint_every=5")
    with at_step(9, die):
        cli("train", *options, "--out", "run", "--tensorboard", status=130)
    cli("train", "--resume", "run")
    events = EventAccumulator("run/tensorboard", purge_orphaned_data=False).Reload()
    rows = metrics_of("run")
    assert [(e.step, e.value) for e in events.Scalars("valid/loss")] == [
        (row["step"], pytest.approx(row["loss"])) for row in rows
    ]
    assert [event.step for event in events.Tensors("decodes/text_summary")] == [2, 4, 6, 8, 10, 12]
