"""Learning from a few examples, and knowing which answers to believe. All with default settings.

python benchmarks/few_examples.py columns 20       # the held-out irregular columns, from 20 rows
python benchmarks/few_examples.py rewrites 20      # the held-out tidy rewrites, likewise
python benchmarks/few_examples.py columns 20 tuning   # the half by which settings may be chosen
python benchmarks/few_examples.py choices          # the kept candidates, beside each one alone
python benchmarks/few_examples.py dates            # month names, from 20 rows that lack three
python benchmarks/few_examples.py spoiled          # are 3 spoiled targets of 100 listed?
python benchmarks/few_examples.py codes            # are inputs of another shape marked?
python benchmarks/few_examples.py calibration test RUN ...
"""

import statistics
import string
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from random import Random

import irregular
from babel.dates import format_date
from rewrites import HELD_OUT, TUNING, Pair, Rewrite, draw

from transformer_cli import load, train
from transformer_cli.api.model import Model
from transformer_cli.tasks.candidates import OWN_CANDIDATES

TESTS = 200
BINS = 10
FLAN = "hf:google/flan-t5-small"
DATE_FORMATS = {  # a language, and the patterns of a source and its target
    "tuning": [
        ("en", "d MMM y", "d/M/y"),
        ("en", "MMMM d, y", "y-MM-dd"),
        ("en", "y-MM-dd", "d MMMM y"),
        ("de", "d. MMMM y", "dd.MM.y"),
    ],
    "held-out": [
        ("en", "dd-MMM-y", "MM/dd/y"),
        ("en", "EEEE, d MMMM y", "y/MM/dd"),
        ("en", "M/d/y", "MMM d, y"),
        ("fr", "d MMMM y", "y-MM-dd"),
        ("es", "dd/MM/y", "d 'de' MMMM 'de' y"),
        ("pl", "d MMMM y", "dd.MM.y"),
    ],
}

Outcome = tuple[float, bool]  # an output's confidence, and whether it was right


@contextmanager
def trained_on(pairs: Sequence[Pair], candidates: Sequence[str] = ()) -> Iterator[Model]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pairs.tsv")
        rows = [(*inputs, target or "(blank)") for *inputs, target in pairs]
        path.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
        columns = {"task.train.columns": [[1, 2], 3]} if len(pairs[0]) == 3 else {}
        listed = {"train.candidates": candidates} if candidates else {}
        yield train(path, columns | listed, out=Path(folder, "run"))


def outcomes(model: Model, pairs: Sequence[Pair]) -> list[Outcome]:
    results = model.decode("\t".join(pair[:-1]) for pair in pairs)
    return [
        (result.confidence or 0.0, result.finished and result.output == pair[-1])
        for result, pair in zip(results, pairs, strict=True)
    ]


def show_calibration(found: Sequence[Outcome]) -> None:
    """The expected calibration error: the gap between confidence and accuracy, bin by bin."""
    gaps: dict[int, float] = defaultdict(float)
    for confidence, is_right in found:
        gaps[min(int(confidence * BINS), BINS - 1)] += confidence - is_right
    error = sum(map(abs, gaps.values())) / len(found)
    sure = [is_right for confidence, is_right in found if confidence >= 0.9]
    print(f"calibration error {error:.3f} over {len(found):,} outputs; ", end="")
    print(f"of the {len(sure):,} at 0.9 or more, {sum(sure) / max(1, len(sure)):.1%} are right")


def columns(count: str, half: str = "held-out") -> None:
    score({"held-out": irregular.HELD_OUT, "tuning": irregular.TUNING}[half], count)


def rewrites(count: str, half: str = "held-out") -> None:
    score({"held-out": HELD_OUT, "tuning": TUNING}[half], count)


def score(half: Sequence[Rewrite], count: str) -> None:
    found: list[Outcome] = []
    for rewrite in half:
        examples, tests = draw(rewrite, int(count), TESTS, seed=0)
        with trained_on(examples) as model:
            found += outcomes(model, tests)
        kind = " (pure copying)" * (rewrite in irregular.PURE_COPYING)
        right = statistics.mean(ok for _, ok in found[-TESTS:])
        print(f"{rewrite.__name__}{kind}: {right:.1%} right; ", end="")
        show_calibration(found[-TESTS:])
    print(f"mean from {count} examples: {statistics.mean(ok for _, ok in found):.1%}")
    show_calibration(found)


