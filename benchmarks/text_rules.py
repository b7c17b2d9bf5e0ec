"""Do the text rules harm tasks in which case, spacing, punctuation or numbers carry meaning?

    python benchmarks/text_rules.py [TASK ...]

Each task is trained with the rules allowed, as by default, and with them off.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from random import Random

from rewrites import Pair, draw

from transformer_cli import train

EXAMPLES, TESTS = 1500, 300
SHORT_RUN = {"train.folds": 1, "train.steps": 500}
RULES_OFF = {"task.normalize": False, "task.augment": False}

PEOPLE = ["baker", "driver", "farmer", "nurse", "pilot", "singer", "teacher", "waiter"]
VERBS = ["brings", "buys", "drops", "finds", "hides", "needs", "sells", "wants"]
COLOURS = ["black", "blue", "brown", "green", "red", "white"]
THINGS = ["bag", "book", "box", "chair", "coat", "cup", "hat", "lamp"]
CITIES = ["Berlin", "Cairo", "Lima", "Oslo", "Paris", "Tokyo"]


def clause(random: Random) -> str:
    who, verb, colour, thing = map(random.choice, [PEOPLE, VERBS, COLOURS, THINGS])
    return f"The {who} {verb} a {colour} {thing}"


def shouting(random: Random) -> Pair:
    text = clause(random) + "."
    return random.choice([(text, "calm"), (text.upper(), "shouting")])


def mood(random: Random) -> Pair:
    mark, label = random.choice([(".", "statement"), ("?", "question"), ("!", "exclamation")])
    return clause(random) + mark, label


def smiley(random: Random) -> Pair:
    face, label = random.choice([("🙂", "glad"), ("🙁", "sad"), (":)", "glad"), (":(", "sad")])
    return f"{clause(random)} {face}", label


def count_sentences(random: Random) -> Pair:
    count, label = random.choice([(1, "one")] * 8 + [(2, "two"), (3, "three")])
    return " ".join(clause(random) + "." for _ in range(count)), label


def price_band(random: Random) -> Pair:
    price, label = random.choice(
        [(random.randint(10, 99), "low"), (random.randint(1000, 9999), "high")]
    )
    return f"{clause(random)} for {price} euros.", label


def clock(random: Random) -> Pair:
    text, hour, minute = clause(random), random.randint(1, 11), random.randrange(0, 60, 5)
    half, offset = random.choice([("am", 0), ("pm", 12)])
    return f"{text} at {hour}:{minute:02} {half}.", f"{text} at {hour + offset}:{minute:02}."


def detokenize(random: Random) -> Pair:
    text, city = clause(random), random.choice(CITIES)
    return f"{text} ( in {city} ) , too .", f"{text} (in {city}), too."


def restore_capitals(random: Random) -> Pair:
    text = f"{clause(random)} in {random.choice(CITIES)}."
    return text.lower(), text


def stress(random: Random) -> Pair:
    words = clause(random).split()
    stressed = random.choice([1, 2, 4, 5])
    typed = [word.upper() if place == stressed else word for place, word in enumerate(words)]
    marked = [f"*{word}*" if place == stressed else word for place, word in enumerate(words)]
    return " ".join(typed) + ".", " ".join(marked) + "."


def shell_flags(random: Random) -> Pair:
    meanings = {"r": "reversed", "R": "recursive", "s": "sized", "S": "largest", "t": "newest"}
    flags = random.sample(sorted(meanings), random.randint(1, 3))
    folder = f"{random.choice(COLOURS)} {random.choice(THINGS)}"
    command = f"ls -{' -'.join(flags)} {folder.replace(' ', '-')}"
    return command, f"list {folder} {' '.join(meanings[flag] for flag in flags)}"


TASKS = [
    *(shouting, mood, smiley, count_sentences, price_band),
    *(clock, detokenize, restore_capitals, stress, shell_flags),
]


def percent_right(task: Callable[[Random], Pair], settings: dict[str, object]) -> float:
    examples, tests = draw(task, EXAMPLES, TESTS, seed=0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pairs.tsv")
        path.write_text("".join(f"{source}\t{target}\n" for source, target in examples), "utf-8")
        model = train(path, SHORT_RUN | settings, out=Path(folder, "run"))
        sources, references = zip(*tests, strict=True)
        return 100 * model.evaluate(sources=sources, references=references).exact_match


if __name__ == "__main__":
    print("| task | rules allowed | rules off |\n|---|---|---|")
    for task in TASKS:
        if task.__name__ in sys.argv or not sys.argv[1:]:
            scores = (percent_right(task, settings) for settings in ({}, RULES_OFF))
            print("| {} | {:.1f} | {:.1f} |".format(task.__name__, *scores), flush=True)
