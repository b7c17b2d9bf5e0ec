"""From twenty pairs to a model: the pointer, folds, features and several columns."""

import shlex
import signal
from itertools import chain
from pathlib import Path

import pytest
from corpora import config_for, inflections, names
from helpers import (
    JSON,
    QUICK,
    at_step,
    data_of,
    metrics_of,
    nearly,
    record_of,
    same_bytes,
    sets,
    spawn,
    wait_until,
    write_tsv,
)

from transformer_cli import load
from transformer_cli.data.examples import as_examples
from transformer_cli.text.pairs import Row
from transformer_cli.text.tokenizers import START

FOLDS = sets(*QUICK, "train.folds=3")


def test_twenty_pairs_teach_a_rewrite(names_run):
    new = names(100, seed=1)
    scores = load(names_run).evaluate(sources=[a for a, _ in new], references=[b for _, b in new])
    assert scores.exact_match >= 0.9 and scores.seen_in_training == 0


def test_letters_that_training_never_had_are_copied(names_run):
    texts = ["Émile Müller", "Grace Wexford", "Анна Жукова"]
    for options in ({}, {"beam": 3}, {"cache": False}, {"temperature": 0.2, "seed": 0}):
        outputs = [result.output for result in load(names_run).decode(texts, **options)]
        assert outputs[:2] == ["Müller, É.", "Wexford, G."]
    [decoded], [scored] = (
        load(names_run).decode(texts[:1]),
        load(names_run).score(texts[:1], outputs[:1]),
    )
    assert scored.logprob == pytest.approx(decoded.logprob, abs=1e-4) and scored.tokens[1] == "ü"


def test_a_data_file_stands_for_its_run(names_run, cli, monkeypatch):
    monkeypatch.chdir(names_run.parent.parent)
    assert cli("decode", "names.tsv", "Ada Lovelace", *JSON).json["output"] == "Lovelace, A."


def test_each_row_is_scored_by_the_member_that_did_not_learn_it():
    data = data_of(config_for(names(20) + names(3)), "train.hallucination=0")
    for member in range(4):
        held_out = data.encoded(data.validation_of(member))
        learned = {tuple(p.source) for step in range(1, 30) for p in data.batches(member)(step)}
        assert len(held_out) == 5 and len(learned) == 15
        assert not learned & {tuple(pair.source) for pair in held_out}


def test_pooled_steps_keep_their_pairs_and_have_less_padding(monkeypatch):
    data, steps = data_of(config_for(names(20))), range(1, 9)
    pooled = [*map(data.batches(0), steps)]
    assert data.batches(0)(7) == pooled[6]  # as a resumed run asks for it
    monkeypatch.setattr("transformer_cli.tasks.text_batches.POOLED_STEPS", 1)
    drawn = [*map(data.batches(0), steps)]
    assert sorted(chain(*pooled)) == sorted(chain(*drawn))
    widths = [sum(max(p.width for p in batch) for batch in way) for way in (pooled, drawn)]
    assert widths[0] < widths[1]


def test_members_stop_one_by_one_and_stay_in_the_mean(names_run):
    logs = [metrics_of(names_run / "members" / str(member)) for member in range(4)]
    ends = [log[-1]["step"] for log in logs]
    assert min(ends) < max(ends)
    for log, end in zip(logs, ends, strict=True):
        assert all(row["train_loss"] >= 0.003 for row in log[:-1])
        assert log[-1]["train_loss"] < 0.003 or end == max(ends)
    last_losses = [log[-1]["loss"] for log in logs]
    assert metrics_of(names_run)[-1]["loss"] == pytest.approx(sum(last_losses) / 4)


def test_an_extension_goes_on_past_a_small_loss(cli):
    summary = cli("train", *sets(*QUICK, "train.stop_below=9"), "--out", "run", *JSON).json
    assert summary["stopped_early"] and summary["steps"] == 5
    assert cli("train", "--resume", "run", *sets("train.steps=20"), *JSON).json["steps"] == 20


def test_a_length_that_was_asked_for_is_kept_to():
    assert data_of(config_for(names(20))).config.train.stop_below > 0
    assert data_of(config_for(names(20)), "train.steps=50").config.train.stop_below == 0