def choices(half: str = "held-out", *names: str) -> None:
    """From twenty rows of each irregular column: without and with Flan-T5, and each one alone."""
    lists = {"auto": [], "auto and Flan": ["auto", FLAN]}
    lists |= {name: [name] for name in (*OWN_CANDIDATES, FLAN)}
    found: dict[str, list[Outcome]] = defaultdict(list)
    best: dict[str, list[float]] = defaultdict(list)
    for column in {"held-out": irregular.HELD_OUT, "tuning": irregular.TUNING}[half]:
        if names and column.__name__ not in names:
            continue
        examples, tests = draw(column, 20, TESTS, seed=0)
        right: dict[str, float] = {}
        print(column.__name__)
        for name, candidates in lists.items():
            if right and min(right.values()) == 1 and name == OWN_CANDIDATES[0]:
                break  # no other could do better
            with trained_on(examples, candidates) as model:
                found[name] += outcomes(model, tests)
            result = model.translator.result
            [kept] = [candidate.name for candidate in result.candidates if candidate.kept]
            right[name] = statistics.mean(ok for _, ok in found[name][-TESTS:])
            print(f"  {name}: {right[name]:.1%} right by {kept}, ", end="")
            print(f"which reported {result.scores.exact_match:.1%}; ", end="")
            show_calibration(found[name][-TESTS:])
        best["auto"].append(max(right.get(name, 0) for name in ("auto", *OWN_CANDIDATES)))
        best["auto and Flan"].append(max(right.values()))
    for name, scores in best.items():
        kept_mean = statistics.mean(ok for _, ok in found[name])
        print(f"{name}: {kept_mean:.1%}; always the best, {statistics.mean(scores):.1%}; ", end="")
        show_calibration(found[name])


def dates(half: str = "held-out") -> None:
    found: list[Outcome] = []
    for language, *formats in DATE_FORMATS[half]:
        examples, tests = draw_dates(language, formats)
        with trained_on(examples) as model:
            found += outcomes(model, tests)
        right = statistics.mean(ok for _, ok in found[-TESTS:])
        print(f"{' → '.join(examples[0])}: {right:.1%} right")
    print(f"mean: {statistics.mean(ok for _, ok in found):.1%}")
    show_calibration(found)


def draw_dates(language: str, formats: Sequence[str]) -> tuple[list[Pair], list[Pair]]:
    """Twenty examples from nine of the months, and other days from all twelve to score."""
    random = Random(f"{language} {formats}")
    days = [date(1950, 1, 1) + timedelta(n) for n in random.sample(range(29_000), 100 + TESTS)]
    lacking = random.sample(range(1, 13), 3)
    examples = [day for day in days[TESTS:] if day.month not in lacking][:20]

    def written(day: date) -> Pair:
        return tuple(format_date(day, pattern, language) for pattern in formats)

    return [*map(written, examples)], [*map(written, days[:TESTS])]


def spoiled(*names: str) -> None:
    for rewrite in HELD_OUT:
        if names and rewrite.__name__ not in names:
            continue
        examples, _ = draw(rewrite, 100, 0, seed=0)
        random = Random(rewrite.__name__)
        rows = random.sample(range(100), 3)
        for row in rows:
            examples[row] = (*examples[row][:-1], with_a_slip(examples[row][-1], random))
        with trained_on(examples) as model:
            listed = {suspect.line - 1 for suspect in model.suspects()}
        print(f"{rewrite.__name__}: {len(listed.intersection(rows))} of 3, in {len(listed)} listed")


def with_a_slip(text: str, random: Random) -> str:
    """One character is lost, doubled or mistyped."""
    place = random.choice([place for place, character in enumerate(text) if character != " "])
    wrong = random.choice([other for other in "aeo17" if other != text[place]])
    slips = [text[place] * 2, wrong, *[""] * (len(text) > 1)]
    return text[:place] + random.choice(slips) + text[place + 1 :]


def codes() -> None:
    random = Random(0)

    def code(letters: int, digits: int, mark: str = "-") -> Pair:
        name = "".join(random.choices(string.ascii_uppercase, k=letters))
        number = "".join(random.choices(string.digits, k=digits))
        return f"{name}{mark}{number}", f"{number}/{name}"

    shapes = [(2, 5), (4, 5), (3, 3), (3, 7), (6, 2), (3, 5, ""), (3, 5, " "), (3, 5, "--")]
    with trained_on([code(3, 5) for _ in range(30)]) as model:
        print(f"held-out rows right: {model.evaluate().exact_match:.1%}")
        ordinary = model.decode(code(3, 5)[0] for _ in range(400))
        others = [code(*shape) for shape in shapes for _ in range(50)]
        results = zip(model.decode(source for source, _ in others), others, strict=True)
    wrong = [result for result, (_, target) in results if result.output != target]
    for name, group in [("ordinary inputs", ordinary), ("wrong answers on other shapes", wrong)]:
        print(f"{name}: {sum(result.is_doubtful for result in group)} of {len(group)} are marked")


def calibration(split: str, *runs: str) -> None:
    found: list[Outcome] = []
    for run in runs:
        model = load(run)
        examples = model.translator.examples(split, None)
        results = zip(model.decode(example.source for example in examples), examples, strict=True)
        of_run = [(result.confidence, result.output in e.references) for result, e in results]
        print(f"{run}: {statistics.mean(ok for _, ok in of_run):.1%} right; ", end="")
        show_calibration(of_run)
        found += of_run
    show_calibration(found)


if __name__ == "__main__":
    measures = (columns, rewrites, choices, dates, spoiled, codes, calibration)
    {measure.__name__: measure for measure in measures}[sys.argv[1]](*sys.argv[2:])
