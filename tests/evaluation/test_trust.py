"""Which answers to believe: confidence, unusual inputs, intervals, baselines and spoiled rows."""

import math
from random import Random
from types import SimpleNamespace

import pytest
from corpora import config_for, names, preprocessor_for, sentences
from helpers import JSON, QUICK, sets, write_tsv

from transformer_cli import load
from transformer_cli.data.examples import Example
from transformer_cli.decoding.backend import Hypothesis
from transformer_cli.decoding.confidence import chance_of_being_right
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.evaluation.baselines import interval
from transformer_cli.evaluation.calibration import Outcome, coverage, fit_calibration
from transformer_cli.evaluation.paired import mcnemar
from transformer_cli.evaluation.suspects import find_suspects, unsupported
from transformer_cli.text.tokenizers import UNKNOWN


def outputs(*specs):
    """Each is right or not, with further fields."""
    decoded = [
        SimpleNamespace(output="a" if right else "b", finished=True, **more)
        for right, more in specs
    ]
    return [Example("", ["a"])] * len(specs), decoded


@pytest.mark.parametrize("members", [1, 4])
def test_confidence_is_fitted_to_how_often_outputs_are_right(members):
    random = Random(0)
    sure = [random.uniform(0.5, 0.999) for _ in range(4000)]

    def truth(chance):  # the model overrates itself
        return 1 / (1 + math.exp(1 - 0.5 * math.log(chance / (1 - chance))))

    outcomes = [Outcome(math.log(p), 5, members, random.random() < truth(p)) for p in sure]
    calibration = fit_calibration(outcomes)
    for chance in (0.6, 0.9, 0.99):
        fitted = chance_of_being_right(calibration, math.log(chance), 5, members)
        assert fitted == pytest.approx(truth(chance), abs=0.03)


def test_a_few_right_answers_do_not_make_it_certain():
    calibration = fit_calibration([Outcome(-0.01, 9, 1, True)] * 5)
    assert chance_of_being_right(calibration, -0.01, 9) < 0.97
    assert chance_of_being_right(calibration, -1.0, 9) < 0.5


@pytest.mark.parametrize("members", [1, 4])
@pytest.mark.parametrize(("right", "count", "expected"), [(0, 5, 0.15), (10, 20, 0.5), (20, 20, 1)])
def test_outputs_that_were_sure_and_wrong_outvote_the_prior(right, count, expected, members):
    calibration = fit_calibration([Outcome(-0.005, 9, 1, n < right) for n in range(count)])
    chance = chance_of_being_right(calibration, -0.005, 9, members)
    assert chance == pytest.approx(expected, abs=0.06)


def test_with_three_examples_every_answer_is_to_be_checked(cli):
    cli("train", config_for(names(3)), *sets(*QUICK, "train.steps=1"))
    [result] = load("runs/mine").decode([names(3)[0][0]])
    assert result.is_doubtful and "a confidence needs at least 4 examples" in result.unusual


def test_an_ensemble_is_trusted_more_than_a_member_that_is_as_sure(names_run):
    whole, alone = (load(names_run, member=member).decode(["Tim Ode"])[0] for member in (None, 0))
    calibration = load(names_run).translator.calibration
    for result, members in [(whole, 4), (alone, 1)]:
        expected = chance_of_being_right(calibration, result.logprob, result.tokens, members)
        assert result.confidence == pytest.approx(expected) and not result.unusual
    assert (
        chance_of_being_right(calibration, -1, 9, 4)
        > chance_of_being_right(calibration, -1, 9) + 0.1
    )


def test_coverage_tells_what_can_be_accepted():
    specs = [(True, 0.97), (True, 0.92), (False, 0.91), (False, 0.2)]
    levels = coverage(*outputs(*((right, {"confidence": chance}) for right, chance in specs)))
    table = {level.confidence: (level.share, level.exact_match) for level in levels}
    assert (table[0.95], table[0.9], table[0]) == ((0.25, 1), (0.75, 2 / 3), (1, 0.5))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("ABCD-12345", "longer"),
        ("AB-1234", "shorter"),
        ("abc-12345", "pattern 'aaa-99999'"),
        ("AB-123456", "pattern"),
        ("ABC_12345", "character '_'"),
        ("АБВ-12345", "character"),
    ],
)
def test_a_code_of_another_shape_is_given_a_reason(text, reason):
    random = Random(0)
    codes = [
        f"{''.join(random.choices('ABCDEFGHJK', k=3))}-{random.randrange(10**5):05}"
        for _ in range(250)
    ]
    preprocessor = preprocessor_for([(code, code.replace("-", "")) for code in codes[:50]])

    def reasons(line):
        return preprocessor.unusual(preprocessor.encode_line(line, ""))

    assert reason in reasons(text)[0] and not any(map(reasons, codes[50:]))


@pytest.mark.parametrize(
    ("form", "text", "reason"),
    [
        ("${:,}.50", "-98123.45", "character '-'"),
        ("${:,}.50", "98,123.45", "lacks '$'"),
        ("{}", "14700651", "longer than any"),
    ],
)
def test_a_number_unlike_every_example_is_given_a_reason(form, text, reason):
    random = Random(0)
    numbers = [random.randrange(10 ** (3 + n % 4), 10 ** (4 + n % 4)) for n in range(100)]
    sources = [form.format(number) + " net" * (n == 3) for n, number in enumerate(numbers)]
    preprocessor = preprocessor_for([(source, f"{source}!") for source in sources[:20]])

    def reasons(line):
        return preprocessor.unusual(preprocessor.encode_line(line, ""))

    assert reason in reasons(text)[0] and not any(map(reasons, sources[20:]))