def test_the_summary_and_evaluate_give_the_same_honest_score(names_run, cli):
    summary = cli("train", "--resume", names_run, *JSON).json
    scores = cli("evaluate", names_run, *JSON).json
    assert (summary["folds"], summary["validation_examples"], summary["seen_in_training"]) == (
        4,
        20,
        0,
    )
    assert (
        scores["exact_match"] == summary["exact_match"] < 1
    )  # no member can guess the spoiled row
    assert scores["interval"] == summary["interval"] and scores["by_fold"]
    assert cli("evaluate", names_run, "--member", 2, *JSON).json["examples"] == 5


def test_an_ensemble_gives_each_token_its_members_mean_probability(names_run):
    def chances(member):
        [scored] = load(names_run, member=member).score(["Ada Lovelace"], ["Lovelace; A."])
        return [2.718281828**value for value in scored.token_logprobs]

    means = [sum(of_token) / 4 for of_token in zip(*map(chances, range(4)), strict=True)]
    assert chances(None) == pytest.approx(means, rel=1e-3) and chances(0) != chances(1)


def test_looking_inside_takes_one_member_and_says_so(names_run, cli, refused):
    first, second = (
        cli("explain", names_run, "Al Bo", *more, *JSON) for more in ([], ["--member", 1])
    )
    assert "member 0 alone" in first.err and "member 1 alone" in second.err
    assert first.json["sources"] != second.json["sources"]
    assert "--member is 4" in refused("decode", names_run, "Al Bo", "--member", 4)


def test_the_pointer_shows_where_it_stood_and_whether_it_copied(names_run, cli, copy_run, refused):
    call = ["inspect-attention", names_run, "Ada Lovelace", "--kind", "pointer"]
    shown = cli(*call, *JSON).json
    places = [row.index(max(row)) for row in shown["pointer"]]
    assert places[:8] == list(range(5, 13)) and places[10] == 1
    assert [chance > 0.5 for chance in shown["copied"][7:9]] == [True, False]
    assert "copied" in cli(*call).out
    assert "model.pointer" in refused("inspect-attention", copy_run, "1", "--kind", "pointer")


def test_a_valid_split_is_scored_too(cli):
    write_tsv("valid.tsv", names(7, seed=1))
    summary = cli(
        "train", config_for(names(12)), *FOLDS, "--set", "task.valid=valid.tsv", *JSON
    ).json
    scores = cli("evaluate", "runs/mine", *JSON).json
    assert (summary["validation_examples"], summary["valid"]["examples"], scores["examples"]) == (
        12,
        7,
        7,
    )
    assert summary["valid"]["chrf"] == scores["chrf"]


def test_a_run_with_folds_stops_resumes_and_extends(cli):
    train, started = ["train", config_for(names(12)), *FOLDS, "--out"], []
    cli(*train, "whole")

    def stop_the_second_member(_):
        started.append(True)
        if len(started) == 2:
            signal.raise_signal(signal.SIGINT)

    with at_step(7, stop_the_second_member):
        cli(*train, "run", status=130)
    assert "unfinished" in cli("decode", "run", "Al Bo").err
    cli("train", "--resume", "run")
    assert same_bytes("whole", "run")
    assert record_of("run")["result"]["scores"] == record_of("whole")["result"]["scores"]
    cli("train", "--resume", "run", "--set", "train.steps=14")
    assert all(b'"step": 14' in path.read_bytes() for path in Path("run").rglob("metrics.jsonl"))


def test_workers_give_the_same_members_even_if_the_run_is_killed(cli):
    train = [
        "train",
        config_for(names(12)),
        *FOLDS,
        *sets("train.steps=40", "train.checkpoint_every=5"),
    ]
    cli(*train, "--out", "alone")
    process = spawn(*train, "--set", "train.threads=2", "--out", "run")
    # Members are taken from both ends, so this one shows that a worker is at it.
    wait_until(Path("run/members/2/checkpoint.safetensors").exists, process)
    process.kill()
    process.communicate()
    cli("train", "--resume", "run")
    assert same_bytes("alone", "run", ["metrics.jsonl"])


def test_an_ensemble_is_fine_tuned_member_by_member(names_run, cli):
    still = sets("train.steps=1", "train.lr=1e-9", "train.muon_lr=1e-9")
    cli("train", config_for([*names(9, seed=2), ("Øle Åb", "Åb, Ø.")]), "--from", names_run, *still)
    for member in (0, 3):
        child, parent = (
            cli("decode", run, "Ada Lomel", "--member", member, *JSON).json
            for run in ("runs/mine", names_run)
        )
        assert child["logprob"] == pytest.approx(parent["logprob"], abs=1e-2)


def test_hallucination_changes_both_sides_alike():
    data = data_of(config_for(names(20)), "train.hallucination=1", "train.folds=1")
    spell = data.preprocessor.source.decode
    made = [(spell(p.source[1:]), spell(p.target)) for p in data.batches(0)(1)]
    assert all(target == f"{source.split()[1]}, {source[0]}." for source, target in made)
    assert len(set(made) - set(names(20))) > len(made) / 2


def test_features_choose_the_form_in_any_order(inflection_run, cli):
    features = [word for tags in ("N;PL", "PL; N", "V;PST") for word in ("--features", tags)]
    plural, again, past = cli("decode", inflection_run, "mondel", *features, *JSON).lines
    assert (plural["output"], past["output"]) == ("mondelen", "mondelte")
    assert again["output"] == plural["output"]
    assert again["logprob"] == pytest.approx(plural["logprob"], abs=1e-6)
    assert cli("decode", inflection_run, "mondel\tN;PL", *JSON).json == nearly(plural)
    assert load(inflection_run).decode(["mondel"], features="V;PST")[0].output == "mondelte"


def test_the_order_of_tags_in_the_training_file_changes_nothing():
    encoded = []
    for order in (1, -1):
        write_tsv(
            "forms.tsv",
            [(*row[:2], ";".join(row[2].split(";")[::order])) for row in inflections(30)],
        )
        encoded.append(data_of("forms.tsv", "task.train.features=3").pairs)
    assert encoded[0] == encoded[1]


def test_an_unknown_tag_is_an_error_alone_and_marked_in_a_file(
    inflection_run, cli, refused, copy_run
):
    message = refused("decode", inflection_run, "mondel", "--features", "N;PLU")
    assert "'PLU'" in message and "The nearest that it had is PL." in message
    assert "--features" in refused("decode", inflection_run, "mondel")
    assert "without features" in refused("decode", copy_run, "1", "--features", "N")
    Path("lines.txt").write_text("mondel\tN;PL\nmondel\tN;PLU\n")
    result = cli("decode", inflection_run, "--input", "lines.txt", *JSON)
    assert [bool(line["unusual"]) for line in result.lines] == [False, True]
    assert "1 input with a tag that training never had" in result.err


def test_several_input_columns_are_kept_apart():
    people = [source.split() for source, _ in names(20)]
    write_tsv(
        "mail.tsv", [("last", "first", "mail"), *((b, a, f"{a}.{b}@x.org") for a, b in people)]
    )
    data = data_of("mail.tsv", "task.train.columns=[[first, last], mail]")
    assert data.first_row.source == "\t".join(people[0]) and data.config.model.pointer
    assert data.preprocessor.columns.labels == ["first", "last"]
    assert data.pairs[0].source.index(START, 1) == len(people[0][0]) + 1


def test_an_empty_column_keeps_its_place():
    rows = [Row(("Kim", ""), "Kim (given)"), Row(("", "Kim"), "Kim (family)")]
    assert [example.references for example in as_examples(rows)] == [[row.target] for row in rows]


@pytest.mark.parametrize("run", ["names_run", "inflection_run", "copy_run"])
def test_every_suggested_command_works(run, request, cli):
    out = cli("train", "--resume", request.getfixturevalue(run)).out
    commands = out.partition("Next, try:\n")[2].splitlines()
    assert len(commands) == 3
    for command in commands:
        assert cli(*shlex.split(command)[1:]).out