@pytest.mark.parametrize("form", ["2021-{m:02}-{d:02}", "{d}.{m}.2021", "{m}/{d}/2021"])
def test_an_output_that_is_no_real_date_is_given_a_reason(form):
    pairs = [(f"{d} {d % 9 + 1} 21", form.format(d=d, m=d % 9 + 1)) for d in range(8, 28)]
    preprocessor = preprocessor_for(pairs)
    stored = type(preprocessor).from_stored(preprocessor.stored())
    assert not stored.unusual_output(form.format(d=28, m=2))
    assert stored.unusual_output(form.format(d=31, m=2)) == ["the output is no real date"]
    assert stored.unusual_output(form.format(d=12, m=25))


def test_a_token_that_stands_for_no_text_is_left_out_and_marked(names_run):
    translator = load(names_run).translator
    target = translator.preprocessor.target
    ids = [*target.encode("Ab"), UNKNOWN, len(target) + 5]
    translator.backend.search = lambda *_: [[Hypothesis(ids, -0.001, True)]]
    [result] = translator.search(["Ada Lomel"], Search())
    assert result.output == "Ab" and "no text" in result.unusual[0] and result.confidence <= 0.3


def test_rows_that_support_each_other_are_not_suspects():
    rows = [  # a source, its target, and what the member that did not see it wrote
        ("Acme Corporation", "Acme", "Acme Corporation"),
        ("Bolt Corporation", "Bolt", "Bolt Corp"),
        ("Dune (Paris)", "Dune *", "Dune"),
        ("Echo (Rome)", "Echo *", "Echo"),
        ("Fjord Ltd", "Fjord", "Fjord"),
        ("Gale Ltd", "Gale", "Gale"),
        ("Halo Ltd", "Halo Ltd", "Halo"),
        ("Iris Ltd", "Irris", "Iris"),
    ]
    examples = [Example(source, [target]) for source, target, _ in rows]
    disputed = {n: output for n, (_, target, output) in enumerate(rows) if output != target}
    assert [rows[index][1] for index in unsupported(examples, disputed)] == ["Halo Ltd", "Irris"]


def test_a_row_is_not_suspected_in_favour_of_an_impossible_date(names_run, monkeypatch):
    translator = load(names_run).translator
    examples = translator.task.examples_by_fold()
    evidence = examples, decode_examples(translator, examples, Search()), translator.calibration
    assert find_suspects(translator, *evidence)
    monkeypatch.setattr(type(translator.preprocessor), "unusual_output", lambda *_: ["no date"])
    assert not find_suspects(translator, *evidence)


def test_an_unusual_input_has_a_low_confidence_and_is_marked(names_run, cli):
    call = ["decode", names_run, "Ada Lomel", "R2 D2"]
    usual, odd = cli(*call, *JSON).lines
    assert usual["confidence"] > 0.8 and usual["unusual"] == []
    assert odd["confidence"] < 0.5 and odd["unusual"]
    marks = ["?" in line for line in cli(*call).out.splitlines()[2:4]]
    assert marks == [False, True]


def test_free_translation_has_no_confidence(cli):
    cli("train", config_for(sentences(1200)), *sets(*QUICK, "train.steps=1"))
    assert cli("decode", "runs/mine", "The dog sees the cat.", *JSON).json["confidence"] is None
    assert cli("evaluate", "runs/mine", *JSON).json["coverage"] == []


def test_a_spoiled_row_is_listed_by_its_line(names_run, cli):
    first = cli("train", "--resume", names_run, *JSON).json["suspects"][0]
    source, target = names(20)[5]
    assert (first["line"], first["source"], first["output"]) == (7, source, target)
    assert load(names_run).suspects()[0].line == 7
    assert "Check these rows of names.tsv" in cli("train", "--resume", names_run).out
    assert source.split()[1] not in (names_run / "run.json").read_text()


def test_the_interval_is_wilsons():
    assert interval(0.9, 50) == pytest.approx([0.7864, 0.9565], abs=1e-4)
    assert interval(1, 20) == pytest.approx([0.8389, 1], abs=1e-4)


def test_baselines_are_given_and_a_model_that_loses_to_one_is_told(cli):
    write_tsv("valid.tsv", [("ab", "ab"), ("cd", "cd"), ("vnd", "und"), ("seyn", "sein")])
    config = config_for(
        [("vnd", "und"), ("vnd", "und"), ("vnd", "vnd"), ("ich", "ich"), ("a", "a")]
    )
    options = sets(*QUICK, "task.valid=valid.tsv", "train.steps=1")
    summary = cli("train", config, *options, *JSON).json
    expected = {"unchanged": 0.5, "lookup": 0.75, "nearest": 0.25, "nothing": 0}
    assert summary["baselines"] == cli("evaluate", "runs/mine", *JSON).json["baselines"] == expected
    assert "no better than looking it up" in summary["warning"]
    assert "50.0% left unchanged, 75.0% looked up" in cli("evaluate", "runs/mine").out


@pytest.mark.parametrize(("gained", "lost"), [(0, 0), (3, 9), (40, 60), (3900, 4100)])
def test_mcnemar_is_the_exact_binomial_test(gained, lost):
    ways, tail, count = 1, 0, gained + lost
    for k in range(gained + 1):
        tail, ways = tail + ways, ways * (count - k) // (k + 1)
    assert mcnemar(gained, lost) == pytest.approx(min(1, 2 * tail / 2**count))
